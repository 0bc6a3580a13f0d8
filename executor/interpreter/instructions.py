"""The instructions of a basic block. Each resolves all that it can when it is built."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from attrs import define, frozen

from executor.kernels.lists import EMPTY_POP, Records, grow
from executor.kernels.registry import Kernel
from pir.errors import IndexingError

Slots: TypeAlias = list[Any]
Owned: TypeAlias = set[int]
"""The slots whose array or list nothing else refers to, so that an update need not copy it."""


class Frame(NamedTuple):
    """The state of one call of a function, or of the main block."""

    slots: Slots
    owned: Owned


class Instruction(Protocol):
    def run(self, slots: Slots, owned: Owned) -> None: ...


@frozen
class General:
    """Calls a kernel with any number of operands and results."""

    kernel: Kernel
    operands: Sequence[int]
    results: Sequence[int]

    def run(self, slots: Slots, owned: Owned) -> None:
        _store(slots, self.results, self.kernel(*[slots[i] for i in self.operands]))


def _store(slots: Slots, results: Sequence[int], made: Any) -> None:
    if len(results) == 1:
        slots[results[0]] = made
    elif results:
        for slot, value in zip(results, made, strict=True):
            slots[slot] = value


@frozen
class Unary:
    kernel: Kernel
    operand: int
    result: int

    def run(self, slots: Slots, owned: Owned) -> None:
        slots[self.result] = self.kernel(slots[self.operand])


@frozen
class Binary:
    kernel: Kernel
    left: int
    right: int
    result: int

    def run(self, slots: Slots, owned: Owned) -> None:
        slots[self.result] = self.kernel(slots[self.left], slots[self.right])


@frozen
class Update:
    """Calls a kernel that changes its first operand."""

    kernel: Kernel
    copy: Kernel
    operands: Sequence[int]
    results: Sequence[int]
    is_last_use: bool

    def run(self, slots: Slots, owned: Owned) -> None:
        target, *others = [slots[i] for i in self.operands]
        if not (self.is_last_use and self.operands[0] in owned):
            target = self.copy(target)
        _store(slots, self.results, self.kernel(target, *others))
        owned.add(self.results[0])


@frozen
class Share:
    """Notes that the next instruction may keep a reference to what these slots hold."""

    shared: Sequence[int]

    def run(self, slots: Slots, owned: Owned) -> None:
        owned.difference_update(self.shared)


@frozen
class ParallelCopy:
    """Copies slots all at once, as into a loop's state or out of a region."""

    sources: Sequence[int]
    targets: Sequence[int]
    handed_over: Sequence[tuple[int, int]]
    """The pairs of source and target for which the target becomes the owner."""
    disowned: Sequence[int]

    def between(self, source: Frame, target: Frame) -> None:
        """The same from the slots of one call to those of another."""
        for to, slot in zip(self.targets, self.sources, strict=True):
            target.slots[to] = source.slots[slot]
        target.owned.difference_update(self.targets)
        target.owned.update(to for slot, to in self.handed_over if slot in source.owned)
        source.owned.difference_update(self.sources)

    def run(self, slots: Slots, owned: Owned) -> None:
        for target, value in zip(self.targets, [slots[i] for i in self.sources], strict=True):
            slots[target] = value
        if owned:
            receivers = [target for source, target in self.handed_over if source in owned]
            owned.difference_update(self.disowned)
            owned.update(receivers)


@define
class RecordStack:
    """Holds the first `size` of `records`. While a list shares them, a pop only moves `size`."""

    records: Records
    size: int
    is_shared: bool


@frozen
class CreateStack:
    """Fills all three handles with one stack, which starts from the list in `source`, if any."""

    source: int | None
    handles: Sequence[int]

    def run(self, slots: Slots, owned: Owned) -> None:
        records = [] if self.source is None else slots[self.source]
        stack = RecordStack(records, len(records), is_shared=self.source is not None)
        for handle in self.handles:
            slots[handle] = stack


@frozen
class Push:
    inlet: int
    record: Sequence[int]

    def run(self, slots: Slots, owned: Owned) -> None:
        stack = slots[self.inlet]
        if stack.is_shared:
            stack.records, stack.is_shared = stack.records[: stack.size], False
        grow(stack.records, tuple([slots[i] for i in self.record]))
        stack.size += 1


@frozen
class Pop:
    outlet: int
    record: Sequence[int]

    def run(self, slots: Slots, owned: Owned) -> None:
        stack = slots[self.outlet]
        if not stack.size:
            raise IndexingError(EMPTY_POP)
        stack.size -= 1
        values = stack.records[stack.size] if stack.is_shared else stack.records.pop()
        for slot, value in zip(self.record, values, strict=True):
            slots[slot] = value


@frozen
class HasElements:
    stack: int
    result: int
    truths: Sequence[Any]
    """False and true, as arrays of the device."""

    def run(self, slots: Slots, owned: Owned) -> None:
        slots[self.result] = self.truths[slots[self.stack].size > 0]


@frozen
class Freeze:
    stack: int
    result: int

    def run(self, slots: Slots, owned: Owned) -> None:
        stack = slots[self.stack]
        if stack.size < len(stack.records):
            stack.records = stack.records[: stack.size]
        stack.is_shared = True
        slots[self.result] = stack.records
