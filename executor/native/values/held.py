"""Flattens values to registers, to pass them through loops, branches and calls, and into lists.

A value's type fixes which registers, or *parts*, it has. The first is the heap block that holds
the value, if it has one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

from attrs import evolve, frozen

from executor.native.llvm.flow import branch, rarely, repeat, when
from executor.native.llvm.memory import StructLayout, load, offset, store
from executor.native.llvm.registers import POINTER, Reg, constant
from executor.native.runtime import heap
from executor.native.runtime.faults import allocated
from executor.native.runtime.heap import BYTES, CONTEXT, FILLED, REFERENCES
from executor.native.values import half
from executor.native.values.tensors import (
    Buffer,
    Pinned,
    Scalar,
    Tensor,
    allocate_for,
    is_small,
    sizes_for,
    stored,
)
from pir.ir.dtypes import BOOL, INT64, UINT8, DType
from pir.ir.types import DYNAMIC, ListType, TensorType, Type

Held: TypeAlias = "Tensor | NativeList"


def has_block(type: Type) -> bool:
    return not (isinstance(type, TensorType) and is_small(type))


def kinds(*types: Type) -> list[tuple[DType, int]]:
    """The dtype and lanes of each part."""
    return [kind for type in types for kind in _kinds(type)]


def _kinds(type: Type) -> list[tuple[DType, int]]:
    if not isinstance(type, TensorType):
        return [(POINTER, 1), (INT64, 1)]
    if not is_small(type):
        return [(POINTER, 1), (POINTER, 1), *[(INT64, 1)] * type.shape.count(DYNAMIC)]
    if type.size == 1:
        return [(half.in_registers(type.dtype), 1)]
    raw = UINT8 if type.dtype == BOOL else half.in_memory(type.dtype)
    return [(raw, type.size)] if type.size else []


def to_representation(x: Held, type: Type) -> Held:
    """Convert a value to the representation that `type` prescribes. This consumes `x`."""
    if isinstance(x, NativeList):
        return x.widened(type)
    if isinstance(x, Pinned):
        return x
    assert isinstance(type, TensorType)
    if type.size == 1 and is_small(type):
        item = Scalar(x.item, type.dtype, len(type.shape))
        x.release()
        return item
    x = x if isinstance(x, Buffer) else stored(x)
    x = Buffer(x.dtype, sizes_for(type, x.shape), x.data, x.owner)
    if is_small(type) == (x.owner is None):
        return x
    moved = x.copied(is_small(type))
    x.release()
    return moved


def to_parts(values: Iterable[Held], types: Iterable[Type]) -> list[Reg]:
    """Flatten values to registers, which take over their references."""
    parts: list[Reg] = []
    for value, type in zip(values, types, strict=True):
        match to_representation(value, type):
            case NativeList(block=block, length=length):
                parts += [block, length]
            case Scalar(reg=reg):
                parts.append(reg)
            case Buffer(owner=None, data=data):
                parts += [load(data, *kind) for kind in kinds(type)]
            case Buffer(owner=Reg() as owner, data=data, shape=shape):
                assert isinstance(type, TensorType)
                sizes = zip(shape, type.shape, strict=True)
                parts += [owner, data, *(size for size, n in sizes if n == DYNAMIC)]
    return parts


def from_parts(parts: Iterable[Reg], types: Iterable[Type]) -> list[Held]:
    rest = iter(parts)
    return [_assemble(rest, type) for type in types]


def _assemble(parts: Iterator[Reg], type: Type) -> Held:
    if isinstance(type, ListType):
        return NativeList(type, next(parts), next(parts))
    assert isinstance(type, TensorType)
    if type.size == 1 and is_small(type):
        return Scalar(next(parts), type.dtype, len(type.shape))
    if is_small(type):
        x = allocate_for(type, [constant(n) for n in type.shape])
        if type.size:
            store(x.data, next(parts))
        return x
    owner, data = next(parts), next(parts)
    shape = [next(parts) if n == DYNAMIC else constant(n) for n in type.shape]
    return Buffer(type.dtype, shape, data, owner)


@frozen(eq=False)
class NativeList:
    """A list: the first `length` records of a block. Methods that return a list consume it."""

    type: ListType
    block: Reg
    length: Reg

    @staticmethod
    def empty(type: ListType) -> "NativeList":
        return NativeList(type, CONTEXT, constant(0)).shared()

    @staticmethod
    def tabulate(type: ListType, n: Reg, record: Callable[[Reg], Sequence[Held]]) -> "NativeList":
        def trip(block: Reg, i: Reg) -> list[Reg]:
            new = NativeList(type, block, i).appended(record(i))
            return [new.length < n, new.block, new.length]

        empty = NativeList.empty(type)
        return NativeList(type, *repeat(n > 0, [empty.block, empty.length], trip))

    def shared(self) -> "NativeList":
        heap.retain(self.block)
        return self

    def release(self) -> None:
        heap.release(self.block)

    @property
    def _owners(self) -> list[int]:
        """The positions of the blocks among a record's parts."""
        starts = accumulate((len(kinds(field)) for field in self.type.fields), initial=0)
        return [i for i, field in zip(starts, self.type.fields, strict=False) if has_block(field)]

    @property
    def _layout(self) -> StructLayout:
        return StructLayout(kinds(*self.type.fields), set(self._owners))

    def record(self, position: Reg) -> Reg:
        return offset(heap.contents(self.block), position * self._layout.size)

    def _is_unshared(self) -> Reg:
        is_alone = REFERENCES(self.block).get() == 1
        return is_alone & (FILLED(self.block).get() == self.length) if self._owners else is_alone

    def with_room(self, room: Reg) -> "NativeList":
        stride = self._layout.size
        is_ready = self._is_unshared() & (room * stride <= BYTES(self.block).get())
        arguments = self.block, self.length, room, stride, len(self._owners)
        reserve = lambda: [allocated(heap.reserve(*arguments))]  # noqa: E731
        return evolve(self, block=branch(rarely(~is_ready), reserve, lambda: [self.block])[0])

    def borrow(self, position: Reg) -> list[Held]:
        """The fields of a record, without references of their own."""
        return from_parts(self._layout.load(self.record(position)), self.type.fields)

    def get(self, position: Reg) -> list[Held]:
        pairs = zip(self.borrow(position), self.type.fields, strict=True)
        return [x.shared() if has_block(type) else x for x, type in pairs]

    def appended(self, record: Sequence[Held]) -> "NativeList":
        parts = to_parts(record, self.type.fields)
        new = evolve(self.with_room(self.length + 1), length=self.length + 1)
        self._layout.store(new.record(self.length), parts)
        if self._owners:
            FILLED(new.block).set(new.length)
        return new

    def replaced(self, position: Reg, record: Sequence[Held]) -> "NativeList":
        parts, new = to_parts(record, self.type.fields), self.with_room(self.length)
        layout, start = self._layout, new.record(position)
        for i in self._owners:
            heap.release(layout.field(start, i).get())
        layout.store(start, parts)
        return new

    def split_last(self) -> list[Held]:
        rest = evolve(self, length=self.length - 1)
        parts = self._layout.load(self.record(rest.length))
        if self._owners:
            # An unshared list hands its references over, so that a buffer is free once it is read.
            is_unshared = self._is_unshared()
            with when(is_unshared):
                FILLED(self.block).set(rest.length)
            for i in self._owners:
                REFERENCES(parts[i]).add((~is_unshared).to(INT64))
        return [rest, *from_parts(parts, self.type.fields)]

    def widened(self, type: Type) -> "NativeList":
        if type == self.type:
            return self
        assert isinstance(type, ListType)
        new = NativeList.tabulate(type, self.length, self.get)
        self.release()
        return new
