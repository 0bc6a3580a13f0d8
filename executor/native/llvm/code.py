"""The LLVM module that is being written, as text, and its current function.

Writing text is several times as quick as building llvmlite's objects, which print it anyway.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, Protocol, TypeVar

from executor.native.llvm.target import Target
from pir.errors import UnsupportedError
from pir.ir import Operation
from pir.scopes import setting

T = TypeVar("T")

_MAX_STACK_BYTES = 2 << 20
_LARGEST_VALUE = 256
"""The bytes of the widest register, which holds a small tensor."""


class External(Protocol):
    """A function or data outside the module. See `symbols.py`."""

    def address(self) -> int:
        """Where it is in this process."""


class FunctionText:
    def __init__(self) -> None:
        self.allocas: list[str] = []
        self.padded_locals: dict[str, int] = {}
        """The bytes in use of each `alloca` that has room for a vector's spare lanes too."""
        self.scratch: dict[int, Any] = {}
        """By size, the `alloca`s that its ops take turns to use."""
        self.lines: list[str] = []
        self.known: dict[Hashable, Any] = {}
        """The available expressions: what every path to this point has computed."""
        self.fuel: Any = None
        """The variable that counts down the work until the next poll for interrupts."""
        self.only_moves_values = False
        """Whether it mostly passes values between other functions, and is not worth optimising."""
        self.runs_once = False
        """Whether it is a small part of so long a program that compiling it must be quick."""
        self.stack_bytes = 0
        """The total size of its `alloca`s."""
        self.callee_bytes = 0
        """The stack size of the deepest chain of calls to functions defined within it."""
        self.callee_frames = 0
        """Likewise, of their `frame_bound`s."""
        self.is_worker = False
        """Whether it is one thread's part of a batch of tasks."""
        self.trip: Any = None
        """The trip counter of the outermost enclosing loop, for error messages."""
        self.on_failure = "failed"
        """The label that code jumps to on a failure."""

    def frame_bound(self, parameters: int) -> int:
        """The most stack that it can take, with its callees: if every value were spilled."""
        values = len(self.lines) + 2 * parameters
        return self.stack_bytes + _LARGEST_VALUE * values + self.callee_frames


class Module:
    def __init__(self, target: Target) -> None:
        self.target, self.vector_bytes = target, target.vector_bytes
        self.function = FunctionText()
        self.symbols: dict[Hashable, Any] = {}
        self.op: Operation | None = None
        """The op that new code belongs to, and that its faults will name."""
        self.faults: list[Any] = []
        self.imports: dict[str, tuple[External, Operation | None]] = {}
        """By symbol, what the code needs from outside, and the first op that needed it."""
        self.small = 0
        """The most elements of a tensor that is held by value."""
        self.runs_once = False
        """Whether all its work is in functions that run once."""
        self.uses_threads = False
        self.blas_calls = 0
        self.uses_lapack = False
        self.subroutine_calls = 0
        self.meters: dict[tuple[Operation | None, Hashable], Any] | None = None
        """The counters that the code adds to, if it is being profiled."""
        self._parts: dict[str, None] = {}
        self._numbers = count()

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def shared(self, make: Callable[[], T]) -> T:
        """The one result of `make` for this module."""
        if make not in self.symbols:
            self.symbols[make] = make()
        made: T = self.symbols[make]
        return made

    def declare(self, text: str) -> None:
        self._parts[text] = None

    def declares(self, function: str) -> bool:
        return any(x.startswith("declare ") and f" @{function}(" in x for x in self._parts)

    @contextmanager
    def defining(self, header: Callable[[], str], parameters: int) -> Iterator[None]:
        """Write another function. `header` is called once the body is written."""
        outer, self.function = self.function, FunctionText()
        yield
        body = [*self.function.allocas, *self.function.lines]
        self.declare("\n".join([f"define {header()} {{", *body, "}"]))
        chain = self.function.stack_bytes + self.function.callee_bytes
        if chain > _MAX_STACK_BYTES:
            raise UnsupportedError(
                "too many small tensors are alive at once for native code; join them in larger "
                "ones, or use the interpreter",
                None if self.op is None else self.op.location,
            )
        outer.callee_bytes = max(outer.callee_bytes, chain)
        outer.callee_frames = max(outer.callee_frames, self.function.frame_bound(parameters))
        self.function = outer

    def __str__(self) -> str:
        return "\n".join(self._parts)


_MODULE: ContextVar[Module] = ContextVar("module")
module = _MODULE.get


@contextmanager
def writing(target: Module) -> Iterator[Module]:
    with setting(_MODULE, target):
        yield target


def is_in_loop() -> bool:
    """Whether the code being written is worth a branch that only makes it quicker."""
    return module().function.trip is not None


def write(line: str) -> None:
    module().function.lines.append(line)


def assign(instruction: str) -> str:
    current = module()
    current.function.lines.append(f"{(name := current.name('%v'))} = {instruction}")
    return name


def once(key: Hashable, make: Callable[[], T]) -> T:
    """Call `make`, or reuse its result if it ran with this key on every path to this point."""
    known = module().function.known
    if key not in known:
        known[key] = make()
    result: T = known[key]
    return result


@contextmanager
def scope() -> Iterator[None]:
    """Enclose code that may not run: what it computes is not available after it."""
    known = module().function.known
    outer = len(known)
    yield
    while len(known) > outer:
        known.popitem()


class attributed_to:
    """New code belongs to this op. A generator would cost more than most ops take to write."""

    def __init__(self, op: Operation | None) -> None:
        self._module, self._op = module(), op

    def __enter__(self) -> None:
        self._module.op, self._op = self._op, self._module.op

    def __exit__(self, *_: object) -> None:
        self._module.op = self._op


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
