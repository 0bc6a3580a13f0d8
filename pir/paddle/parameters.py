"""Paddle's `.pdiparams` file: a record for each parameter, without names, in their sorted order.

A record is a header, a protobuf message with the dtype and the shape, and then the elements.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from pir.dialects.builtin import read_elements
from pir.errors import Error, InputError, ProgramError, count
from pir.ir.attributes import Default
from pir.ir.dtypes import DTYPES
from pir.ir.types import Array, TensorType
from pir.location import Location
from pir.text.syntax import OpSyntax

_HEADER = struct.Struct("<IQIi")
"""A version, the levels of detail, another version, and the length of the message."""
_LONGEST_MESSAGE = 512
_BY_CODE = {names.paddle_code: dtype for dtype, names in DTYPES.items() if names.paddle}


def attach_parameters(ops: Sequence[OpSyntax], model: Path) -> None:
    """Give these ops, the saved inputs of a model, their values as defaults."""
    named = {str(op.attributes.get("parameter_name", op.attributes.get("name"))): op for op in ops}
    if not named:
        return
    path = parameters_beside(model)
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            for name, op in sorted(named.items()):
                array = _read_record(stream, size, name, op.result_types or ())
                op.attributes["default"] = Default(array)
            if left := size - stream.tell():
                raise ProgramError(
                    f"it does not match the model: {count(left, 'byte')} follow the last of the "
                    f"model's {count(len(named), 'parameter')}"
                )
    except Error as error:
        raise error.at(Location(str(path))) from None
    except OSError as error:
        problem = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read"
        raise InputError(
            f"the model has {count(len(named), 'parameter')}, but their file {path.name} "
            f"{problem} ({error.strerror}); it belongs beside the model",
            Location(str(model)),
        ) from None


def parameters_beside(model: Path) -> Path:
    """The file of the same stem; or, if the model was renamed, the only one without a model."""
    path = model.with_suffix(".pdiparams")
    others = [] if path.exists() else list(model.parent.glob("*.pdiparams"))
    return others[0] if len(others) == 1 and not others[0].with_suffix(".json").exists() else path


def _read_record(stream: BinaryIO, size: int, name: str, declared: Sequence[object]) -> Array:
    def take(n: int) -> bytes:
        if n > size - stream.tell():
            raise ProgramError(
                f"it is cut off, or another model's: it ends after {count(size, 'byte')}, "
                f"before the end of the parameter {name!r}"
            )
        return stream.read(n)

    start = stream.tell()
    *zeros, length = _HEADER.unpack(take(_HEADER.size))
    is_record = not any(zeros) and 0 < length <= _LONGEST_MESSAGE
    type = _described(take(length)) if is_record else None
    if type is None:
        raise ProgramError(
            f"expected the record of the parameter {name!r} at byte {start}, found something "
            "else; is this a .pdiparams file from paddle.jit.save?"
        )
    if list(declared) != [type]:
        raise ProgramError(
            f"it does not match the model: expected the parameter {name!r} to be "
            f"{', '.join(map(str, declared))}, found {type}"
        )
    return read_elements(take(type.size * type.dtype.itemsize), type)


def _described(message: bytes) -> TensorType | None:
    """Field 1 of the message is the dtype, and field 2 comes once for each dimension."""
    numbers = list(_varints(message))
    tags, values = numbers[::2], numbers[1::2]
    if not values or tags != [0x08, *[0x10] * (len(values) - 1)] or values[0] not in _BY_CODE:
        return None
    return TensorType(tuple(values[1:]), _BY_CODE[values[0]])


def _varints(message: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in message:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
