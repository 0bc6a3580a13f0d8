"""LLVM text in the making: a module, its functions, and the place where instructions go.

Writing text is several times as quick as building llvmlite's objects, which print it anyway.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar

from pir.ir import Operation

T = TypeVar("T")


class Function:
    def __init__(self) -> None:
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.known: dict[Hashable, Any] = {}
        """What has been computed on every path to here, and need not be again."""
        self.fuel: Any = None
        self.calls_parts = False
        """Whether its work is done by other functions, so that it only hands values on."""
        self.trip: Any = None
        """The number of the trip of the outermost loop around here."""
        self.on_failure = "failed"
        """The label that code jumps to when it gives up."""


class Module:
    def __init__(self, vector_bytes: int) -> None:
        self.vector_bytes = vector_bytes
        self.function = Function()
        self.symbols: dict[Hashable, Any] = {}
        self.op: Operation | None = None
        """The op that new code belongs to, and that its faults will name."""
        self.faults: list[Any] = []
        self.objects: list[Any] = []
        """Python objects whose addresses are in the code, and so must live as long as it."""
        self.uses_threads = False
        self.blas_calls = 0
        self.subroutine_calls = 0
        self.meters: dict[tuple[Operation | None, Hashable], Any] | None = None
        """The counters that the code adds to, if it is being profiled."""
        self._parts: dict[str, None] = {}
        self._numbers = count()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def declare(self, text: str) -> None:
        self._parts[text] = None

    @contextmanager
    def defining(self, header: Callable[[], str]) -> Iterator[None]:
        """Write another function, whose header is asked for at its end."""
        outer, self.function = self.function, Function()
        yield
        body = [*self.function.allocas, *self.function.lines]
        self.declare("\n".join([f"define {header()} {{", *body, "}"]))
        self.function = outer

    def __str__(self) -> str:
        return "\n".join(self._parts)


_MODULE: ContextVar[Module] = ContextVar("module")
module = _MODULE.get


@contextmanager
def writing(target: Module) -> Iterator[Module]:
    token = _MODULE.set(target)
    try:
        yield target
    finally:
        _MODULE.reset(token)


def write(line: str) -> None:
    module().function.lines.append(line)


def assign(instruction: str) -> str:
    name = module().name("%v")
    write(f"{name} = {instruction}")
    return name


def once(key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gives, unless it has already run with this key on every path to here."""
    known = module().function.known
    if key not in known:
        made = make()
        known[key] = made
    result: T = known[key]
    return result


@contextmanager
def scope() -> Iterator[None]:
    """Code that may not run, so that nothing after it can use what it computes."""
    known = module().function.known
    outer = len(known)
    yield
    while len(known) > outer:
        known.popitem()


@contextmanager
def blaming(op: Operation | None) -> Iterator[None]:
    current = module()
    outer, current.op = current.op, op
    yield
    current.op = outer


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
