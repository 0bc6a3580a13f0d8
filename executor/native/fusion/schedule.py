"""Fusion: sorts the ops of a block into steps, each of which stores as little as it can.

An op that can be computed element by element is put off until something needs it in memory. Then
it runs in one loop with all that it was waiting on, and only what is needed later is stored.
A view costs nothing to repeat, so it is never stored for a reader that can take it as it is.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from executor.native.ops.forms import FORMS
from executor.native.ops.reductions import REDUCERS
from pir.dialects.tensor.layout import EXPAND_DIMS, SQUEEZE
from pir.dialects.tensor.shapes import DIM
from pir.ir import Operation, Value
from pir.ir.traits import Effect, Family

_MOST_WAITING = 96
_DEEPEST = 32
"""The longest chain of ops in one loop. Python recurses along it to write an element."""


def _outside(fused: Sequence[Operation], values: Iterable[Value]) -> list[Value]:
    made = {op.result for op in fused}
    return [x for x in (*(x for op in fused for x in op.operands), *values) if x not in made]


class Single(NamedTuple):
    """An op, which computes the elements of the `fused` ones as it reads them."""

    op: Operation
    fused: Sequence[Operation] = ()

    @property
    def reads(self) -> Sequence[Value]:
        return _outside(self.fused, [*self.op.operands, *self.op.captures()])

    @property
    def writes(self) -> Sequence[Value]:
        return self.op.results


class Kernel(NamedTuple):
    """One loop over a shape, which stores tensors of that shape and reductions of them."""

    fused: Sequence[Operation]
    writes: Sequence[Value]

    @property
    def reads(self) -> Sequence[Value]:
        return _outside(self.fused, ())

    @property
    def reductions(self) -> list[Operation]:
        return [op for op in self.fused if is_reduction(op)]

    @property
    def maps(self) -> list[Value]:
        """The results that have the loop's own shape."""
        return [x for x in self.writes if x.op is not None and not is_reduction(x.op)]

    @property
    def swept(self) -> list[Value]:
        return [*self.maps, *(op.operands[0] for op in self.reductions)]

    @property
    def axes(self) -> Sequence[int]:
        return next((op.attributes["axis"] for op in self.reductions), ())

    @property
    def work(self) -> int:
        """About how many instructions an element takes."""
        costly = sum(not (op.definition.cheap or is_reduction(op)) for op in self.fused)
        return max(1, sum(not is_view(op) for op in self.fused) + 8 * costly)


def is_reduction(op: Operation) -> bool:
    return op.name in REDUCERS


def is_view(op: Operation) -> bool:
    return op.definition.family is Family.INDEX_MAP


def _can_wait(op: Operation) -> bool:
    form = FORMS.get(op.name)
    return is_reduction(op) or (form is not None and form.is_lazy and op.result.tensor.size != 1)


def _domain(op: Operation) -> Hashable:
    """Ops with equal domains can share a loop."""
    swept = op.operands[0] if is_reduction(op) else op.result
    return swept.shape if swept.tensor.is_static else op


def schedule(ops: Iterable[Operation]) -> list[Single | Kernel]:
    """Whatever an op that is not among these uses is stored by the end."""
    scheduler = _Scheduler()
    for op in ops:
        scheduler.add(op)
    scheduler.flush()
    return scheduler.steps


