"""Writes a loop's statements on slices of rows and columns as loops over their elements.

    for j in range(n):                          for j in range(n):
        c[:i, j] += a[i, j] * b[:i]                 for k in range(i): c[k, j] += a[i, j] * b[k]

No slice is then made, and native code is free to run the outer loop in vectors, which here is the
one that walks along the rows. A slice of a fixed length along a row is left to fusion.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from pir.analysis.affine import Affine
from pir.analysis.extents import Extent, Extents, covers_all
from pir.analysis.in_place import may_overwrite
from pir.analysis.positions import Positions
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX, INDEX_ADD, INDEX_SET, key
from pir.dialects.tensor.products import MATMUL, term_of
from pir.dialects.tensor.shapes import BROADCAST_TO, Size, apply
from pir.dialects.tensor.subscripts import select
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.dtypes import FLOAT16
from pir.ir.traits import Family
from pir.passes.dead_code import remove_dead_code
from pir.passes.replacing import applied_to, replace_ops

_MAX_OPS = 40
_MIN_COLUMN = 33
"""A shorter column of a fixed length is held in registers."""
_MAX_FLOAT32_TERMS = 4096
"""A longer sum needs the accuracy of summing by halves."""


class _Line(NamedTuple):
    """The elements of an array that a subscript with one slice selects."""

    places: list[Size]
    """The index of the first element."""
    axis: int
    extent: Extent
    step: int


class _Statement(NamedTuple):
    extent: Extent
    lines: dict[Operation, _Line]
    """Of its reads of arrays, and of its write."""
    inner: set[Operation]
    """The other ops whose elements it computes."""


def make_element_loops(program: Program) -> Program:
    finder = _Finder()
    inside = (op for op in program.walk() if _vectors(op) and any(op.block.enclosing_loops()))
    found = {op: statement for op in inside if (statement := finder.statement(op))}
    made = replace_ops(program, found, lambda rewriter, op: _Writer(rewriter, op, found[op]).loop())
    return remove_dead_code(made) if found else program


def _vectors(op: Operation) -> Sequence[Value]:
    """The vectors that the op stores or sums, if it does either."""
    if op.definition in (INDEX_SET, INDEX_ADD):
        vectors = op.operands[1:2]
    elif op.definition is MATMUL or op.name == "tensor.sum":
        is_total = not op.result.ndim and op.result.dtype == op.operands[0].dtype
        vectors = op.operands if is_total and op.result.dtype.kind != "b" else ()
    else:
        return ()
    return vectors if all(x.ndim == 1 and x.dtype != FLOAT16 for x in vectors) else ()


class _Finder:
    def __init__(self) -> None:
        self._ranges = Ranges()
        self._extents = Extents(self._ranges)
        self._positions = Positions()

    def statement(self, root: Operation) -> _Statement | None:
        vectors = _vectors(root)
        extent = self._extents.of(vectors[0], 0)
        if extent is None:
            return None
        found = _Statement(extent, {}, set())
        if not all(self._add(x, root, found) for x in vectors):
            return None
        if root.definition.family is Family.UPDATE:
            if (written := self._line(root)) is None or written.extent.length != extent.length:
                return None
            reads = (x for op, x in found.lines.items() if op.operands[0] is root.operands[0])
            if not all(self._may_overwrite(written, read, found) for read in reads):
                return None
            found.lines[root] = written
        elif root.result.dtype.itemsize < 8 and self._most(extent.length) > _MAX_FLOAT32_TERMS:
            return None
        has_column = any(x.axis < len(x.places) - 1 for x in found.lines.values())
        is_dynamic = not vectors[0].tensor.is_static
        return found if is_dynamic or (has_column and vectors[0].shape[0] >= _MIN_COLUMN) else None

    def _add(self, x: Value, root: Operation, found: _Statement) -> bool:
        """Whether the root can compute the elements of one of its vectors as it goes."""
        op, extent = x.op, self._extents.of(x, 0) if x.ndim == 1 else None
        if not x.ndim:
            return True
        if extent is None or extent.length != found.extent.length or x.dtype == FLOAT16:
            return False
        if op is not None and op.block is root.block and len(found.inner) < _MAX_OPS:
            if op.definition is INDEX and not _is_reversal(op) and (line := self._line(op)):
                found.lines[op] = line
                return self._is_unchanged(op.operands[0], op, root)
            if _is_reversal(op) or op.definition is BROADCAST_TO or _is_cheap_here(op):
                found.inner.add(op)
                operands = op.operands[:1] if op.definition is BROADCAST_TO else op.operands
                return all(self._add(y, root, found) for y in operands)
        return x.tensor.is_static and x is not root.operands[0]

    def _line(self, access: Operation) -> _Line | None:
        array = access.operands[0]
        windows, points, _ = select(key(access), array.ndim)
        if len(windows) != 1 or windows[0] is None or not array.tensor.is_static:
            return None
        axis, window = windows[0]
        extent = self._extents.window(
            slice(None) if covers_all(window) else window, array.shape[axis]
        )
        if extent is None or not self._ranges.is_in_range(access):
            return None
        places = {a: i % array.shape[a] if isinstance(i, int) else i for a, i in points}
        step = window.step or 1
        places[axis] = extent.start if step > 0 else array.shape[axis] - 1
        return _Line([places[a] for a in range(array.ndim)], axis, extent, step)

    def _is_unchanged(self, array: Value, read: Operation, root: Operation) -> bool:
        """A later read would keep the array from being updated in place."""
        changers = filter(may_overwrite, self._positions.between(read, root))
        return not any(
            array in set(op.reads() if op.regions else op.operands[:1]) for op in changers
        )

    def _may_overwrite(self, written: _Line, read: _Line, found: _Statement) -> bool:
        """Whether no element is read after it has been written."""
        ours, theirs = self._spans(written), self._spans(read)
        if ours == theirs and written.step == read.step and written.axis == read.axis:
            return not any(map(_is_reversal, found.inner))
        gaps = (
            gap for a, b in zip(ours, theirs, strict=True) for gap in (a[0] - b[1], b[0] - a[1])
        )
        return any(self._ranges.bounds(gap).least > 0 for gap in gaps)

    def _spans(self, line: _Line) -> list[tuple[Affine, Affine]]:
        """The least and the greatest index on each axis."""
        spans = [(self._extents.form(i),) * 2 for i in line.places]
        first = self._extents.form(line.extent.start)
        spans[line.axis] = first, first + line.extent.length - 1
        return spans

    def _most(self, form: Affine) -> int:
        return self._ranges.bounds(form).most


def _is_reversal(op: Operation) -> bool:
    if op.definition is not INDEX or op.operands[0].ndim != 1 or op.operands[0].tensor.is_static:
        return False
    return not op.operands[1:] and key(op) == (slice(None, None, -1),)


def _is_cheap_here(op: Operation) -> bool:
    """Whether it is elementwise, and would not be costly to compute for each of its users."""
    definition = op.definition
    is_elementwise = definition.family is Family.ELEMENTWISE and definition.is_builtin
    return is_elementwise and (definition.cheap or len(op.result.users) == 1)


class _Writer:
    def __init__(self, rewriter: Rewriter, root: Operation, statement: _Statement) -> None:
        self._rewriter, self._root, self._statement = rewriter, root, statement
        self._builder = rewriter.builder
        self._length = self._builder.value(statement.extent.build(rewriter.values))
        self._is_update = root.definition.family is Family.UPDATE

    def _new(self, x: Any) -> Any:
        return self._rewriter.map([x])[0] if isinstance(x, Value) else x

    def loop(self) -> Sequence[Value]:
        root, builder = self._root, self._builder
        first = (
            self._new(root.operands[0])
            if self._is_update
            else builder.constant(0, root.result.dtype)
        )
        return builder.loop(self._length > 0, [0, first], self._trip)[1:]

    def _trip(self, i: Value, state: Value) -> Sequence[Value]:
        root = self._root
        first, *others = map(partial(self._element, i=i, state=state), _vectors(root))
        if self._is_update:
            state = apply(root.name.removeprefix("tensor."), state, first, key=self._key(root, i))
        elif others:
            state += term_of(root, first, *others)
        else:
            state += first
        following = i + 1
        return following < self._length, following, state

    def _key(self, access: Operation, i: Value) -> tuple[Size, ...]:
        places, axis, _, step = self._statement.lines[access]
        index = list(map(self._new, places))
        index[axis] = index[axis] + i if step > 0 else index[axis] - i
        return tuple(index)

    def _element(self, x: Value, i: Value, state: Value) -> Value:
        op = x.op
        if op in self._statement.lines:
            is_target = self._is_update and op.operands[0] is self._root.operands[0]
            array: Value = state if is_target else self._new(op.operands[0])
            return array[self._key(op, i)]
        if op is None or op not in self._statement.inner:
            whole: Value = self._new(x)
            return whole[i] if x.ndim else whole
        if op.definition is BROADCAST_TO or op.definition is INDEX:
            place = self._length - 1 - i if op.definition is INDEX else i
            return self._element(op.operands[0], place, state)
        return applied_to(op, *(self._element(y, i, state) for y in op.operands))
