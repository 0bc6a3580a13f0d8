"""What is known about the outermost call that is being traced, apart from its loads and stores."""

from collections.abc import Callable, Sequence
from types import CellType
from typing import Any, NoReturn

from pir.errors import NeedsPythonError
from pir.location import Location, caller
from pir.state.performance import Performance
from pir.tracing.cells import Cell
from pir.tracing.tracer import Trace, Tracer


class Milestone:
    """The start of a `try` or a `with`: a point of a trace that a fault may keep the call from."""

    def __init__(self, trace: Trace | None) -> None:
        self.trace, self.length = trace, len(trace.builder.root.ops) if trace else 0
        self.is_missed = False


class TracedCall:
    def __init__(self, is_reusable: bool) -> None:
        self.performance = Performance([])

        # The terms on which it is traced.
        self.is_reusable = is_reusable
        """Whether the program stands for every call for which the guards hold."""
        self.is_tentative = False
        """Whether the caller would rather start again another way than have tracing act."""
        self.is_exported = False
        """Whether the program will run without this call."""
        self.is_trusting = False
        """Whether capture is off for the whole call, so that effects are for the user to mind."""
        self.arguments: Sequence[Any] = ()
        """The arrays and numbers that `jit` was called with."""
        self.inputs: Sequence[Tracer] = ()
        """Their tracers."""
        self.stand_ins: set[int] = set()
        """The ids of the copies that the function gets of the containers among its arguments."""

        # Where tracing stands.
        self.entered: set[Trace] = set()
        """The open traces of whole functions."""
        self.quietly: Callable[[], Any] | None = None
        """Inside `warnings.catch_warnings`, a context for the calls that are made while tracing."""
        self.has_acted = False
        """Whether tracing has had a real effect, so that the call cannot start again."""
        self.milestones: list[Milestone] = []
        """Those of the open blocks that come after effects which have yet to happen."""
        self.failure: Exception | None = None
        """An error that no second attempt can avoid."""
        self.settled: dict[Trace, int] = {}
        """How many of each trace's ops are known to have no effect that is still to come."""

        # What its compilation has to know.
        self.obstacle: tuple[str, Location] | None = None
        """Why the program stopped being reusable, if it did."""
        self.has_handlers = False
        """Whether an op that may fail was traced in a `try`."""
        self.has_protected_raise = False
        """Whether a `raise` that depends on the data was traced in a `try` or a `with`."""
        self.stores = 0
        """How many of the program's effects are stores, which can wait until it has ended."""
        self.identities: list[Any] = []
        """Two positions among the caller's arrays, and whether the code found them to be one."""
        self.unrolled: dict[Location, str] = {}
        """Why each loop that was not kept as a loop was not."""

        # What the parts of capture remember until the call ends.
        self.escaped_arrays: dict[Cell, list[Any]] = {}
        self.given: dict[int, list[Tracer]] = {}
        """By an unseen object's id, the data that its methods have been given."""
        self.counters: set[Any] = set()
        """The counters of the loops that could be unrolled."""
        self.modules: set[str] = set()
        """The libraries' modules that are captured in this call, which gave them data."""
        self.generators: dict[int, Any] = {}
        """By id, each generator that the call has made, with its function and its arguments."""
        self.shared: dict[Any, Any] = {}
        """For each function and set of argument types, whether and how its calls share a trace."""
        self.adopted: dict[int, CellType] = {}
        """By id, the variables of the new closures that have really been stored outside."""
        self.sentinel: Cell | None = None
        self.arrays: dict[int, tuple[Tracer, bytes]] = {}
        """By id, the tracers of the arrays that untraced code has made during the call."""
        self.surrogates: dict[int, tuple[Any, Any]] = {}
        """By the id of either, each library's object that the call has met, with its surrogate."""

    @property
    def may_repeat(self) -> bool:
        """Whether one of the open functions may run other than once, as a mapped one does."""
        return not all(trace.runs_once_in_parent for trace in self.entered)

    def is_in_block(self, trace: Trace) -> bool:
        """Whether a trace is within one of Python's own loops or branches that is traced."""
        return not all(x.runs_once_in_parent or x in self.entered for x in trace.ancestry())

    def fail(self, why: str) -> NoReturn:
        """Refuse for good: no other attempt at tracing this call could do better."""
        self.failure = NeedsPythonError(why, caller())
        raise self.failure

    def give_up_guess(self, why: str) -> None:
        if self.is_tentative and not self.has_acted:
            self.fail(why)

    def give_up_reuse(self, why: str) -> None:
        self.give_up_guess(why)
        if self.is_reusable:
            self.is_reusable, self.obstacle = False, (why, caller())
