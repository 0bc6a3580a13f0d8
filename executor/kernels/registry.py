"""Joins the tables of kernels, adds the user's, and finds the kernel for an op.

On a device, an op runs its library's own kernel, or else the portable one, or else NumPy's.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from executor.kernels import (
    callbacks,
    collectives,
    debug,
    elementwise,
    fourier,
    indexing,
    layout,
    linalg,
    lists,
    portable_indexing,
    reductions,
    sparse,
    windows,
)
from executor.kernels.adapters import checked, on_host, or_else
from executor.kernels.lists import OUT_OF_MEMORY as OUT_OF_MEMORY
from executor.kernels.python import Raised, quietly
from executor.kernels.tables import DTypes, F, KernelTable
from executor.kernels.tables import Kernel as Kernel
from executor.kernels.tables import KernelKey as KernelKey
from pir import errors
from pir.cache import note_own_kernel
from pir.devices import HOST, PORTABLE, Device
from pir.dialects.tensor.elementwise import WHERE
from pir.dialects.tensor.matrices import EYE
from pir.forks import new_lock
from pir.ir import Operation
from pir.ir.dtypes import DTYPES, DType
from pir.ir.types import TensorType

_BINDERS = KernelTable(
    (collectives.KERNELS | debug.KERNELS | elementwise.KERNELS | linalg.KERNELS)
    | (indexing.KERNELS | portable_indexing.KERNELS | layout.KERNELS | windows.KERNELS)
    | (reductions.KERNELS | lists.KERNELS | callbacks.KERNELS | fourier.KERNELS | sparse.KERNELS)
)
_LOCK = new_lock()
"""Held to change the table or to iterate over it. A single lookup needs no lock."""


def kernel(op: str, backend: str = "numpy", dtypes: DTypes = None) -> Callable[[F], F]:
    """Register a function of the op's operands, and of its attributes by keyword.

    It replaces any other for the same key, in the programs that are compiled from now on.
    """

    def register(function: F) -> F:
        if backend == HOST.library:
            note_own_kernel(op)
        with _LOCK:
            return _BINDERS.kernel(op, dtypes, backend)(function)

    return register


def forget(op: str) -> None:
    """Drop the kernels of an op that is being redefined."""
    with _LOCK:
        for key in [key for key in _BINDERS if key.op == op]:
            del _BINDERS[key]


def _dtype_of(op: Operation) -> DType | None:
    """The dtype in an op's key: its first operand's, unless that is only a size or a condition."""
    by_result = not op.operands or op.definition in (EYE, WHERE)
    type = next((value.type for value in (op.results if by_result else op.operands)), None)
    return type.dtype if isinstance(type, TensorType) else None


def _registered() -> dict[tuple[str, str], str]:
    """For each op and backend that have kernels, the names of their dtypes."""
    dtypes = defaultdict(set)
    with _LOCK:
        for op, backend, dtype in _BINDERS:
            dtypes[op, backend].add(dtype)
    return {key: " ".join(d.name for d in DTYPES if d in found) for key, found in dtypes.items()}


def table() -> str:
    """A line for each op and backend, with the dtypes that have a kernel."""
    found = sorted(((*key, dtypes) for key, dtypes in _registered().items()), key=itemgetter(0))
    rows = [("op", "backend", "dtypes"), *found]
    op_width, backend_width = (max(len(row[i]) for row in rows) for i in range(2))
    return "\n".join(f"{a:{op_width}}  {b:{backend_width}}  {c}" for a, b, c in rows)


def _find(op: Operation, device: Device) -> Kernel | None:
    for backend in [device.library] if device is HOST else [device.library, PORTABLE]:
        if bind := _BINDERS.get(KernelKey(op.name, backend, _dtype_of(op))):
            found = bind(op, device)
            return found if op.definition.is_builtin else checked(found, op, device)
    return None


def resolve(op: Operation, device: Device = HOST) -> Kernel:
    found = _find(op, device)
    is_of_tensors = all(isinstance(x.type, TensorType) for x in (*op.operands, *op.results))
    if device is not HOST and is_of_tensors and (on_numpy := _find(op, HOST)):
        detour = on_host(on_numpy, op, device, _dtype_of(op))
        if found is None:
            return detour
        return or_else(found, detour) if op.definition.is_builtin else found
    if found is None:
        own = (f"{b}: {dtypes}" for (name, b), dtypes in _registered().items() if name == op.name)
        known = "; ".join(own)
        raise errors.UnsupportedError(
            f"no kernel has the key ({op.name}, {device.library}, {_dtype_of(op)}); "
            + (f"it has kernels for {known}" if known else "it has none at all"),
            op.location,
        )
    return found


def locate_error(error: errors.Error, op: Operation) -> errors.Error:
    """Add the op's location, and its name unless the message is the user's own."""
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
        case _ if not op.definition.is_builtin:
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
        return quietly(resolve(op), *(x.copy() for x in operands))
    except Raised as raised:
        raised.unwrap()
    except Exception as error:
        raise fault(error, op) from None
