"""Functions that a transform derives from others, such as their derivatives."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

from pir.ir.core import Body, Function, OpBuilder
from pir.ir.types import Type

T = TypeVar("T")


class DerivedFunctions:
    """Each is declared when it is first asked for, and gets its body in `define_all`.

    So a recursive function can call its own derivative, and no chain of calls is too long.
    """

    def __init__(self, builder: OpBuilder) -> None:
        self._builder = builder
        self._declared: dict[Hashable, Any] = {}
        self._pending: deque[Callable[[], None]] = deque()

    def get(self, key: Hashable, declare: Callable[[], T], define: Callable[[T], None]) -> T:
        if key not in self._declared:
            self._declared[key] = declare()
            self._pending.append(partial(define, self._declared[key]))
        declared: T = self._declared[key]
        return declared

    def function(self, key: Hashable, declare: Callable[[], Function], body: Body) -> Function:
        """The usual case: one function, whose body `body` builds from its arguments."""

        def define(function: Function) -> None:
            with self._builder.at(function.location):
                function.define(self._builder.region(body, function.parameters))

        return self.get(key, declare, define)

    def define_all(self) -> None:
        while self._pending:
            self._pending.popleft()()


def variant(
    old: Function, suffix: str, parameters: Sequence[Type], results: Sequence[Type]
) -> Function:
    """Declare a function that is named after another."""
    return Function(old.name + suffix, parameters, results, old.location)
