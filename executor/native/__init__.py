"""The native engine: a whole program, with its loops, branches and stacks, as one call.

Read `program.py` first, and then `blocks.py`, which writes the code of each op in turn.
"""

from executor import settings
from executor.native.llvm.machine import compiler_identity, listing
from executor.native.program import Executable, NativeProgram, write_program
from pir import cache
from pir.ir import Program
from pir.passes.pipeline import Options, prepare_for_engine


def compile_program(program: Program, options: Options) -> NativeProgram:
    """Run the passes and LLVM, or as few of them as the disk cache leaves to do."""
    runs_users_code = not cache.is_self_contained(program)  # in the passes, which then must run
    if runs_users_code:
        program = prepare_for_engine(program, "native", options)

    def build() -> Executable:
        ready = program if runs_users_code else prepare_for_engine(program, "native", options)
        return Executable.of(write_program(ready))

    key = "native", runs_users_code, options, compiler_identity(), settings.memory_limit()
    return NativeProgram(cache.recall(program, key, build), options.keeps_memory)


def llvm_text(program: Program) -> str:
    return listing(write_program(program), as_assembly=False)


def assembly(program: Program) -> str:
    return listing(write_program(program), as_assembly=True)
