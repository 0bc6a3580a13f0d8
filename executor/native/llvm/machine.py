"""From LLVM text to code in this process."""

import os
import threading
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from executor.native.llvm.code import Module

_LOCK = threading.RLock()
# A child must not inherit LLVM in the middle of another thread's work.
os.register_at_fork(
    before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
)


class Target(NamedTuple):
    cpu: str
    features: str

    @property
    def vector_bytes(self) -> int:
        return 32 if "+avx" in self.features.split(",") else 16


@cache
def _host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Target(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def target() -> Target:
    """This machine, unless PIR_CPU names a plainer one, such as x86-64."""
    host, cpu = _host(), os.environ.get("PIR_CPU")
    return Target(cpu, "") if cpu else host


def new_module() -> Module:
    return Module(target().vector_bytes)


def _optimize(parsed: Any, machine: Any) -> None:
    # Vectors are explicit, and loops are already unrolled as far as pays.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, options)
    passes = builder.getModulePassManager()
    passes.run(parsed, builder)
    # llvmlite's own `close` leaves the pipeline behind.
    llvm.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


class MachineCode:
    """A compiled module. Its code is freed with this object."""

    def __init__(self, module: Module) -> None:
        self._objects = module.objects
        cpu, features = target()
        with _LOCK:
            machine = llvm.Target.from_default_triple().create_target_machine(
                cpu, features, opt=2, jit=True
            )
            self._context = llvm.create_context()
            parsed = llvm.parse_assembly(str(module), self._context)
            parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
            parsed.verify()
            _optimize(parsed, machine)
            self._engine = llvm.create_mcjit_compiler(parsed, machine)
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def __del__(self) -> None:
        if hasattr(self, "_engine"):  # which must go before the context that its module lives in
            self._engine.close()
            self._context.close()
