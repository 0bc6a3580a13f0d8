"""Loads and stores. Nothing is assumed of alignment beyond that of one element."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from executor.native.llvm.code import assign, module, write
from executor.native.llvm.registers import (
    FALSE,
    POINTER,
    Operand,
    Reg,
    alike,
    call,
    constant,
    joined,
    masked,
    padded,
    pure,
    shuffle,
    spell,
    suffix,
)
from pir.ir.dtypes import BOOL, INT32, INT64, UINT8, DType

NULL = constant(0, POINTER)
_MAX_PADDED = 64


def offset(pointer: Reg, elements: Reg | int, dtype: DType = UINT8) -> Reg:
    """A vector of offsets gives a vector of pointers."""
    (n,) = alike(elements)
    if n.known == 0:
        return pointer
    return pure(f"getelementptr [{dtype.itemsize} x i8], {pointer}, {n}", POINTER, n.lanes)


def _pieces(pointer: Reg, dtype: DType, lanes: int) -> Iterator[tuple[Reg, range]]:
    """Accesses that cover these lanes, and touch no memory past them that is not padding."""
    if _is_whole_padded_local(pointer, lanes * dtype.itemsize):
        yield pointer, range(lanes)
        return
    start = 0
    while start < lanes:
        stop = start + padded(lanes - start + 1) // 2
        yield offset(pointer, start, dtype), range(start, stop)
        start = stop


def _is_whole_padded_local(pointer: Reg, size: int) -> bool:
    return module().function.padded_locals.get(pointer.text) == size


def load(pointer: Reg, dtype: DType, lanes: int = 1) -> Reg:
    if dtype == BOOL:
        return load(pointer, UINT8, lanes) != 0
    if pointer.lanes > 1:
        name = f"llvm.masked.gather.{suffix(dtype, lanes)}.{suffix(POINTER, lanes)}"
        return call(
            name, dtype, pointer, _lane_mask(lanes), Reg("poison", dtype, lanes), lanes=lanes
        )
    pieces = [
        Reg(assign(f"load {spell(dtype, len(part))}, {address}, align 1"), dtype, len(part))
        for address, part in _pieces(pointer, dtype, lanes)
    ]
    return reduce(lambda tail, head: joined(head, tail), reversed(pieces))


def store(pointer: Reg, x: Reg) -> None:
    x = x.to(UINT8) if x.dtype == BOOL else x
    if pointer.lanes > 1:
        name = f"llvm.masked.scatter.{suffix(x.dtype, x.lanes)}.{suffix(POINTER, x.lanes)}"
        call(name, None, x, pointer, _lane_mask(x.lanes))
        return
    for address, part in _pieces(pointer, x.dtype, x.lanes):
        write(f"store {shuffle(x, part)}, {address}, align 1")


def prefetch(pointer: Reg) -> None:
    """Start to bring data into the cache, for reading. The address need not be valid."""
    call("llvm.prefetch.p0", None, pointer, *(constant(n, INT32) for n in (0, 2, 1)))


def _lane_mask(lanes: int) -> Reg:
    return masked(constant(True, BOOL, lanes), False)


def copy(target: Reg, source: Reg, count: Reg, dtype: DType = UINT8) -> None:
    n, size = count.known, count * dtype.itemsize
    if n and any(_is_whole_padded_local(x, n * dtype.itemsize) for x in (target, source)):
        # LLVM would turn a memcpy into a vector whose length is not a power of two.
        store(target, load(source, dtype, n))
    else:
        call("llvm.memcpy.p0.p0.i64", None, target, source, size, FALSE)


def local(dtype: DType, count: int = 1) -> Reg:
    """Room on the C stack, which LLVM turns into registers where every offset is constant."""
    name, function, room = module().name("%s"), module().function, max(count, 1)
    align = min(max(32, module().vector_bytes), dtype.itemsize << (room.bit_length() - 1))
    may_be_a_vector = 2 < count <= _MAX_PADDED
    room = padded(room) if may_be_a_vector else room
    type = spell(UINT8 if dtype == BOOL else dtype)
    function.allocas.append(f"{name} = alloca [{room} x {type}], align {align}")
    function.stack_bytes += room * dtype.itemsize
    if may_be_a_vector:
        function.padded_locals[name] = count * dtype.itemsize
        # Without this, LLVM may join the stores to it in pairs, into vectors of any length.
        module().declare("declare void @llvm.lifetime.start.p0(ptr)")
        function.allocas.append(f"call void @llvm.lifetime.start.p0(ptr {name})")
    return Reg(name, POINTER)


def scratch(size: int) -> Reg:
    """Bytes on the C stack for the length of one op. A function's other ops use the same."""
    rooms, size = module().function.scratch, 1 << (size - 1).bit_length()
    if size not in rooms:
        rooms[size] = local(UINT8, size)
    room: Reg = rooms[size]
    return room


