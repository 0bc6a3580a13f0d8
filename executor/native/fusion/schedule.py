"""Groups the ops of a block into steps, each of which stores as few tensors as it can.

An op that can be computed element by element stays pending until its result is needed in memory.
It then runs in one loop with the pending ops that it depends on, and only the results that are
needed later are stored. A view is free to recompute, so it is stored only for an op that needs it
in memory.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from executor.native.ops.elementwise import has_function
from executor.native.ops.forms import FORMS
from executor.native.ops.reductions import REDUCERS
from pir.dialects.tensor.indexing import INDEX, key
from pir.dialects.tensor.layout import EXPAND_DIMS, SQUEEZE
from pir.dialects.tensor.shapes import DIM
from pir.ir import Operation, Value
from pir.ir.traits import BRANCH, Effect, Family

_MAX_PENDING = 96
_MAX_DEPTH = 32
"""The longest chain of ops in one loop. Python recurses along it to write an element."""


def inputs_of(fused: Sequence[Operation], values: Iterable[Value]) -> list[Value]:
    made = {op.result for op in fused}
    return [x for x in (*(x for op in fused for x in op.operands), *values) if x not in made]


class SingleOp(NamedTuple):
    """A step of one op, which computes the elements of the `fused` ops as it reads them."""

    op: Operation
    fused: Sequence[Operation] = ()

    @property
    def reads(self) -> Sequence[Value]:
        return inputs_of(self.fused, self.op.reads()) if self.fused else self.op.reads()

    @property
    def writes(self) -> Sequence[Value]:
        return self.op.results


class Check(SingleOp):
    """A step that only checks the indices of a pending read, so that faults keep their order."""

    @property
    def writes(self) -> Sequence[Value]:
        return ()


class FusedLoop(NamedTuple):
    """A fused loop nest over one shape. It stores tensors of that shape, and reductions."""

    fused: Sequence[Operation]
    writes: Sequence[Value]

    @property
    def reads(self) -> Sequence[Value]:
        return inputs_of(self.fused, ())

    @property
    def reductions(self) -> list[Operation]:
        return [op for op in self.fused if is_reduction(op)]

    @property
    def maps(self) -> list[Value]:
        """The results that have the loop's own shape."""
        return [x for x in self.writes if x.op is not None and not is_reduction(x.op)]

    @property
    def swept(self) -> list[Value]:
        """The values whose elements the loop computes, to store or to reduce them."""
        return [*self.maps, *(op.operands[0] for op in self.reductions)]

    @property
    def axes(self) -> Sequence[int]:
        return next((op.attributes["axis"] for op in self.reductions), ())

    @property
    def work(self) -> int:
        return work_of(self.fused)


def work_of(fused: Sequence[Operation]) -> int:
    """About how many instructions an element takes."""
    costly = sum(not (op.definition.cheap or is_reduction(op)) for op in fused)
    return max(1, sum(not is_view(op) for op in fused) + 8 * costly)


def is_reduction(op: Operation) -> bool:
    return op.name in REDUCERS


def is_view(op: Operation) -> bool:
    return op.definition.family is Family.INDEX_MAP


def is_scalar(op: Operation) -> bool:
    """Whether it is a function from scalar registers to one."""
    return has_function(op) and not op.results[0].shape


def _has_computed_point(op: Operation) -> bool:
    if op.definition is not INDEX or any(x.ndim for x in op.operands[1:]):
        return False
    return any(isinstance(entry, Value) for entry in key(op))


def _can_defer(op: Operation) -> bool:
    form = FORMS.get(op.name)
    return is_reduction(op) or (form is not None and form.is_lazy and op.result.tensor.size != 1)


def _keeps_memory(op: Operation) -> bool:
    """Whether the result is its operand's memory with another shape, or what a loop leaves of it.

    Any other slice is copied, since it would keep a whole array alive and from being updated.
    """
    if op.definition is not INDEX:
        return op.definition in (EXPAND_DIMS, SQUEEZE)
    x, body, (rows, *others) = op.operands[0], op.block, key(op) or [None]
    is_state = x.owner is body and body.parent is not None and body.parent.is_loop
    is_rows = isinstance(rows, slice) and rows.step is None and not others
    return is_rows and is_state and body.yielded[1 + x.index] is op.result


def _iteration_space(op: Operation) -> Hashable:
    """Ops with equal iteration spaces can share a loop."""
    swept = op.operands[0] if is_reduction(op) else op.result
    return swept.shape if swept.tensor.is_static else op


def schedule(ops: Iterable[Operation]) -> list[SingleOp | FusedLoop]:
    """The steps that run these ops. Every result that an op outside them uses is stored."""
    scheduler = _Scheduler()
    for op in ops:
        scheduler.add(op)
    scheduler.flush()
    return scheduler.steps


