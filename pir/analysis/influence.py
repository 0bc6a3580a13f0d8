"""Where each value comes from, as a graph that tells being made of a value from being chosen by it.

In `y = a if c else b`, `y` is *made of* `a` and `b`, and *chosen by* `c`. All calls of a function
share its nodes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pir.dialects.cf.lists import LENGTH, has_cotangent
from pir.dialects.cf.rules import ROOT
from pir.dialects.tensor.elementwise import STOP_GRADIENT
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Operation, Program, Value
from pir.ir.definition import no_gradient
from pir.ir.dtypes import BOOL
from pir.ir.regions import bodies, conditions, edges_into, edges_out_of
from pir.ir.types import TensorType

Step = Callable[[Value], Iterable[Value]]


def reach(starts: Iterable[Value], step: Step) -> set[Value]:
    """The starts, and all that any number of steps lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        for value in step(pending.pop()):
            if value not in found:
                found.add(value)
                pending.append(value)
    return found


def is_boolean(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.dtype == BOOL


def _is_smooth(source: Value, target: Value) -> bool:
    if target.op and target.op.name == "tensor.copysign" and source is not target.op.operands[0]:
        return False
    has_rule = target.op is None or target.op.definition.vjp is not no_gradient
    return has_rule and has_cotangent(source.type) and has_cotangent(target.type)


class Influence:
    """Its methods are steps for `reach`. The program must have lists in place of stacks."""

    def __init__(self, program: Program) -> None:
        self._sources: defaultdict[Value, list[Value]] = defaultdict(list)
        self._targets: defaultdict[Value, list[Value]] = defaultdict(list)
        self._choosers: defaultdict[Value, list[Value]] = defaultdict(list)
        for op in program.walk():
            self._add(op)

    def _add(self, op: Operation) -> None:
        if bodies(op):
            for source, target in (*edges_into(op), *edges_out_of(op)):
                self._link([source], [target])
            for result in op.results:
                self._choosers[result] += conditions(op)
        elif op.definition is ROOT:  # how its operand was found plays no part
            self._link(op.captures(), op.results)
        elif op.definition not in (DIM, SIZE, LENGTH, STOP_GRADIENT):
            self._link(op.operands, op.results)
            # A custom rule covers the operands, so only what the function captures passes through.
            for region in op.regions[:1]:
                for source, target in zip(region.yielded, op.results, strict=True):
                    self._link([source], [target])

    def _link(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for target in targets:
            for source in sources:
                if is_boolean(source) and not is_boolean(target):
                    self._choosers[target].append(source)
                else:
                    self._sources[target].append(source)
                    self._targets[source].append(target)

    def made_of(self, x: Value) -> Sequence[Value]:
        return self._sources[x]

    def made_into(self, x: Value) -> Sequence[Value]:
        return self._targets[x]

    def smoothly_made_of(self, x: Value) -> list[Value]:
        """Only by the edges along which a derivative passes."""
        return [source for source in self._sources[x] if _is_smooth(source, x)]

    def smoothly_made_into(self, x: Value) -> list[Value]:
        return [target for target in self._targets[x] if _is_smooth(x, target)]

    def chosen_by(self, x: Value) -> Sequence[Value]:
        """The conditions of the `where`, the mask, the branch or the loop that gives it."""
        return self._choosers[x]

    def depends_on(self, x: Value) -> list[Value]:
        return [*self._sources[x], *self._choosers[x]]
