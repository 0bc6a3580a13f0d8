"""The reference engine: a program as a list of instructions over numbered slots."""

from executor.interpreter.assembler import compile_program

__all__ = ["compile_program"]
