"""From LLVM text to object code."""

import mmap
import os
from contextlib import ExitStack
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from executor.native.llvm.code import Module
from executor.native.llvm.target import Target
from pir import errors
from pir.forks import new_lock
from pir.progress import doing
from pir.system import HOST, SYSTEMS
from pir.system.interface import NativeSystem

LOCK = new_lock()

_ARM = {"generic": ""}
_BASELINE_CPUS = {
    "x86_64": {"x86-64": "", "x86-64-v2": "", "x86-64-v3": "+avx,+avx2,+fma"},
    "aarch64": _ARM,
    "arm64": _ARM,
}
"""For each architecture, the newest last, with the features that decide which code is written.

LLVM ends the process over a name that it does not know, so it is given no other.
"""


@cache
def _host() -> Target:
    triple = llvm.get_process_triple()
    if not isinstance(HOST, NativeSystem) or triple.partition("-")[0] not in _BASELINE_CPUS:
        raise errors.UnsupportedError(f"pir makes no native code for this system, {triple}")
    with LOCK:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        try:
            features = llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # on some systems the processor's name is all that LLVM can learn
            features = ""
        return Target(HOST, llvm.get_default_triple(), llvm.get_host_cpu_name(), features)


@cache
def check_host() -> None:
    """Raise an error unless this process can run the code that it makes."""
    _host()
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise errors.UnsupportedError(
            f"this system lets no process run code that it made ({error})"
        ) from None


def _with_cpu(target: Target, cpu: str, role: str, *others: str) -> Target:
    known = _BASELINE_CPUS[target.triple.partition("-")[0]]
    if cpu not in known:
        names = errors.listing([*known, *others])
        raise errors.InputError(f"expected {role} to be one of {names}, found {cpu!r}")
    return target._replace(cpu=cpu, features=known[cpu])


def _host_has(features: str) -> bool:
    return {*features.split(",")} <= {"", *_host().features.split(",")}


def host_target() -> Target:
    """This process. Its processor is the host's, unless PIR_CPU names a baseline one."""
    cpu = os.environ.get("PIR_CPU")
    target = _with_cpu(_host(), cpu, "PIR_CPU") if cpu else _host()
    if cpu and not _host_has(target.features):
        raise errors.InputError(f"expected a PIR_CPU that this processor can run, found {cpu!r}")
    return target


def standalone_target(triple: str | None, cpu: str | None) -> Target:
    """By default, this system with the newest baseline processor that this one can stand in for."""
    with LOCK:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    if triple is None:
        host = _host()._replace(is_standalone=True)
        known = _BASELINE_CPUS[host.triple.partition("-")[0]]
        usual = [name for name, features in known.items() if _host_has(features)][-1]
        return host if cpu == "native" else _with_cpu(host, cpu or usual, "the cpu", "native")
    for system in SYSTEMS:
        for name, spellings in system.triples.items():
            if triple == name or triple in spellings:
                *_, usual = _BASELINE_CPUS[name.partition("-")[0]]
                target = Target(system, name, usual, is_standalone=True)
                return _with_cpu(target, cpu or usual, f"the cpu for {triple}")
    names = [spellings[0] for system in SYSTEMS for spellings in system.triples.values()]
    raise errors.InputError(
        f"expected one of the targets {errors.listing(names)}, found {triple!r}"
    )


def compiler_identity() -> tuple[Any, ...]:
    """All that the code for this process depends on, besides its text."""
    return llvmlite.__version__, llvm.llvm_version_info, host_target()[1:]


def new_module() -> Module:
    return Module(host_target())


# Vectors are explicit, loops are unrolled as far as pays, and repeats are merged as they are
# written. LLVM's default pipeline takes ten times as long as these, and its code is no faster.
_PASSES = ("always_inliner", "simplify_cfg", "sroa", "instruction_combine", "simplify_cfg")


@cache
def _pass_manager() -> Any:
    """One manager serves every module, under `LOCK`, because llvmlite never frees one."""
    manager = llvm.create_new_module_pass_manager()
    for name in _PASSES:
        getattr(manager, f"add_{name}_pass")()
    return manager


def check_room() -> None:
    """LLVM ends the process if it gets no memory, and is silent if it cannot make code runnable."""
    try:
        with ExitStack() as held:
            for _ in range(8):  # shared mappings never merge, so each counts against the limit
                held.enter_context(mmap.mmap(-1, 4 << 20))
    except OSError:
        raise errors.OutOfMemoryError(
            "no room to compile: this process has reached its limit on memory or on mappings "
            "(`ulimit -v`, `vm.max_map_count`)"
        ) from None


def new_machine(target: Target, effort: int = 2) -> Any:
    """Code for this process may lie at any distance from what it imports."""
    linked = {"reloc": "pic", "codemodel": "small"}
    model = linked if target.is_standalone else {"jit": True}
    kind = llvm.Target.from_triple(target.triple)
    return kind.create_target_machine(target.cpu, target.features, effort, **model)


def _prepare(module: Module, context: Any) -> tuple[Any, Any]:
    """The optimised module, and the machine that it is for."""
    check_room()
    machine = new_machine(module.target, effort=0 if module.runs_once else 2)
    parsed = llvm.parse_assembly(str(module), context)
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    options = llvm.create_pipeline_tuning_options()
    _pass_manager().run(parsed, llvm.create_pass_builder(machine, options))
    return parsed, machine


def listing(module: Module, as_assembly: bool) -> str:
    with LOCK, llvm.create_context() as context:
        parsed, machine = _prepare(module, context)
        with parsed:
            return str(machine.emit_assembly(parsed) if as_assembly else parsed)


@doing("compiling with LLVM")
def emit_object(module: Module) -> bytes:
    with LOCK, llvm.create_context() as context:
        parsed, machine = _prepare(module, context)
        with parsed, machine:
            return bytes(machine.emit_object(parsed))
