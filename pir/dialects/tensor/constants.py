"""Constants, and how the rules of other ops recognise them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pir.dialects.tensor.families import Arguments
from pir.errors import DomainError, ProgramError, TypeMismatchError
from pir.ir import OpBuilder, Operation, Value
from pir.ir.attributes import LARGEST_FILL, Dense
from pir.ir.core import Field
from pir.ir.definition import always, define
from pir.ir.dimensions import Signature
from pir.ir.dtypes import BOOL, DType, as_dtype, is_integer
from pir.ir.types import Array, TensorType, Type


def as_array(given: Any, dtype: DType | None = None) -> Array:
    """Numbers, nested sequences of them, or an array, as an array of a supported dtype."""
    try:
        with np.errstate(all="ignore"):
            array = np.asarray(given, dtype)
    except OverflowError as error:
        raise DomainError(str(error)) from None
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind in "OSU" or given is None or isinstance(given, str):
        raise TypeMismatchError(f"expected a number or an array of numbers, found {given!r:.80}")
    return array.astype(as_dtype(array.dtype), copy=False)


def _dense(given: Any, op: Operation) -> Dense:
    """In text the elements are plain numbers, and the signature gives their dtype and shape."""
    if isinstance(given, Dense):
        return given
    if not op.results:
        return Dense(as_array(given))
    type = op.results[0].tensor
    if type.dtype == BOOL or is_integer(type.dtype):
        for number in np.asarray(given, object).flat:
            if not isinstance(number, int | float) or number % 1 != 0:
                raise ProgramError(f"expected whole numbers for {type}, found {number!r}")
    array = as_array(given, type.dtype)
    if array.ndim == 0 and type.is_static:
        if type.size > LARGEST_FILL:
            raise ProgramError(
                f"one number can fill at most {LARGEST_FILL} elements, found {type}; "
                "use tensor.broadcast_to"
            )
        array = np.broadcast_to(array, type.shape)
    elif array.ndim == 1 and type.is_static:
        if array.size != type.size:
            raise ProgramError(f"expected {type.size} elements for {type}, found {array.size}")
        array = array.reshape(type.shape)
    return Dense(array)


def _with_dtype(builder: OpBuilder, operands: Sequence[Any], given: dict[str, Any]) -> Arguments:
    dtype = given.pop("dtype", None)
    if dtype is not None and "value" in given:
        given["value"] = as_array(given["value"], as_dtype(dtype))
    return operands, given


@define(
    "tensor.constant",
    operands=0,
    attributes={"value": Field(_dense)},
    dimensions=lambda op: Signature([], [(None,) * op.result.ndim]),
    safe=always,
    cheap=True,
    sugar=_with_dtype,
)
def CONSTANT(op: Operation) -> Sequence[Type]:
    """The tensor `value`: nested lists, a flat list in row-major order, or one number for all."""
    array = op.attributes["value"].array
    return [TensorType(array.shape, array.dtype)]


def constant_of(value: Value) -> Array | None:
    op = value.made_by(CONSTANT)
    return None if op is None else op.attributes["value"].array


def number_of(value: Value) -> Any:
    """The Python number that a constant of rank 0 holds, or None."""
    array = constant_of(value)
    return None if array is None or array.ndim else array.item()
