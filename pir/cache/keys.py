"""The name of an entry: a digest of all that its contents depend on.

That is the program, the settings, pir's own source, and the versions of Python and the libraries.
Source lines and Python functions go in only by number. An entry refers to them by those numbers, so
it still serves after its lines have moved, and then names the new ones.
"""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from pir.dialects.cf.callbacks import FunctionName
from pir.ir import Block, Function, Program, Value
from pir.ir.attributes import Default, Dense, Symbol
from pir.ir.core import BUILTIN_DIALECTS
from pir.ir.types import HandleType, ListType, TensorType, Type
from pir.location import Location, caller

_IMPORTED_AT = time.time()
_SCIPY_FILES = ("version.py", "__config__.py")
"""These say which SciPy it is, and with which BLAS, sooner than an import would."""
_SPELLED_BY_REPR = (bool, int, float, complex, str, Symbol, range, type(None), HandleType)
_REPLACED_KERNELS: set[str] = set()
"""pir's own ops for which the user has registered a kernel."""


class NoKey(Exception):
    """The work depends on something that a key cannot describe, so it is not kept."""


def note_own_kernel(op: str) -> None:
    """Folding runs kernels, even for the ops that a transform has yet to add."""
    if op.startswith(BUILTIN_DIALECTS):
        _REPLACED_KERNELS.add(op)


def is_self_contained(program: Program) -> bool:
    """Whether transforms can work on it without running a rule or a kernel of the user's."""
    definitions = {op.definition for op in program.walk()}
    return not _REPLACED_KERNELS and all(definition.is_builtin for definition in definitions)


def sha256(*parts: Any) -> bytes:
    import hashlib  # it is slow to import

    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


def _folder(package: str) -> str:
    spec = find_spec(package)
    return os.path.dirname(spec.origin or "") if spec else ""


def _sources(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.path, entry.stat()
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _sources(entry.path)


def _survey() -> bytes | None:
    """A digest of the installed code, by the sizes and times of its files.

    It is None if those do not say which code is running: in an application that ships no source,
    or after an upgrade under a notebook.
    """
    now, scipy = time.time(), [os.path.join(_folder("scipy"), name) for name in _SCIPY_FILES]
    try:
        files = dict([*_sources(_folder("pir")), *_sources(_folder("executor"))])
        files.update((path, os.stat(path)) for path in scipy)
    except OSError:
        return None
    times = (t for status in files.values() for t in (status.st_mtime, status.st_ctime))
    if __file__ not in files or any(_IMPORTED_AT < t <= now for t in times):
        return None
    stamps = sorted((path, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for path, x in files.items())
    return sha256(ascii([sys.version, np.__version__, stamps]).encode())


_installed = cache(_survey)


@lru_cache(1)
def _is_unchanged(modules: int) -> bool:
    return _survey() == _installed()


def source_is_running() -> bool:
    """Only an import can change the code that runs, so the files are looked at again after one."""
    return _is_unchanged(len(sys.modules))


class Key:
    def __init__(self, program: Program | None, settings: Sequence[Any]) -> None:
        installation = _installed()
        if installation is None:
            raise NoKey
        # An op that a transform makes for no op in particular gets the caller's line.
        self.locations: dict[Location, int] = {caller(): 0}
        """The number of each source line, in its forward direction."""
        self.borrowed: list[Any] = []
        """The constants and the names of Python functions, which an entry need not hold."""
        self._numbers: dict[Value | Function | FunctionName, int] = {}
        self._types: dict[Type, str] = {}
        variables = sorted(x for x in os.environ.items() if x[0].startswith("PIR_"))
        relevant = [x for x in variables if not x[0].startswith("PIR_CACHE_")]
        self._lines = [self._spell([*settings, relevant])]
        if program is not None:
            for function in program.functions:
                signature = self._spell([function, function.parameters, function.results])
                self._lines.append(f"{signature} {self._location(function.location)}")
                self._block(function.body)
            self._block(program.block)
        text = "\n".join(self._lines).encode(errors="surrogatepass")
        self.digest = sha256(installation, text)

    def _number(self, x: Value | Function | FunctionName) -> int:
        return self._numbers.setdefault(x, len(self._numbers))

    def _location(self, location: Location) -> str:
        forward = location._replace(is_backward=False) if location.is_backward else location
        return f"{self.locations.setdefault(forward, len(self.locations))} {location.is_backward}"

    def _define(self, values: Sequence[Value]) -> str:
        return " ".join([f"{self._number(x)}:{self._type(x.type)}" for x in values])

    def _type(self, type: Type) -> str:
        return self._types.get(type) or self._types.setdefault(type, str(type))

    def _block(self, block: Block) -> None:
        self._lines.append("{ " + self._define(block.arguments))
        for op in block.ops:
            operands = [self._number(x) for x in op.operands]
            attributes = [f"{name!r}={self._spell(x)}" for name, x in op.attributes.items()]
            results, location = self._define(op.results), self._location(op.location)
            self._lines.append(f"{op.name} {operands} {attributes} {results} {location}")
            for region in op.regions:
                self._block(region)
        self._lines.append("}")

    def _spell(self, x: Any) -> str:
        """Text that differs for any two values that could lead to different results."""
        if type(x) in _SPELLED_BY_REPR or isinstance(x, np.dtype):
            return f"{type(x).__name__} {x!r}"
        if isinstance(x, tuple | list):
            return f"({', '.join(map(self._spell, x))})"
        if isinstance(x, TensorType | ListType):
            return self._type(x)
        if isinstance(x, Function):
            return f"function {self._number(x)} {x.name!r}"
        if isinstance(x, FunctionName):
            self.borrowed.append(x)
            return f"callback {self._number(x)} {x.label!r}"
        if isinstance(x, Dense | Default):
            self.borrowed += [x, x.array]
            # A default is only passed along.
            return f"{x.array.dtype}{x.array.shape} {_elements(x) if type(x) is Dense else ''}"
        raise NoKey


def _elements(x: Dense) -> str:
    return (x.data if len(x.data) <= 32 else sha256(x.data)).hex() + " filled" * x.is_filled
