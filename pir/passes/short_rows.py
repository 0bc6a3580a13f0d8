"""Writes ops on arrays of many short rows as one loop over the rows, in scalars.

    n = sum(v * v, axis=1)                      for i in range(len(v)):
    u = v / sqrt(n)[:, None]        becomes         n = v[i, 0] ** 2 + v[i, 1] ** 2; u[i, 0] = ...

Such arrays come from `vmap`, and from points in space. Fusion has to store a tensor at each sum,
product or stack along a row. The loop stores none, and its trips can run in vectors and on threads.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from pir.analysis.in_place import may_overwrite
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.indexing import key
from pir.dialects.tensor.products import MATMUL, term_of
from pir.dialects.tensor.shapes import apply, broadcast_to
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value
from pir.ir.dtypes import FLOAT16
from pir.ir.traits import Family
from pir.ir.types import TensorType
from pir.passes.replacing import applied_to

MIN_ROWS = 512
_MAX_ROW, _MAX_SCALAR_OPS = 16, 240
_MIN_SAVING = 1.5

_Elements: TypeAlias = np.ndarray[Any, np.dtype[np.object_]]
"""The scalars of one row, with a first axis of size 1; or those of a whole small tensor."""


def _each(function: Callable[..., Value], *operands: _Elements) -> _Elements:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _elementwise(op: Operation, *operands: _Elements) -> _Elements:
    return _each(partial(applied_to, op), *operands)


def _reduced(name: str, x: _Elements, axis: Sequence[int]) -> _Elements:
    terms = np.moveaxis(x, axis, range(len(axis))).reshape(math.prod(x.shape[a] for a in axis), -1)
    return reduce(partial(_each, partial(apply, name)), terms)


def _product(op: Operation, a: _Elements, b: _Elements) -> _Elements:
    rows, columns = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    terms = _each(partial(term_of, op), rows[..., None], columns[..., None, :, :])
    return _reduced("add", terms, [terms.ndim - 2])


def _updated(op: Operation, x: _Elements, new: _Elements) -> _Elements:
    x, at = x.copy(), key(op)
    x[at] = _each(partial(apply, "add"), x[at], new) if op.name == "tensor.index_add" else new
    return x


def _reduction(name: str, op: Operation, x: _Elements) -> _Elements:
    return _reduced(name, x, op.attributes["axis"])


_COMBINERS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_RULES: dict[str, Any] = {
    **dict.fromkeys(("expand_dims", "squeeze", "reshape"), lambda op, x: x),
    **dict.fromkeys(("index_set", "index_add"), _updated),
    **{name: partial(_reduction, combiner) for name, combiner in _COMBINERS.items()},
    "broadcast_to": lambda op, x: np.broadcast_to(x, _row_shape(op.result)),
    "concat": lambda op, *xs: np.concatenate(xs, op.attributes["axis"]),
    "index": lambda op, x: x[key(op)],
    "matmul": _product,
    "permute_dims": lambda op, x: x.transpose(op.attributes["axes"]),
}
"""Each gives the elements of the result in order, whatever their shape."""


def _row_shape(x: Value) -> tuple[int, ...]:
    return (1, *x.shape[1:])


def _has_short_rows(x: Value) -> bool:
    is_tensor = isinstance(x.type, TensorType) and x.dtype != FLOAT16 and x.ndim
    return bool(is_tensor) and x.shape[0] >= MIN_ROWS and 0 < x.tensor.size <= x.shape[0] * _MAX_ROW


def _is_small(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.dtype != FLOAT16 and 0 < x.type.size <= _MAX_ROW


def _rule(op: Operation) -> Callable[..., _Elements] | None:
    """How to compute a row of the op's result, if that needs only the same row of each operand."""
    definition = op.definition
    if len(op.results) != 1 or not _has_short_rows(op.result) or not definition.is_builtin:
        return None
    is_elementwise = definition.family is Family.ELEMENTWISE
    rule = _elementwise if is_elementwise else _RULES.get(op.name.removeprefix("tensor."))
    if rule is None or definition.dimensions is None or not _cannot_fail(op):
        return None
    signature = definition.dimensions(op)
    label = signature.results[0][0]
    if label is None or label in signature.shifted or len(signature.operands) != len(op.operands):
        return None
    for x, labels in zip(op.operands, signature.operands, strict=True):
        is_by_rows = _has_short_rows(x) and labels[0] == label and x.shape[0] == op.result.shape[0]
        if not (is_by_rows or _is_small(x)) or not (is_elementwise or x.dtype == op.result.dtype):
            return None
    return rule


