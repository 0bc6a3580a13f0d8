"""A table of native forms, by op name. Each module of this package states one.

A form takes an op and the compile-time values of its operands, and writes the op's code. It borrows
the operands, but for the first of an update, and returns a result (or a list of results) that has
its own reference.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pir.ir import Operation, Value

F = TypeVar("F", bound=Callable[..., Any])
Operands: TypeAlias = Callable[[Operation], Sequence[Value]]


def all_operands(op: Operation) -> Sequence[Value]:
    return op.operands


class NativeForm(NamedTuple):
    write: Callable[..., Any]
    is_lazy: bool
    """Whether it only checks shapes, and returns a tensor whose elements are computed on demand."""
    fuses: Operands
    """The operands that need not be stored, since it reads each element about once."""
    fills: bool
    """Whether it can be given the buffer for its result, as `into`."""


class FormTable(dict[str, NativeForm]):
    """Its methods are decorators, which enter a function for the ops with these names."""

    def eager(
        self, *names: str, fuses: Operands = lambda op: (), fills: bool = False
    ) -> Callable[[F], F]:
        return self._entry(names, False, fuses, fills)

    def lazy(self, *names: str) -> Callable[[F], F]:
        return self._entry(names, True, all_operands, False)

    def _entry(
        self, names: Sequence[str], is_lazy: bool, fuses: Operands, fills: bool
    ) -> Callable[[F], F]:
        def enter(write: F) -> F:
            self.update(dict.fromkeys(names, NativeForm(write, is_lazy, fuses, fills)))
            return write

        return enter
