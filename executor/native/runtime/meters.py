"""Counters for a profile. They add no code to a program that is not being profiled."""

import ctypes
from collections.abc import Callable, Hashable

import numpy as np

from executor.native.llvm.code import module
from executor.native.llvm.memory import Variable
from executor.native.llvm.registers import Reg
from executor.native.llvm.symbols import elements_of
from pir.ir.dtypes import INT64


def measure(what: Hashable, amount: Callable[[], Reg | int]) -> None:
    """Add to one of the current op's counters."""
    meters = module().meters
    if meters is not None:
        counter = meters.setdefault((module().op, what), ctypes.c_int64())
        Variable(elements_of(np.frombuffer(counter, INT64)), INT64).atomically("add", amount())
