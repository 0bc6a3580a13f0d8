"""The native engine: a whole program, with its loops, branches and stacks, as one call.

Read `program.py` first, and then `blocks.py`, which writes the code of each op in turn.
"""

from executor.native.llvm.machine import listing
from executor.native.program import NativeProgram, write_program
from pir.ir import Program


def compile_program(program: Program) -> NativeProgram:
    return NativeProgram(write_program(program))


def llvm_text(program: Program) -> str:
    return listing(write_program(program), as_assembly=False)


def assembly(program: Program) -> str:
    return listing(write_program(program), as_assembly=True)
