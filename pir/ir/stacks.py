"""Finds every op of a stack. That is possible because its handles never leave their scope."""

from itertools import islice
from typing import NamedTuple

from attrs import frozen

from pir.errors import TypeMismatchError
from pir.ir.core import Operation, Value, types_of
from pir.ir.types import HandleType, ListType, Type, join_each, spell


class _Joined(NamedTuple):
    types: tuple[Type, ...] | None
    pushes: int
    """How many of the stack's pushes have been joined into these types."""


@frozen
class Stack:
    origin: Operation
    """The op that made the three handles."""

    @staticmethod
    def of(handle: Value) -> "Stack":
        if handle.op is None or not isinstance(handle.type, HandleType):
            raise TypeMismatchError(f"expected a handle of a stack, found {handle.type}")
        return Stack(handle.op)

    @property
    def ops(self) -> list[Operation]:
        return [op for handle in self.origin.results for op in handle.users]

    @property
    def pushes(self) -> dict[Operation, None]:
        return self.origin.results[1].users

    def record(self) -> tuple[Type, ...] | None:
        """The narrowest field types that fit every record pushed so far; None if there is none.

        Every pop asks, so only the pushes that are new since the last time are looked at.
        """
        known = self.origin.block.builder.records
        record, seen = known.get(self.origin) or _Joined(self._initial_fields(), 0)
        for push in reversed([*islice(reversed(self.pushes), len(self.pushes) - seen)]):
            record = self._joined_with(record, push)
        known[self.origin] = _Joined(record, len(self.pushes))
        return record

    def _initial_fields(self) -> tuple[Type, ...] | None:
        lists = (x.type for x in self.origin.operands if isinstance(x.type, ListType))
        return next((type.fields for type in lists), None)

    def _joined_with(self, record: tuple[Type, ...] | None, push: Operation) -> tuple[Type, ...]:
        pushed = types_of(push.operands[1:])
        joined = pushed if record is None else join_each(record, pushed)
        if joined is None:
            first = self.origin if self.origin.operands else next(iter(self.pushes))
            raise TypeMismatchError(
                f"{push.name}: expected a record of {spell(record or ())}, like that of the "
                f"{first.name} at {first.location}, found {spell(pushed)}",
                push.location,
            )
        return joined