def define_bytes(name: str, data: bytes, align: int = 64) -> Reg:
    escaped = "\\" + data.hex("\\") if data else ""
    module().declare(f'@{name} = private constant [{len(data)} x i8] c"{escaped}", align {align}')
    return Reg(f"@{name}", POINTER)


def text(string: str) -> Reg:
    """A C string."""
    return define_bytes(module().name("text."), string.encode() + b"\0", align=1)


class Variable(NamedTuple):
    """A typed address: the place in memory of one scalar or vector."""

    pointer: Reg
    dtype: DType
    lanes: int = 1

    def get(self) -> Reg:
        return load(self.pointer, self.dtype, self.lanes)

    def set(self, x: Operand) -> None:
        store(self.pointer, x if isinstance(x, Reg) else constant(x, self.dtype, self.lanes))

    def add(self, x: Operand) -> Reg:
        total = self.get() + x
        self.set(total)
        return total

    def atomically(self, operation: str, n: Operand) -> Reg:
        """Apply "add" or "xchg", and return the old value."""
        instruction = f"atomicrmw {operation} {self.pointer}, {alike(n)[0]} seq_cst"
        return Reg(assign(instruction), self.dtype)

    def atomic_load(self) -> Reg:
        """An atomic load, for a value that another thread may be changing."""
        instruction = f"load atomic {spell(self.dtype)}, {self.pointer} seq_cst, align 8"
        return Reg(assign(instruction), self.dtype)


def variable(first: Reg) -> Variable:
    cell = Variable(local(first.dtype, first.lanes), first.dtype, first.lanes)
    cell.set(first)
    return cell


class Word(NamedTuple):
    """A field of a structure that is made of 64-bit words."""

    number: int
    dtype: DType = INT64

    def __call__(self, structure: Reg, element: Reg | int = 0) -> Variable:
        return Variable(offset(structure, element + self.number, INT64), self.dtype)


class StructLayout:
    """A struct with a field for each (dtype, lanes), packed into a whole number of words."""

    def __init__(self, kinds: Sequence[tuple[DType, int]], first: Collection[int] = ()) -> None:
        """The fields at the positions in `first` are placed before the rest."""
        self._kinds = kinds
        self._offsets: dict[int, int] = {}
        size = 0
        for i in sorted(range(len(kinds)), key=lambda i: (i not in first, -kinds[i][0].itemsize)):
            self._offsets[i] = size
            size += kinds[i][0].itemsize * kinds[i][1]
        self.size = -(-size // 8) * 8

    @staticmethod
    def holding(values: Sequence[Reg]) -> "StructLayout":
        return StructLayout([(x.dtype, x.lanes) for x in values])

    def field(self, start: Reg, i: int) -> Variable:
        return Variable(offset(start, self._offsets[i]), *self._kinds[i])

    def load(self, start: Reg) -> list[Reg]:
        return [self.field(start, i).get() for i in range(len(self._kinds))]

    def store(self, start: Reg, values: Sequence[Reg]) -> None:
        for i, x in enumerate(values):
            self.field(start, i).set(x)
