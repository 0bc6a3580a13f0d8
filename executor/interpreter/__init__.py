"""The reference engine: a program as basic blocks of instructions over numbered slots.

Read `assembler.py` first, which makes them. `machine.py` runs them.
"""

from executor.interpreter.assembler import compile_program

__all__ = ["compile_program"]
