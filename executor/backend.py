"""The executor, behind the interface through which pir calls it: `pir.ir.backend.Backend`.

The kernels, LLVM and the transports are slow to import, so each is imported when it is needed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from executor.engines import check_engine
from executor.executor import Executor, compile_program
from pir.devices import Device
from pir.forks import delays_forks
from pir.ir import Block, Operation, Program, verify
from pir.ir.backend import Backend, Compiled, CompiledByName, Distributed, Finding
from pir.ir.types import Array
from pir.numpy._eager import as_results
from pir.passes.pipeline import Options
from pir.progress import doing
from pir.thread_stack import with_room


class _ExecutorBackend:
    check_engine = staticmethod(check_engine)

    def evaluate(self, op: Operation, arrays: Sequence[Array]) -> Any:
        from executor import kernels

        return kernels.evaluate(op, arrays)

    def compile(
        self, main: Block, engine: str, device: Device | None = None, **options: Any
    ) -> Compiled:
        return compile_program(Program(main), engine, device, Options(**options))

    def load(self, main: Block) -> CompiledByName:
        executor = Executor(Program(main))
        return lambda inputs: as_results(executor.run(inputs).values())

    @with_room
    @delays_forks
    @doing("compiling")
    def export(
        self, main: Block, name: str, triple: str | None, cpu: str | None
    ) -> tuple[bytes, str]:
        from executor.native import standalone

        verify(program := Program(main))
        return standalone.compile_program(program, name, triple, cpu)

    def profile(self, main: Block, inputs: Mapping[str, Any], earlier: Mapping[str, float]) -> Any:
        from executor.profiling import profile_program

        return profile_program(Program(main), inputs, earlier)

    def explain(self, main: Block) -> dict[str, list[Finding]]:
        from executor.explaining import explain_program

        return explain_program(Program(main))

    def kernel(self, op: str, library: str, dtypes: Iterable[Any] | None) -> Callable[[Any], Any]:
        from executor import kernels

        return kernels.kernel(op, library, dtypes)

    def forget_kernels(self, op: str) -> None:
        from executor import kernels

        kernels.forget(op)

    def distributed(self) -> Distributed:
        from executor import distributed

        return distributed


BACKEND: Backend = _ExecutorBackend()