class _Scheduler:
    def __init__(self) -> None:
        self.steps: list[Single | Kernel] = []
        self.waiting: dict[Value, Operation] = {}
        self.depths: dict[Value, int] = {}
        self.done: set[Operation] = set()

    def add(self, op: Operation) -> None:
        if op in self.done:
            return
        if _can_wait(op):
            self.store([x for x in op.operands if x in self.waiting and not self._flows(x, op)])
            below = [self.depths[x] for x in op.operands if x in self.waiting]
            self.waiting[op.result], self.depths[op.result] = op, 1 + max(below, default=0)
            for user in op.result.users:  # so that asking for a size later stores nothing
                if user.definition is DIM and user.block is op.block and not is_reduction(op):
                    self.steps.append(Single(user, self._cone(user.operands)))
                    self.done.add(user)
            if len(self.waiting) > _MOST_WAITING:
                self.flush()
            elif self.depths[op.result] >= _DEEPEST:
                self.store([op.result])
        else:
            self._run(op)

    def _flows(self, x: Value, user: Operation) -> bool:
        """Whether the user can compute the elements of `x` in its own loop."""
        op = self.waiting[x]
        if is_view(op):
            return True
        if is_reduction(op) or is_view(user):
            return False
        if not is_reduction(user) and x.shape != user.result.shape:
            return False
        return x.tensor.is_static or self._users(x) == [user]

    def _users(self, x: Value) -> list[Operation]:
        return [user for user in x.users if user not in self.done]

    def _run(self, op: Operation) -> None:
        if op.definition.flow or (op.effects and not self._may_overtake(op)):
            self.flush()
        fusible = set(FORMS[op.name].fuses(op) if op.name in FORMS else ())
        if op.definition.family is Family.UPDATE:
            # Whoever still reads the old value would keep it from being changed in place.
            target = op.operands[0]
            fusible = {x for x in fusible if target not in set(_outside(self._cone([x]), [x]))}
            self.store([target])
            self.store([u.result for u in self._users(target) if self._is_waiting(u)])
        self.store([x for x in op.operands if x not in fusible])
        self.store([x for x in op.operands if not self._serves_only(x, op)])
        fused = self._cone(op.operands)
        self.steps.append(Single(op, fused))
        self.done.add(op)
        self._retire(fused, set())

    def _may_overtake(self, op: Operation) -> bool:
        """An assertion may run before the waiting ops, unless one of them could fail first."""
        is_assertion = op.effects is Effect.MAY_FAIL
        return is_assertion and all(x.definition.safe(x) for x in self.waiting.values())

    def _is_waiting(self, op: Operation) -> bool:
        return len(op.results) == 1 and op.result in self.waiting

    def _serves_only(self, x: Value, user: Operation) -> bool:
        cone = self._cone([x])
        inside = {*cone, user}
        return all(
            is_view(op) or (not is_reduction(op) and inside.issuperset(self._users(op.result)))
            for op in cone
        )

    def _cone(self, values: Iterable[Value]) -> list[Operation]:
        """The waiting ops that make these values, and those that they wait on, in order."""
        needed = {x for x in values if x in self.waiting}
        cone = []
        for value, op in reversed(self.waiting.items()) if needed else ():
            if value in needed:
                cone.append(op)
                needed.update(op.operands)
        return cone[::-1]

    def flush(self) -> None:
        ends = [
            value
            for value in self.waiting
            if not (users := self._users(value)) or not all(map(self._is_waiting, users))
        ]
        self.store(ends)

    def store(self, values: Sequence[Value]) -> None:
        while wanted := [self.waiting[x] for x in values if x in self.waiting]:
            first = wanted[0]
            if first.definition in (EXPAND_DIMS, SQUEEZE) and first.operands[0] not in self.waiting:
                self.steps.append(Single(first))  # the same memory, with another shape
                self._retire([first], {first.result})
            else:
                self._launch([op for op in wanted if _domain(op) == _domain(first)])

    def _launch(self, roots: list[Operation]) -> None:
        # A reduction of what the loop computes anyway costs little, and may save storing it.
        domain, inside = _domain(roots[0]), {op.result for op in self._cone(_results(roots))}
        roots += [
            op
            for op in self.waiting.values()
            if is_reduction(op) and _domain(op) == domain and op.operands[0] in inside
        ]
        axes = next((op.attributes["axis"] for op in roots if is_reduction(op)), None)
        roots = [op for op in roots if not is_reduction(op) or op.attributes["axis"] == axes]
        fused = self._cone(_results(roots))
        self.steps.append(Kernel(fused, self._retire(fused, set(_results(roots)))))

    def _retire(self, fused: Sequence[Operation], wanted: set[Value]) -> list[Value]:
        """Note that these ops have run, and say which results must be stored."""
        stored = []
        for op in reversed(fused):
            is_needed = op.result in wanted or bool(self._users(op.result))
            if is_needed and is_view(op) and op.result not in wanted:
                continue
            if is_needed:
                stored.append(op.result)
            del self.waiting[op.result]
            self.done.add(op)
        return stored[::-1]


def _results(ops: Iterable[Operation]) -> list[Value]:
    return [op.result for op in ops]