def _cannot_fail(op: Operation) -> bool:
    if op.definition.family is not Family.UPDATE:
        return op.definition.safe(op)
    try:
        is_by_rows = not op.operands[2:] and _has_short_rows(op.operands[1])
        return is_by_rows and np.empty(_row_shape(op.result), bool)[key(op)].ndim > 0
    except IndexError:
        return False


def _scalar_ops(op: Operation) -> int:
    elements = math.prod(op.result.shape[1:])
    if op.definition is MATMUL:
        return 2 * elements * op.operands[0].shape[-1]
    if op.definition.family is Family.REDUCTION:
        return math.prod(op.operands[0].shape[1:])
    return elements if op.definition.family in (Family.ELEMENTWISE, Family.UPDATE) else 0


class _Run:
    """Ops that can share a loop. Nothing else reads their results before the last of them."""

    def __init__(self) -> None:
        self.ops: list[Operation] = []
        self.made: set[Value] = set()
        self._size = 0

    def add(self, op: Operation) -> bool:
        size = self._size + _scalar_ops(op)
        if self.ops and (size > _MAX_SCALAR_OPS or op.result.shape[0] != self.rows):
            return False
        self.ops.append(op)
        self.made.add(op.result)
        self._size = size
        return True

    @property
    def rows(self) -> int:
        return self.ops[0].result.shape[0]

    @property
    def results(self) -> list[Value]:
        inside = set(self.ops)
        return [op.result for op in self.ops if not inside.issuperset(op.result.users)]

    @property
    def pays(self) -> bool:
        """Whether fusion would store much more than the loop does."""
        kept = self.results
        stored = {x for op in self.ops for x in self._stored_for(op)}.union(kept)
        is_short = self._size <= _MAX_SCALAR_OPS
        return is_short and _elements(stored) >= _MIN_SAVING * _elements(kept) > 0

    def _stored_for(self, op: Operation) -> Iterator[Value]:
        if op.definition.family not in (Family.ELEMENTWISE, Family.INDEX_MAP):
            yield op.result
        if op.definition.family is not Family.REDUCTION:
            is_aligned = op.definition.family is Family.ELEMENTWISE
            computed = (x for x in op.operands if x.op and x in self.made and _scalar_ops(x.op))
            yield from (x for x in computed if not (is_aligned and x.shape == op.result.shape))


def _elements(values: Iterable[Value]) -> int:
    return sum(x.tensor.size for x in values)


def _runs(block: Block) -> Iterator[_Run]:
    run = _Run()
    for op in block.ops:
        if _rule(op):
            if not run.add(op):
                yield run
                (run := _Run()).add(op)
        elif run.ops and (may_overwrite(op) or not run.made.isdisjoint(op.operands)):
            yield run
            run = _Run()
    if run.ops:
        yield run


def loop_over_short_rows(program: Program) -> Program:
    blocks = dict.fromkeys(op.block for op in program.walk() if op.results and _rule(op))
    runs = [run for block in blocks for run in _runs(block) if run.pays]
    return _Looper(runs).run(program) if runs else program


class _Looper(Rewriter):
    def __init__(self, runs: Sequence[_Run]) -> None:
        super().__init__(Builder())
        self._runs = {op: run for run in runs for op in run.ops}

    def visit(self, op: Operation) -> None:
        if (run := self._runs.get(op)) is None:
            super().visit(op)
        elif op is run.ops[-1]:
            with self.builder.at(op.location):
                zeros = (
                    broadcast_to(self.builder.constant(0, x.dtype), x.shape) for x in run.results
                )
                made = repeat(self.builder, run.rows, list(zeros), partial(self._trip, run))
            self.values.update(zip(run.results, made, strict=True))

    def _trip(self, run: _Run, i: Value, *arrays: Value) -> Sequence[Value]:
        rows: dict[Value, _Elements] = {}
        for op in run.ops:
            rows.update((x, self._read(x, i)) for x in op.operands if x not in rows)
            rule = _rule(op)
            assert rule is not None
            with self.builder.at(op.location):
                made = rule(op, *(rows[x] for x in op.operands))
            shape = _row_shape(op.result)
            fits = made.size == math.prod(shape)
            rows[op.result] = made.reshape(shape) if fits else np.broadcast_to(made, shape)
        return [_written(array, rows[x], i) for array, x in zip(arrays, run.results, strict=True)]

    def _read(self, x: Value, i: Value) -> _Elements:
        is_small, array = _is_small(x), self.values[x]
        elements = np.empty(x.shape if is_small else _row_shape(x), object)
        for place in np.ndindex(elements.shape):
            elements[place] = array[place if is_small else (i, *place[1:])] if x.ndim else array
        return elements


def _written(array: Value, row: _Elements, i: Value) -> Value:
    for place in np.ndindex(row.shape):
        array = apply("index_set", array, row[place], key=(i, *place[1:]))
    return array
