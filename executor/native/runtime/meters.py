"""Counters for a profile. Where none is asked for, they leave no code."""

import ctypes
from collections.abc import Callable, Hashable

from executor.native.llvm.code import module
from executor.native.llvm.memory import Cell
from executor.native.llvm.registers import POINTER, Reg, constant
from executor.native.runtime.heap import nanoseconds
from pir.ir.types import INT64


def measure(what: Hashable, amount: Callable[[], Reg | int]) -> None:
    """Add to one of the current op's counters."""
    meters = module().meters
    if meters is not None:
        counter = meters.setdefault((module().op, what), ctypes.c_int64())
        Cell(constant(ctypes.addressof(counter), POINTER), INT64).atomically("add", amount())


def start_clock() -> None:
    measure("nanoseconds", lambda: -nanoseconds())


def stop_clock() -> None:
    measure("nanoseconds", nanoseconds)
