"""Kernels, by op, backend and dtype.

A kernel takes an op's operands and returns its result, or a tuple if it has several. Elementwise
kernels, reductions and products must return new arrays; one of the update family changes its
first operand, of which the engine has made a copy unless nobody else can see it.

On a device, an op runs its library's own kernel, or else the portable one, or else NumPy's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from executor.kernels.adapters import Kernel as Kernel
from executor.kernels.adapters import checked, on_host, or_else
from pir import errors
from pir.devices import HOST, PORTABLE, Device
from pir.dialects.tensor.elementwise import WHERE
from pir.dialects.tensor.matrices import EYE
from pir.ir import Operation
from pir.ir.dtypes import DType, as_dtype
from pir.ir.types import SPELLINGS, TensorType

Binder: TypeAlias = Callable[[Operation], Kernel]
"""Makes the kernel for one op, so that attributes are read once and not on every run."""
DTypes: TypeAlias = Iterable[Any] | None

F = TypeVar("F", bound=Kernel)

OUT_OF_MEMORY = "out of memory; if a loop's stack is what grows, give the loop `checkpoints`"
FLOATS = [dtype for dtype in SPELLINGS if dtype.kind == "f"]
INTEGERS = [dtype for dtype in SPELLINGS if dtype.kind in "iu"]
NUMBERS = INTEGERS + FLOATS


class Key(NamedTuple):
    op: str
    backend: str
    dtype: DType | None
    """That of the data which the op works on; None where that is a list, or there is none."""


_BINDERS: dict[Key, Callable[[Operation, Device], Kernel]] = {}
_OWN_DIALECTS = ("builtin.", "cf.", "dist.", "tensor.")


def _register(op: str, backend: str, dtypes: DTypes, bind: Callable[..., Kernel]) -> None:
    each = (*SPELLINGS, None) if dtypes is None else map(as_dtype, dtypes)
    _BINDERS.update((Key(op, backend, dtype), bind) for dtype in each)


def binder(op: str, backend: str = "numpy", dtypes: DTypes = None) -> Callable[[Binder], Binder]:
    def register(bind: Binder) -> Binder:
        _register(op, backend, dtypes, lambda op, device: bind(op))
        return bind

    return register


def kernel(op: str, backend: str = "numpy", dtypes: DTypes = None) -> Callable[[F], F]:
    """Register a function of the op's operands, and of its attributes by keyword.

    It replaces any other for the same key, in the programs that are compiled from now on.
    """

    def register(function: F) -> F:
        binder(op, backend, dtypes)(
            lambda op: partial(function, **op.attributes) if op.attributes else function
        )
        return function

    return register


def portable(op: str, dtypes: DTypes = None, backend: str = PORTABLE) -> Callable[[F], F]:
    """Like `kernel`, for a function that takes the `Device` before the operands."""

    def register(function: F) -> F:
        _register(
            op, backend, dtypes, lambda op, device: partial(function, device, **op.attributes)
        )
        return function

    return register


def forget(op: str) -> None:
    """Drop the kernels of an op that is being defined anew."""
    for key in [key for key in _BINDERS if key.op == op]:
        del _BINDERS[key]


def _dtype_of(op: Operation) -> DType | None:
    """The first operand's, unless that is only a size or a condition."""
    makes = not op.operands or op.definition in (EYE, WHERE)
    type = next((value.type for value in (op.results if makes else op.operands)), None)
    return type.dtype if isinstance(type, TensorType) else None


def _registered(name: str) -> dict[str, str]:
    """For each backend that has kernels for an op, their dtypes."""
    dtypes = defaultdict(list)
    for key in _BINDERS:
        if key.op == name and key.dtype is not None:
            dtypes[key.backend].append(key.dtype)
    return {b: " ".join(d.name for d in SPELLINGS if d in found) for b, found in dtypes.items()}


def table() -> str:
    """A line for each op and backend, with the dtypes that have a kernel."""
    rows = [("op", "backend", "dtypes")]
    for name in sorted({key.op for key in _BINDERS}):
        rows += [(name, *row) for row in _registered(name).items()]
    op_width, backend_width = (max(len(row[i]) for row in rows) for i in range(2))
    return "\n".join(f"{a:{op_width}}  {b:{backend_width}}  {c}" for a, b, c in rows)


def _find(op: Operation, device: Device) -> Kernel | None:
    for backend in [device.library] if device is HOST else [device.library, PORTABLE]:
        if bind := _BINDERS.get(Key(op.name, backend, _dtype_of(op))):
            found = bind(op, device)
            return found if op.name.startswith(_OWN_DIALECTS) else checked(found, op, device)
    return None


def resolve(op: Operation, device: Device = HOST) -> Kernel:
    found = _find(op, device)
    is_of_tensors = all(isinstance(x.type, TensorType) for x in (*op.operands, *op.results))
    if device is not HOST and is_of_tensors and (spare := _find(op, HOST)):
        detour = on_host(spare, op, device, _dtype_of(op))
        if found is None:
            return detour
        return or_else(found, detour) if op.name.startswith(_OWN_DIALECTS) else found
    if found is None:
        known = "; ".join(
            f"{backend}: {dtypes}" for backend, dtypes in _registered(op.name).items()
        )
        raise errors.UnsupportedError(
            f"no kernel has the key ({op.name}, {device.library}, {_dtype_of(op)}); "
            + (f"it has kernels for {known}" if known else "it has none at all"),
            op.location,
        )
    return found


def locate_error(error: errors.Error, op: Operation) -> errors.Error:
    """An op that only raises a message is not worth naming."""
    return error.at(op.location, "" if "message" in op.definition.attributes else op.name)


def fault(error: Exception, op: Operation) -> Exception:
    """What a kernel raised, as a `pir.Error` at its op if the program or its data is the cause."""
    message = str(error).strip()
    match error:
        case errors.Error():
            return locate_error(error, op)
        case MemoryError():
            error = errors.OutOfMemoryError(OUT_OF_MEMORY)
        case _ if op.regions:
            return error
        case _ if not op.name.startswith(_OWN_DIALECTS):
            error.add_note(f"in the kernel of {op.name}, for {op.location}")
            return error
        case IndexError():
            error = errors.IndexingError(message)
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
