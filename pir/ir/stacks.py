"""Finds every op of a stack. That is possible because its handles never leave their scope."""

from attrs import frozen

from pir.errors import TypeMismatchError
from pir.ir.core import Operation, Value, types_of
from pir.ir.types import HandleType, ListType, Type, join_each, spell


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
    def pushes(self) -> list[Operation]:
        return list(self.origin.results[1].users)

    def record(self) -> tuple[Type, ...] | None:
        """The narrowest types that hold every record so far; None if nothing adds any."""
        record = None
        first = self.origin
        for opened in types_of(self.origin.operands):
            assert isinstance(opened, ListType)
            record = opened.fields
        for push in self.pushes:
            pushed = types_of(push.operands[1:])
            if record is None:
                record, first = pushed, push
            elif (joined := join_each(record, pushed)) is not None:
                record = joined
            else:
                raise TypeMismatchError(
                    f"{push.name}: expected a record of {spell(record)}, like that of the "
                    f"{first.name} at {first.location}, found {spell(pushed)}",
                    push.location,
                )
        return record