class _Scheduler:
    def __init__(self) -> None:
        self.steps: list[SingleOp | FusedLoop] = []
        self.pending: dict[Value, Operation] = {}
        self.depths: dict[Value, int] = {}
        self.done: set[Operation] = set()

    def add(self, op: Operation) -> None:
        if op in self.done:
            return
        if is_scalar(op):  # most ops of a long program are
            self.store(op.operands)
            self.steps.append(SingleOp(op))
            self.done.add(op)
        elif _can_defer(op):
            self.store([x for x in op.operands if x in self.pending and not self._can_fuse(x, op)])
            below = [self.depths[x] for x in op.operands if x in self.pending]
            self.pending[op.result], self.depths[op.result] = op, 1 + max(below, default=0)
            if _has_computed_point(op):
                self.steps.append(Check(op, self._producers(op.operands)))
            for user in op.result.users:  # so that asking for a size later stores nothing
                if user.definition is DIM and user.block is op.block and not is_reduction(op):
                    self.steps.append(SingleOp(user, self._producers(user.operands)))
                    self.done.add(user)
            if is_view(op) and op.result.users and not self._users(op.result):
                self._retire([op], set())  # only its sizes were wanted
            elif len(self.pending) > _MAX_PENDING:
                self.flush()
            elif self.depths[op.result] >= _MAX_DEPTH:
                self.store([op.result])
        else:
            self._emit_op(op)

    def _can_fuse(self, x: Value, user: Operation) -> bool:
        """Whether the user can compute the elements of `x` in its own loop."""
        op = self.pending[x]
        if is_view(op):
            return True
        if is_reduction(op) or is_view(user):
            return False
        if not is_reduction(user) and x.shape != user.result.shape:
            return False
        return x.tensor.is_static or self._users(x) == [user]

    def _users(self, x: Value) -> list[Operation]:
        return [user for user in x.users if user not in self.done]

    def _emit_op(self, op: Operation) -> None:
        if op.definition.flow or (op.effects and not self._may_overtake(op)):
            self.flush(self._views_that_can_wait(op))
        fusible = set(FORMS[op.name].fuses(op) if op.name in FORMS else ())
        if op.definition.family is Family.UPDATE:
            # A pending reader of the old value would prevent an update in place, so it runs first.
            target = op.operands[0]
            fusible = {
                x for x in fusible if target not in set(inputs_of(self._producers([x]), [x]))
            }
            self.store([target])
            self.store([u.result for u in self._users(target) if self._is_pending(u)])
        self.store([x for x in op.operands if x not in fusible])
        self.store([x for x in op.operands if not self._feeds_only(x, op)])
        fused = self._producers(op.operands)
        self.steps.append(SingleOp(op, fused))
        self.done.add(op)
        self._retire(fused, set())

    def _may_overtake(self, op: Operation) -> bool:
        """An assertion may run before the pending ops, unless one of them could fail first."""
        is_assertion = op.effects is Effect.MAY_FAIL
        return is_assertion and all(x.definition.safe(x) for x in self.pending.values())

    def _is_pending(self, op: Operation) -> bool:
        return len(op.results) == 1 and op.result in self.pending

    def _feeds_only(self, x: Value, user: Operation) -> bool:
        producers = self._producers([x])
        inside = {*producers, user}
        return all(
            is_view(op) or (not is_reduction(op) and inside.issuperset(self._users(op.result)))
            for op in producers
        )

    def _producers(self, values: Iterable[Value]) -> list[Operation]:
        """The pending ops that make these values, and those that they depend on, in order."""
        needed = {x for x in values if x in self.pending}
        producers = []
        for value, op in reversed(self.pending.items()) if needed else ():
            if value in needed:
                producers.append(op)
                needed.update(op.operands)
        return producers[::-1]

    def _views_that_can_wait(self, op: Operation) -> set[Value]:
        """The pending views of stored tensors that a branch without effects has no part in."""
        if op.definition.flow is not BRANCH or op.effects:
            return set()
        reads = set(op.reads())
        views = (x for x, made in self.pending.items() if is_view(made) and x not in reads)
        sources = ((x, self.pending[x].operands) for x in views)
        return {
            x for x, of in sources if reads.isdisjoint(of) and self.pending.keys().isdisjoint(of)
        }

    def flush(self, waiting: Collection[Value] = ()) -> None:
        uses = ((value, self._users(value)) for value in self.pending if value not in waiting)
        self.store([x for x, users in uses if not users or not all(map(self._is_pending, users))])

    def store(self, values: Sequence[Value]) -> None:
        while wanted := [self.pending[x] for x in values if x in self.pending]:
            first = wanted[0]
            if _keeps_memory(first) and first.operands[0] not in self.pending:
                self.steps.append(SingleOp(first))
                self._retire([first], {first.result})
            else:
                space = _iteration_space(first)
                self._emit_loop([op for op in wanted if _iteration_space(op) == space])

    def _emit_loop(self, roots: list[Operation]) -> None:
        # A reduction of what the loop computes anyway costs little, and may save storing it.
        space = _iteration_space(roots[0])
        inside = set(_results(self._producers(_results(roots))))
        roots += [
            op
            for op in self.pending.values()
            if is_reduction(op) and _iteration_space(op) == space and op.operands[0] in inside
        ]
        axes = next((op.attributes["axis"] for op in roots if is_reduction(op)), None)
        roots = [op for op in roots if not is_reduction(op) or op.attributes["axis"] == axes]
        fused = self._producers(_results(roots))
        self.steps.append(FusedLoop(fused, self._retire(fused, set(_results(roots)))))

    def _retire(self, fused: Sequence[Operation], wanted: set[Value]) -> list[Value]:
        """Mark these ops as done, and return the results that must be stored."""
        stored = []
        for op in reversed(fused):
            is_needed = op.result in wanted or bool(self._users(op.result))
            if is_needed and is_view(op) and op.result not in wanted:
                continue
            if is_needed:
                stored.append(op.result)
            del self.pending[op.result]
            self.done.add(op)
        return stored[::-1]


def _results(ops: Iterable[Operation]) -> list[Value]:
    return [op.result for op in ops]
