"""Kernels, by op, backend and dtype.

A kernel takes an op's operands and returns its result, or a tuple if it has several. Elementwise
kernels, reductions and products must return new arrays; one of the update family changes its
first operand, of which the engine has made a copy unless nobody else can see it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pir import errors
from pir.ir import Operation
from pir.ir.types import SPELLINGS, DType, TensorType

Kernel: TypeAlias = Callable[..., Any]
Binder: TypeAlias = Callable[[Operation], Kernel]
"""Makes the kernel for one op, so that attributes are read once and not on every run."""

F = TypeVar("F", bound=Kernel)


class Key(NamedTuple):
    op: str
    backend: str
    dtype: DType | None
    """That of the op's first operand, or else its first result; None where that is a list."""


_BINDERS: dict[Key, Binder] = {}
_EVERY_DTYPE = (*SPELLINGS, None)


def binder(
    op: str, backend: str = "numpy", dtypes: Iterable[DType | None] = _EVERY_DTYPE
) -> Callable[[Binder], Binder]:
    def register(bind: Binder) -> Binder:
        _BINDERS.update((Key(op, backend, dtype), bind) for dtype in dtypes)
        return bind

    return register


def kernel(
    op: str, backend: str = "numpy", dtypes: Iterable[DType | None] = _EVERY_DTYPE
) -> Callable[[F], F]:
    """Register a function of the op's operands, and of its attributes by keyword."""

    def register(function: F) -> F:
        binder(op, backend, dtypes)(
            lambda op: partial(function, **op.attributes) if op.attributes else function
        )
        return function

    return register


def resolve(op: Operation, backend: str = "numpy") -> Kernel:
    type = next((value.type for value in (*op.operands, *op.results)), None)
    key = Key(op.name, backend, type.dtype if isinstance(type, TensorType) else None)
    if key not in _BINDERS:
        known = ", ".join(f"({k.backend}, {k.dtype})" for k in _BINDERS if k.op == op.name)
        raise errors.UnsupportedError(
            f"no kernel for {op.name} with the key ({backend}, {key.dtype}); "
            f"registered: {known or 'none'}",
            op.location,
        )
    return _BINDERS[key](op)


def fault(error: Exception, op: Operation) -> Exception:
    """What a kernel raised, as a `pir.Error` at its op if the program or its data is the cause."""
    message = str(error).strip()
    match error:
        case errors.Error():
            return error.at(op.location, op.name)
        case IndexError():
            error = errors.IndexingError(message)
        case MemoryError():
            error = errors.OutOfMemoryError(message or "out of memory")
        case ValueError():
            error = errors.ShapeError(message)
        case _:
            return error
    return error.at(op.location, op.name)


def evaluate(op: Operation, operands: Sequence[Any]) -> Any:
    """Run one op on NumPy arrays, which it leaves as they are."""
    try:
        with np.errstate(all="ignore"):
            return resolve(op)(*(x.copy() for x in operands))
    except Exception as error:
        raise fault(error, op) from None
