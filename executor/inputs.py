"""Checks a caller's inputs against the types that the program declares, and converts them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pir.dialects.tensor.constants import as_array
from pir.errors import Error, InputError, count, listing, suggestion
from pir.ir import Value
from pir.ir.dtypes import has_derivative, is_complex
from pir.ir.types import Array, ListType, TensorType, Type, fits


def read_inputs(declared: Mapping[str, Value], given: Mapping[str, Any]) -> dict[str, Any]:
    """Each input in the program's order, converted to its declared dtype, or else its default."""
    if not isinstance(given, Mapping):
        raise InputError(f"expected the inputs as a dict by name, found {type(given).__name__}")
    defaults: dict[str, Any] = {
        name: x.op.attributes.get("default") for name, x in declared.items() if x.op
    }
    missing = [name for name in declared if name not in given and not defaults.get(name)]
    surplus = [name for name in given if name not in declared]
    problems = []
    if missing:
        wanted = ", ".join(f"{name!r} ({declared[name].type})" for name in missing)
        problems.append(f"missing input {wanted}")
    if surplus:
        problems.append(
            f"unexpected input {listing(surplus)}; the program takes {listing(declared)}"
            + suggestion(str(surplus[0]), missing)
        )
    if problems:
        raise InputError("; ".join(problems))
    values = {}
    for name, value in declared.items():
        try:
            values[name] = _read(given[name], value.type) if name in given else defaults[name].array
        except Error as error:
            raise InputError(f"input {name!r}: {error.message}") from None
    return values


def _read(given: Any, type: Type) -> Any:
    if isinstance(type, TensorType):
        return _read_tensor(given, type)
    assert isinstance(type, ListType)
    width = len(type.fields)
    if not isinstance(given, Sequence) or any(
        not isinstance(record, tuple | list) or len(record) != width for record in given
    ):
        raise InputError(f"expected a list of tuples of {count(width, 'field')}, for {type}")
    return [tuple(map(_read, record, type.fields)) for record in given]


def _read_tensor(given: Any, type: TensorType) -> Array:
    array = as_array(given)
    if not fits(TensorType(array.shape, type.dtype), type):
        raise InputError(f"expected shape {list(type.shape)}, found {list(array.shape)}")
    if array.dtype == type.dtype:
        return array
    with np.errstate(all="ignore"):
        converted = (array if is_complex(type.dtype) else array.real).astype(type.dtype)
    # A float may round to a narrower one; nothing else may change on the way in.
    if has_derivative(type.dtype) and np.can_cast(array.dtype, type.dtype, "same_kind"):
        is_kept = np.array_equal(np.isfinite(converted), np.isfinite(array))
    else:
        is_kept = np.array_equal(converted, array)
    if not is_kept:
        raise InputError(
            f"expected dtype {type.dtype}, found {array.dtype} values that it cannot hold"
        )
    return converted
