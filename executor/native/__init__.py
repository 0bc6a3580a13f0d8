"""The native engine: a whole program, with its loops, branches and stacks, as one call."""

from executor.native.program import NativeProgram
from pir.ir import Program
from pir.passes.stack_threading import thread_stacks


def compile_program(program: Program) -> NativeProgram:
    return NativeProgram(thread_stacks(program))
