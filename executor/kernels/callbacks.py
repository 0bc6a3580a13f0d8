"""The kernel of `cf.callback`, which runs on the host whatever the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from executor.kernels.python import perform
from executor.kernels.tables import Kernel, KernelTable
from pir.devices import HOST, Device
from pir.dialects.tensor.promotion import WEAK_TYPES
from pir.errors import Error, ShapeError, TypeMismatchError, UnsupportedError, count
from pir.ir import Operation
from pir.ir.types import Array, TensorType

KERNELS = KernelTable()


@KERNELS.binder_everywhere("cf.callback")
def _callback(op: Operation, device: Device) -> Kernel:
    name = op.attributes["function"]

    def call(operands: Sequence[Any]) -> list[Array]:
        returned = name.function(*[np.asarray(device.get(x), order="C") for x in operands])
        try:
            return _results(op, () if returned is None else returned)
        except Error as error:
            raise error.at(op.location, f"the callback {name.label!r}") from None

    def run(*operands: Any) -> Any:
        if name.function is None:
            raise UnsupportedError(
                f"this process has no Python function {str(name)!r}; text that calls back runs "
                "only where it was made, and while its function lives"
            )
        made = [x[()] if device is HOST else device.put(x) for x in perform(lambda: call(operands))]
        return made[0] if len(made) == 1 else made

    return run


def _results(op: Operation, returned: Any) -> list[Array]:
    if not isinstance(returned, tuple | list) or len(returned) != len(op.results):
        wanted = count(len(op.results), "result")
        raise TypeMismatchError(f"expected a sequence of {wanted}, found {returned!r:.80}")
    return [_conformed(x, result.tensor) for x, result in zip(returned, op.results, strict=True)]


def _conformed(given: Any, type: TensorType) -> Array:
    """A copy, so that the function may keep what it returns. A Python number is weakly typed."""
    is_weak = given.__class__ in WEAK_TYPES and np.result_type(given, type.dtype) == type.dtype
    try:
        array = np.asarray(given, type.dtype if is_weak else None)
    except (OverflowError, TypeError, ValueError) as error:
        raise TypeMismatchError(f"expected a {type}, found {given!r:.80}: {error}") from None
    if np.ma.is_masked(given) or not np.can_cast(array.dtype, type.dtype):
        found = f"dtype {array.dtype}" if given.__class__ is np.ndarray else f"{given!r:.80}"
        raise TypeMismatchError(f"expected a result that {type.dtype} can hold, found {found}")
    if array.shape != type.shape:
        raise ShapeError(f"expected a result of shape {type.shape}, found {array.shape}")
    return array.astype(type.dtype, order="C")


@KERNELS.everywhere("cf.keep")
def _keep(device: Device, *operands: Any) -> None:
    pass
