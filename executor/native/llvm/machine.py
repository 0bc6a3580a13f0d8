"""From LLVM text to object code."""

import mmap
import os
import platform
from contextlib import ExitStack
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from executor.native.llvm.code import Module
from pir import errors
from pir.forks import new_lock

LOCK = new_lock()

_BASELINE_CPUS = {"x86_64": ("x86-64", "x86-64-v2")}


class Processor(NamedTuple):
    cpu: str
    features: str

    @property
    def vector_bytes(self) -> int:
        return 32 if "+avx" in self.features.split(",") else 16


@cache
def _host() -> Processor:
    try:
        llvm.check_jit_execution()
    except OSError as error:
        raise errors.UnsupportedError(
            f"this system lets no process run code that it made ({error}); use the interpreter"
        ) from None
    with LOCK:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def target() -> Processor:
    """The host processor, unless PIR_CPU names a baseline one, such as x86-64."""
    host, cpu = _host(), os.environ.get("PIR_CPU")
    if cpu and cpu not in (known := _BASELINE_CPUS.get(platform.machine(), ("generic",))):
        # LLVM ends the process over a name that it does not know.
        raise errors.InputError(
            f"expected PIR_CPU to be one of {errors.listing(known)}, found {cpu!r}"
        )
    return Processor(cpu, "") if cpu else host


def new_module() -> Module:
    return Module(target().vector_bytes)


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


def new_machine() -> Any:
    cpu, features = target()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, jit=True)


def _prepare(module: Module, context: Any) -> tuple[Any, Any]:
    """The optimised module, and the machine that it is for."""
    check_room()
    machine = new_machine()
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


def emit_object(module: Module) -> bytes:
    with LOCK, llvm.create_context() as context:
        parsed, machine = _prepare(module, context)
        with parsed, machine:
            return bytes(machine.emit_object(parsed))
