"""One run of a program's effects on Python: the run-time side of the journal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

from pir.dialects.cf.callbacks import PERFORMER
from pir.scopes import setting

Action: TypeAlias = Callable[["Performance", Sequence[Any]], Sequence[Any]]
"""What a callback does, given its operands. It returns its results."""

_CURRENT: ContextVar["Performance"] = ContextVar("performance")


class Performance:
    def __init__(self, actions: list[Action]) -> None:
        self.actions = actions
        self.inputs: Sequence[Any] = ()
        """The caller's own arrays: those it passed, and then those the function closes over."""
        self.twins: dict[int, Any] = {}
        """This run's version of each object that was made while tracing and outlives the call."""
        self.results: dict[object, Any] = {}
        """The latest result of each call whose result has no type that the program knows."""
        self.entered: list[Any] = []
        """The context managers that callbacks have entered and have yet to exit."""
        self.postponed: list[Callable[[], Any]] | None = None
        """While the call could still start again, the stores that it has yet to make."""
        self._done: list[Any] | None = None

    @contextmanager
    def running(self, is_partial: bool = False) -> Iterator[None]:
        """Run a program, or a first part of it. A later run skips the effects that a part had."""
        if is_partial and self._done is None:
            self._done = []
        performer = None if self._done is None else self._resumed(self._done)
        if self.postponed is not None:
            performer = self._watch
        with setting(_CURRENT, self), setting(PERFORMER, performer), ExitStack() as unwinding:
            try:
                yield
            except BaseException:
                for manager in self.entered:
                    unwinding.push(manager)
                raise

    def store(self, change: Callable[[], Any]) -> None:
        if self.postponed is None:
            change()
        else:
            self.postponed.append(change)

    def commit(self) -> None:
        """Make the postponed stores. After this the call cannot start again."""
        changes, self.postponed = self.postponed or (), None
        for change in changes:
            change()

    def _watch(self, effect: Callable[[], Any]) -> Any:
        before, result = len(self.postponed or ()), effect()
        if len(self.postponed or ()) == before:  # it was no store
            self.commit()
        return result

    @staticmethod
    def _resumed(done: list[Any]) -> Callable[[Callable[[], Any]], Any]:
        earlier = iter(done.copy())

        def perform(effect: Callable[[], Any]) -> Any:
            for result in earlier:
                return result
            done.append(result := effect())
            return result

        return perform

    def bound(self, action: Action) -> Callable[..., Sequence[Any]]:
        """A callback that also works after this call is over, as a pullback's must."""

        def callback(*operands: Any) -> Sequence[Any]:
            current = _CURRENT.get(self)
            return action(current if current.actions is self.actions else self, operands)

        return callback


def act(number: Any, *operands: Any) -> Sequence[Any]:
    """The callback for any action, by its number. So a second trace gives the same program."""
    performance = _CURRENT.get()
    return performance.actions[int(number)](performance, operands)
