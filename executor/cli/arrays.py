"""Arrays on the command line and in NumPy's files. Nothing here unpickles."""

import json
import math
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from executor.cli.files import printable
from pir.errors import InputError
from pir.ir.literals import spell_attribute
from pir.ir.types import Array
from pir.location import Location

_SPELLINGS = {"inf": "Infinity", "nan": "NaN", "True": "true", "False": "false"}
"""Python's words for what JSON spells another way."""
_REAL = r"(?:[0-9.]++(?:[eE][-+]?[0-9]++)?|inf|nan)"
_NOT_JSON = re.compile(
    rf'["(]?(?P<complex>[-+]?(?:{_REAL} ?[-+] ?)?{_REAL}j)[")]?|[A-Za-z]+|{_REAL}'
)


def split_assignments(assignments: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """The text of each NAME=VALUE by its name, which may itself hold an equals sign."""
    texts: dict[str, str] = {}
    for assignment in assignments:
        if "=" not in assignment:
            raise InputError(f"expected --input NAME=VALUE, found {assignment!r:.60}")
        known = [name for name in names if assignment.startswith(f"{name}=")]
        given = max(known, key=len, default=assignment.partition("=")[0])
        name = given if known else given.strip()
        if name in texts:
            raise InputError(f"expected --input {name!r} once, found it twice")
        texts[name] = assignment[len(given) + 1 :].strip()
    return texts


def read_value(name: str, text: str) -> Any:
    if text.lower().endswith(".npy"):
        with _reading(text, "a .npy file"), open(text, "rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    plain = " ".join(text.removeprefix("\ufeff").replace("\u2212", "-").split())
    try:
        return json.loads(_NOT_JSON.sub(_in_json, plain), object_hook=lambda x: complex(x["j"]))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"input {name!r}: expected a JSON number or list, such as 0.5, 1-2j or [1,2], "
            f"or the path of a .npy file; found {text!r:.60}"
        ) from None


def _in_json(match: re.Match[str]) -> str:
    if number := match["complex"]:
        return json.dumps({"j": number.replace(" ", "")})
    return _SPELLINGS.get(match[0], match[0])


def read_archive(path: str) -> dict[str, Array]:
    with _reading(path, "an .npz file"), zipfile.ZipFile(path) as archive:
        arrays = {}
        for member in archive.namelist():
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            arrays[member.removesuffix(".npy")] = array
        return arrays


@contextmanager
def _reading(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # NumPy, zipfile and the decompressors each have their own
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read the file: {error.strerror}", Location(path)) from None
        raise InputError(f"expected {kind} of numbers: {error!s:.200}", Location(path)) from None


def write_archive(stream: BinaryIO, outputs: Mapping[str, Any]) -> None:
    """As `numpy.savez`, which cannot take every name."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, value in outputs.items():
            if isinstance(value, list):
                raise InputError(f"output {name!r} is a list, which an .npz file cannot hold")
            if re.search("[\0\ud800-\udfff]", name) or len(name.encode()) > 1 << 15:
                raise InputError(f"output {name!r:.60} has a name that an .npz file cannot hold")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)


def as_json(outputs: Mapping[str, Any]) -> str:
    """JSON has no NaN or infinity, so those are the strings "NaN", "Infinity" and "-Infinity".

    A complex number is a string too, such as "1.0-2.0j".
    """

    def plain(x: Any) -> Any:
        x = x.tolist() if isinstance(x, np.ndarray | np.generic) else x
        if isinstance(x, list | tuple):
            return [plain(element) for element in x]
        if isinstance(x, complex):
            return spell_attribute(x)
        return x if math.isfinite(x) else json.dumps(x)

    return json.dumps({name: plain(value) for name, value in outputs.items()})


def describe(name: str, value: Any) -> str:
    """An output as `name = value`, with every digit that matters. A large one is abridged."""
    prefix = f"{printable(name)} = "
    return prefix + _spell(value, prefix)


def _spell(value: Any, prefix: str) -> str:
    if isinstance(value, list | tuple):
        inner = ", ".join(_spell(x, prefix) for x in value)
        return f"[{inner}]" if isinstance(value, list) else f"({inner})"
    return np.array2string(
        np.asarray(value), 100, separator=", ", prefix=prefix, formatter={"all": str}
    )
