"""Numbers, strings and attributes as text, both ways and without loss."""

import math
import re
import struct
from typing import Any

import numpy as np

from pir.errors import ProgramError
from pir.ir.attributes import LARGEST_FILL, Default, Dense, Symbol
from pir.ir.types import Array

MAX_DIGITS = 400

_QUIET_NAN = 1 << 51
_ESCAPES = {"\\": "\\", '"': '"', "n": "\n", "r": "\r", "t": "\t"}
_SPELLINGS = {character: f"\\{letter}" for letter, character in _ESCAPES.items()}
_WORD = re.compile(r"(?!inf\b|nan\b)[^\W\d][\w.]*")


def read_number(text: str) -> int | float:
    if len(text) > MAX_DIGITS:
        raise ProgramError(
            f"expected a number of at most {MAX_DIGITS} characters, found {len(text)}"
        )
    if "(" in text:
        fraction = int(text[text.index("(") + 1 : -1], 16) or _QUIET_NAN
        bits = (text[0] == "-") << 63 | 0x7FF << 52 | fraction
        number: float = struct.unpack("<d", struct.pack("<Q", bits))[0]
        return number
    # Paddle prints whole floats without a point, the negative zero among them.
    is_whole = text.lstrip("+-").isdigit() and text != "-0"
    return int(text) if is_whole else float(text)


def read_complex(text: str) -> complex:
    """Read a number such as `2j` or `1.5-2e-3j`."""
    parts = ["0", *re.split(r"(?<=[^eE])(?=[-+])", text.removesuffix("j"))][-2:]
    return complex(*(read_number(x) if "(" in x else float(x) for x in parts))


def spell_float(number: float) -> str:
    if not math.isnan(number):
        return repr(number)
    bits: int = struct.unpack("<Q", struct.pack("<d", number))[0]
    fraction = bits & ((1 << 52) - 1)
    return "-" * (bits >> 63) + ("nan" if fraction == _QUIET_NAN else f"nan({fraction:#x})")


def read_string(text: str) -> str:
    """Paddle leaves backslashes as they are, so one that starts no escape stands for itself."""

    def unescape(match: re.Match[str]) -> str:
        if not match[1]:
            escape: str = match[0]
            return _ESCAPES.get(escape[1], escape)
        if int(match[1], 16) > 0x10FFFF:
            raise ProgramError(f"expected a Unicode code point, found {match[0]}")
        return chr(int(match[1], 16))

    return re.sub(r"\\u\{([0-9a-f]{1,6})\}|\\.", unescape, text[1:-1])


def spell_string(text: str) -> str:
    spelled = (_SPELLINGS.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in text)
    return f'"{"".join(spelled)}"'


def spell_key(key: str) -> str:
    return key if _WORD.fullmatch(key) else spell_string(key)


def _numbers(array: Array) -> list[Any]:
    """The elements as Python numbers; narrow floats with the fewest digits that read back."""
    exact: list[Any] = array.ravel().tolist()
    if array.dtype.kind == "c":
        return list(map(complex, _numbers(array.real), _numbers(array.imag)))
    if array.dtype.kind != "f" or array.itemsize == 8:
        return exact
    short = [float(str(x)) for x in array.flat]
    same = np.array(short).astype(array.dtype) == array.ravel()
    return [a if good else b for a, b, good in zip(short, exact, same, strict=True)]


def spell_attribute(attribute: Any) -> str:
    match attribute:
        case None:
            return "Undefined"
        case bool():
            return "true" if attribute else "false"
        case int() | Symbol() | np.dtype():
            return str(attribute)
        case float():
            return spell_float(attribute)
        case complex():
            return f"{spell_float(attribute.real)}+{spell_float(attribute.imag)}j".replace(
                "+-", "-"
            )
        case str():
            return spell_string(attribute)
        case Default():
            return f'"{attribute}"'
        case Dense(is_filled=True) if attribute.array.size <= LARGEST_FILL:
            return spell_attribute(_numbers(attribute.array.flat[:1])[0])
        case Dense():
            numbers = _numbers(attribute.array)
            return spell_attribute(numbers if attribute.array.ndim else numbers[0])
        case tuple() | list():
            return f"[{','.join(map(spell_attribute, attribute))}]"
    raise ProgramError(f"an attribute of type {type(attribute).__name__} has no text form")
