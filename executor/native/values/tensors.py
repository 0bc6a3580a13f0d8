"""A tensor during code generation: a register, a buffer, or a function that computes elements."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from executor.native.llvm.code import attributed_to, module, once
from executor.native.llvm.flow import branch, rarely
from executor.native.llvm.memory import copy, load, local, offset, store
from executor.native.llvm.registers import FALSE, Reg, constant, select, shuffle, splat
from executor.native.runtime import heap
from executor.native.runtime.faults import allocated, consume_fuel, require_shape
from executor.native.values import half
from executor.native.values.positions import (
    ORIGIN,
    Index,
    Position,
    Sweep,
    lanes_of,
    last_long_axis,
    product,
    some,
)
from pir.ir import Operation, Program
from pir.ir.dtypes import FLOAT16, FLOAT64, DType, is_complex
from pir.ir.types import DYNAMIC, MAX_SIZE, TensorType

SMALL = 32
"""A tensor of a static size up to this has no block, and mostly lives in registers."""
_SMALL_IF_CROWDED = 4
_CROWDED_ELEMENTS = 256 * SMALL

_MAX_SHUFFLED_STRIDE = 4
"""Lanes up to this far apart are read by one load and a shuffle."""
_ONE = constant(1)


def is_small(type: TensorType) -> bool:
    return 0 <= type.size <= module().small and not is_complex(type.dtype)


def small_size(program: Program) -> int:
    """The size limit for tensors in registers: lower if one op has so many as to swamp LLVM."""

    def held(op: Operation) -> int:
        sizes = (x.type.size for x in op.operands if isinstance(x.type, TensorType))
        return sum(size for size in sizes if _SMALL_IF_CROWDED < size <= SMALL)

    is_crowded = any(held(op) > _CROWDED_ELEMENTS for op in program.walk())
    return _SMALL_IF_CROWDED if is_crowded else SMALL


class Tensor(ABC):
    dtype: DType
    shape: Sequence[Reg]
    stretched: Reg = FALSE
    """Whether a dynamic size was broadcast at run time. It must then be read lane by lane."""

    @property
    def strided(self) -> "Buffer | None":
        """The elements where they already lie in memory, if strides can describe that."""
        return None

    @abstractmethod
    def at(self, index: Index) -> Reg:
        """The elements there: a vector, or a scalar that stands for every lane."""

    @property
    def size(self) -> Reg:
        return product(self.shape)

    @property
    def item(self) -> Reg:
        return self.at([ORIGIN] * len(self.shape))

    def shared(self) -> "Tensor":
        """A new reference to the same value, which one `release` drops."""
        return self

    def release(self) -> None:  # noqa: B027
        """Drop this reference."""


class Scalar(Tensor):
    """A tensor of one element, of any rank."""

    def __init__(self, reg: Reg, dtype: DType | None = None, rank: int = 0) -> None:
        self.reg = reg
        self.dtype = reg.dtype if dtype is None else dtype
        self.shape = [_ONE] * rank

    def at(self, index: Index) -> Reg:
        return self.reg


class Lazy(Tensor):
    """A tensor whose elements are computed where they are read."""

    def __init__(
        self,
        dtype: DType,
        shape: Sequence[Reg],
        element: Callable[[Index], Reg],
        stretched: Iterable[Reg] = (),
        strided: Callable[[], "Buffer | None"] = lambda: None,
    ) -> None:
        self.dtype, self.shape, self._element, self._strided = dtype, shape, element, strided
        self.stretched = some(stretched)
        self._op = module().op

    @property
    def strided(self) -> "Buffer | None":
        return self._strided()

    def at(self, index: Index) -> Reg:
        with attributed_to(self._op):
            key = (self, *((p.start.text, p.offsets) for p in index))
            return once(key, lambda: self._element(index))


class Buffer(Tensor):
    """Elements in memory: that of the block `owner`, or the C stack if there is none.

    Only a view, which lasts no longer than the step that reads it, is not in row-major order.
    """

    def __init__(
        self,
        dtype: DType,
        shape: Sequence[Reg],
        data: Reg,
        owner: Reg | None,
        strides: Sequence[Reg] | None = None,
    ) -> None:
        self.dtype, self.shape, self.data, self.owner = dtype, shape, data, owner
        self.strides = strides or [product(shape[axis + 1 :]) for axis in range(len(shape))]

    @property
    def strided(self) -> "Buffer":
        return self

    @property
    def bytes(self) -> Reg:
        return self.size * self.dtype.itemsize

    def _place(self, index: Index) -> Position:
        return sum((p * stride for p, stride in zip(index, self.strides, strict=True)), ORIGIN)

    def address(self, index: Index) -> Reg:
        return offset(self.data, self._place(index).start, self.dtype)

    def at(self, index: Index) -> Reg:
        place, raw = self._place(index), half.in_memory(self.dtype)
        first, last = min(place.offsets, default=0), max(place.offsets, default=0)
        if place.offsets and last - first < _MAX_SHUFFLED_STRIDE * place.lanes:
            x = load(offset(self.data, place.start + first, raw), raw, last - first + 1)
            x = x if place.is_run else shuffle(x, [n - first for n in place.offsets])
        else:
            x = load(offset(self.data, place.each, raw), raw, place.lanes)
        return half.unpack(x) if self.dtype == FLOAT16 else x

    def put(self, index: Index, x: Reg) -> None:
        place = self._place(index)
        x = splat(half.pack(x) if self.dtype == FLOAT16 else x, lanes_of(index))
        store(offset(self.data, place.start if place.is_run else place.each, self.dtype), x)

    def shared(self) -> "Buffer":
        if self.owner is None:
            return self.copied()
        heap.retain(self.owner)
        return self

    def release(self) -> None:
        if self.owner is not None:
            heap.release(self.owner)

    def copied(self, small: bool | None = None) -> "Buffer":
        new = blank(self.dtype, self.shape, self.owner is None if small is None else small)
        copy(new.data, self.data, self.size, half.in_memory(self.dtype))
        consume_fuel(self.size)
        return new

    def unshared(self) -> "Buffer":
        """Exchange this reference for a unique one, copying the elements if they are shared."""
        if (owner := self.owner) is None:
            return self

        def separate() -> list[Reg]:
            new = self.copied()
            self.release()
            assert new.owner is not None
            return [new.data, new.owner]

        is_shared = rarely(heap.REFERENCES(owner).get() != 1)
        data, block = branch(is_shared, separate, lambda: [self.data, owner])
        return Buffer(self.dtype, self.shape, data, block)


class Pinned(Buffer):
    """A buffer with one reference, which a loop updates where it lies."""

    def __init__(self, x: Buffer) -> None:
        super().__init__(x.dtype, x.shape, x.data, x.owner)

    def shared(self) -> Buffer:
        return Buffer(self.dtype, self.shape, self.data, self.owner).shared()

    def unshared(self) -> Buffer:
        return self


def check_size(shape: Sequence[Reg]) -> None:
    """Check that no product of these sizes overflows."""
    if any(size.known is None for size in shape):
        total = reduce(operator.mul, [select(size < 1, 1, size).to(FLOAT64) for size in shape])
        require_shape(total <= MAX_SIZE, "a tensor of shape {} is too large for any memory", shape)


def blank(dtype: DType, shape: Sequence[Reg], small: bool, like: Buffer | None = None) -> Buffer:
    """Uninitialised storage. It may reuse that of `like`, if that is about to be released."""
    if small:
        return Buffer(dtype, shape, local(dtype, product(shape).known or 0), None)
    check_size(shape)
    size = product(shape) * dtype.itemsize
    old = None if like is None else like.owner
    block = allocated(heap.allocate(size) if old is None else heap.recycle(old, size))
    if like is None or old is None:
        return Buffer(dtype, shape, heap.contents(block), block)
    return Buffer(dtype, shape, select(block == old, like.data, heap.contents(block)), block)


def sizes_for(type: TensorType, shape: Sequence[Reg]) -> list[Reg]:
    """The shape, with the sizes that the type knows as constants."""
    return [
        size if n == DYNAMIC else constant(n) for n, size in zip(type.shape, shape, strict=True)
    ]


def allocate_for(type: TensorType, shape: Sequence[Reg], like: Buffer | None = None) -> Buffer:
    return blank(type.dtype, sizes_for(type, shape), is_small(type), like)


def lanes_for(*dtypes: DType) -> int:
    """How many elements of the widest of these dtypes fill a vector register."""
    return module().vector_bytes // max(4, *(dtype.itemsize for dtype in dtypes))


def elements(x: Tensor, axis: int | None = None) -> Sweep:
    """A sweep over a tensor, for a loop that does little more than read it."""
    consume_fuel(x.size)
    axis = last_long_axis(x.shape) if axis is None else axis
    return Sweep(x.shape, axis, 2 * lanes_for(x.dtype), x.stretched)


def stored(x: Tensor) -> Buffer:
    """The elements in row-major memory, with a reference of their own."""
    if isinstance(x, Buffer) and is_contiguous(x):
        return x if x.owner is None else x.shared()
    size = x.size.known
    new = blank(x.dtype, x.shape, size is not None and size <= module().small)
    for index in elements(x):
        new.put(index, x.at(index))
    return new


def is_contiguous(x: Buffer) -> bool:
    plain = Buffer(x.dtype, x.shape, x.data, None).strides
    return all(a.text == b.text for a, b in zip(x.strides, plain, strict=True))
