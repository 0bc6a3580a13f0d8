"""A table of kernels, by op, backend and dtype. Each module of kernels states one.

A kernel takes an op's operands and returns its result, or a tuple if it has several. Elementwise
kernels, reductions and products must return new arrays. One of the update family changes its
first operand, which the engine has copied unless nothing else refers to it.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pir.devices import HOST, PORTABLE, Device
from pir.ir import Operation
from pir.ir.dtypes import DTYPES, DType, as_dtype

Kernel: TypeAlias = Callable[..., Any]
Binder: TypeAlias = Callable[[Operation], Kernel]
"""Makes the kernel for one op, so that attributes are read once and not on every run."""
DTypes: TypeAlias = Iterable[Any] | None
"""None stands for all, and for operands that are lists."""

F = TypeVar("F", bound=Kernel)


class KernelKey(NamedTuple):
    op: str
    backend: str
    dtype: DType | None
    """The dtype of the data that the op works on; None where that is a list, or there is none."""


class KernelTable(dict[KernelKey, Callable[[Operation, Device], Kernel]]):
    """Its methods are decorators, which enter a function. A later entry replaces an earlier one."""

    def binder(self, op: str, dtypes: DTypes = None, backend: str = "numpy") -> Callable[[F], F]:
        """For a `Binder`."""
        return self._entry(op, dtypes, [backend], lambda bind, op, device: bind(op))

    def kernel(self, op: str, dtypes: DTypes = None, backend: str = "numpy") -> Callable[[F], F]:
        """For a function of the operands, and of the attributes by keyword."""
        return self._entry(op, dtypes, [backend], _with_attributes)

    def portable(self, op: str, dtypes: DTypes = None, backend: str = PORTABLE) -> Callable[[F], F]:
        """Like `kernel`, for a function that takes the `Device` before the operands."""
        return self._entry(op, dtypes, [backend], _with_device)

    def everywhere(self, op: str, dtypes: DTypes = None) -> Callable[[F], F]:
        """Like `portable`, for a function that serves NumPy as well."""
        return self._entry(op, dtypes, [HOST.library, PORTABLE], _with_device)

    def binder_everywhere(self, op: str) -> Callable[[F], F]:
        """For a function that makes the kernel from the op and the `Device`, for any library."""
        return self._entry(op, None, [HOST.library, PORTABLE], operator.call)

    def _entry(
        self, op: str, dtypes: DTypes, backends: Iterable[str], bind: Callable[..., Kernel]
    ) -> Callable[[F], F]:
        def enter(function: F) -> F:
            each = (*DTYPES, None) if dtypes is None else [*map(as_dtype, dtypes)]
            keys = [KernelKey(op, backend, dtype) for backend in backends for dtype in each]
            self.update(dict.fromkeys(keys, partial(bind, function)))
            return function

        return enter


def _with_attributes(function: Kernel, op: Operation, device: Device) -> Kernel:
    return partial(function, **op.attributes) if op.attributes else function


def _with_device(function: Kernel, op: Operation, device: Device) -> Kernel:
    return partial(function, device, **op.attributes)
