"""Joins consecutive updates of one array, such as those in the gradient of a stencil.

They then pass over it together, a band of rows at a time, while the band is in the cache. Each
element still gets its updates in their order.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from executor.native.fusion.schedule import FusedLoop, SingleOp, inputs_of
from pir.dialects.tensor.indexing import INDEX_ADD, INDEX_SET, key
from pir.ir import Operation, Value

MIN_ELEMENTS = 1 << 13
_MAX_UPDATES = 16


class Updates(NamedTuple):
    """Steps that update slices, each of the result of the one before."""

    steps: Sequence[SingleOp]

    @property
    def target(self) -> Value:
        return self.steps[0].op.operands[0]

    @property
    def sources(self) -> list[Value]:
        """What the new elements are computed from."""
        return [x for step in self.steps for x in _sources(step)]

    @property
    def fused(self) -> Sequence[Operation]:
        return [op for step in self.steps for op in (*step.fused, step.op)]

    @property
    def reads(self) -> Sequence[Value]:
        return [self.target, *self.sources]

    @property
    def writes(self) -> Sequence[Value]:
        return self.steps[-1].writes


Step: TypeAlias = SingleOp | FusedLoop | Updates


def _sources(step: SingleOp) -> list[Value]:
    return inputs_of(step.fused, step.op.operands[1:])


def writes_rows(step: SingleOp) -> bool:
    """Whether it updates a slice of several axes, whose place and shapes are all static."""
    op = step.op
    if op.definition not in (INDEX_SET, INDEX_ADD) or len(op.operands) != 2:
        return False
    is_static = all(x.tensor.is_static for x in (*op.operands, *_sources(step)))
    return is_static and op.operands[1].ndim > 1


def first_row(update: Operation) -> int:
    rows: int = key(update)[0].indices(update.result.shape[0])[0]
    return rows


def _has_bands(step: SingleOp) -> bool:
    """Whether it updates a run of long rows of a large array, and cannot fail."""
    if not writes_rows(step):
        return False
    (x, new), windows = step.op.operands, key(step.op)
    is_large = x.tensor.size >= MIN_ELEMENTS and new.tensor.size > new.shape[0]
    is_slice = bool(windows) and all(isinstance(window, slice) for window in windows)
    is_safe = all(inner.definition.safe(inner) for inner in step.fused)
    return is_large and is_slice and windows[0].step in (None, 1) and is_safe


def _continues(run: Sequence[SingleOp], step: SingleOp) -> bool:
    (last,), first = run[-1].writes, run[0].op.operands[0]
    is_next = step.op.operands[0] is last and len(last.users) == 1 and len(run) < _MAX_UPDATES
    return is_next and {first, last}.isdisjoint(Updates([*run, step]).sources)


def join_updates(steps: Iterable[SingleOp | FusedLoop]) -> list[Step]:
    joined: list[Step] = []
    run: list[SingleOp] = []
    for step in steps:
        if not isinstance(step, SingleOp) or not _has_bands(step):
            run = []
        elif run and _continues(run, step):
            run = [*run, step]
            joined[-1] = Updates(run)
            continue
        else:
            run = [step]
        joined.append(step)
    return joined
