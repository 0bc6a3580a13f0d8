"""Finds where a user's function switches from one formula to another.

If a function jumps, and the place of the jump moves, then so does its integral. No derivative of
the formulas shows that, so the integrators add it. A *switch* is an op whose result is constant in
pieces. It has a *side*, which tells the pieces apart, and a smooth *level*, which keeps its value
along the border between two of them. Switches in the function's own loops are not seen.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from pir.analysis.activity import active_values
from pir.autodiff.programs import add_inputs, add_outputs
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, broadcast_to, dim, ravel
from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.core import pick
from pir.ir.dtypes import FLOAT64
from pir.ir.program import parameters
from pir.ir.traits import BRANCH
from pir.passes import optimize
from pir.scipy._solving.flow import finite_or_zero, frozen, loop, select, smaller

_Reading: TypeAlias = Callable[..., tuple[Value, Value]]
"""From a switch's result and operands to its side and level."""
_HALVINGS = 64


def _of_remainder(_: Value, a: Value, b: Value) -> tuple[Value, Value]:
    return a // b, a / b


def _of_search(place: Value, knots: Value, x: Value) -> tuple[Value, Value]:
    """The border that is nearest is a knot on one side or the other."""
    above = knots[smaller(place, dim(knots, 0) - 1)]
    below = knots[where(place > 0, place - 1, 0)]
    return place, x - where(abs(above - x) < abs(x - below), above, below)


_READINGS: Mapping[str, _Reading] = {
    f"tensor.{name}": reading
    for names, reading in (
        ("less less_equal greater greater_equal", lambda side, a, b: (side, a - b)),
        ("sign signbit floor ceil trunc round astype", lambda side, x: (side, x)),
        ("copysign", lambda _, size, x: (apply("signbit", x), x)),
        ("remainder floor_divide", _of_remainder),
        ("searchsorted", _of_search),
    )
    for name in names.split()
}


def _candidates(block: Block) -> Iterator[Operation]:
    for op in block.body:
        if op.definition.flow is BRANCH:
            yield from (x for region in op.regions for x in _candidates(region))
        elif op.name in _READINGS and op.result.tensor.is_static:
            is_conversion = op.name == "tensor.astype" and op.result.dtype.kind in "fc"
            if op.operands[-1].dtype.kind == "f" and not is_conversion:
                yield op


class _Reader(Rewriter):
    """Copies a program, and collects what its switches read. One that does not run reads zero."""

    def __init__(self, switches: Sequence[Operation]) -> None:
        super().__init__(Builder())
        ends = [0, *accumulate(op.result.tensor.size for op in switches)]
        self._places = dict(zip(switches, pairwise(ends), strict=True))
        self.readings: Sequence[Value] = [broadcast_to(self.builder.constant(0.0), ends[-1:])] * 2

    def branch(self, op: Operation) -> Sequence[Any]:
        if self._places.keys().isdisjoint(op.walk()):
            return super().branch(op)
        before = self.readings

        def side(region: Block) -> list[Value]:
            self.readings = before
            return [*self.region(region, []), *self.readings]

        made = self.rebuild(op, self.map(op.operands), side)
        self.readings = made[-2:]
        return made[:-2]

    def copy(self, op: Operation) -> Sequence[Value]:
        made = super().copy(op)
        if op in self._places:
            key, read = slice(*self._places[op]), _READINGS[op.name](*made, *self.map(op.operands))
            flat = (ravel(broadcast_to(astype(x, FLOAT64), op.result.shape)) for x in read)
            pairs = zip(self.readings, flat, strict=True)
            self.readings = [apply("index_set", old, x, key=key) for old, x in pairs]
        return made


def read_switches(program: Program, along: Sequence[int], moving: Sequence[int]) -> Program | None:
    """A program for the sides and the levels of the switches, or None if there are none.

    Only those count that depend both on an input at `along` and on one at `moving`.
    """
    switches, inputs = list(_candidates(program.block)), parameters(program)
    for positions in (along, moving):
        operands = [x for op in switches for x in op.operands]
        varied = active_values(program.block.ops, pick(inputs, positions), operands)
        switches = [op for op in switches if not varied.isdisjoint(op.operands)]
    if not switches:
        return None
    reader = _Reader(switches)
    reader.inline(program, add_inputs(reader.builder, types_of(inputs)))
    return optimize(add_outputs(reader.builder, reader.readings))


class Crossing(NamedTuple):
    before: Value
    after: Value
    """Neighbouring numbers, on the two sides."""
    switch: Value


class Switches(NamedTuple):
    """Functions of the arguments of the user's function."""

    sides: Callable[..., Value]
    levels: Callable[..., Value]
    rates: Callable[..., Value]
    """It also takes the arguments' rates of change, and gives the levels'."""

    def differ(self, a: Sequence[Value], b: Sequence[Value]) -> Value:
        return apply("any", abs(self.sides(*a) - self.sides(*b)) > 0)

    def crossing(self, path: Callable[[Value], Sequence[Value]], a: Value, b: Value) -> Crossing:
        """Bisect along a path of arguments. The first switch to change may change later ones."""
        first = self.sides(*path(a))

        def halve(state: Any) -> Any:
            (before, after, switch), middle, halvings = state
            changes = abs(self.sides(*path(middle)) - first) > 0
            left = before, middle, apply("argmax", changes)
            before, after, switch = select(apply("any", changes), left, (middle, after, switch))
            return Crossing(before, after, switch), (before + after) / 2, halvings + 1

        def goes_on(state: Any) -> Value:
            found, middle, halvings = state
            is_between = (middle != found.before) & (middle != found.after)
            return apply("logical_or", halvings == 0, is_between & (halvings < _HALVINGS))

        found: Crossing = loop((Crossing(a, b, first.builder.constant(0)), b, 0), goes_on, halve)[0]
        return Crossing(frozen(found.before), frozen(found.after), found.switch)

    def delay(
        self, switch: Value, path: Callable[[Value | None], Sequence[Value]], *velocity: Value
    ) -> Value:
        """How much further along a path the border lies: zero, with the right two derivatives.

        `path(None)` is the point of the crossing, which the path leaves with this velocity.
        """
        here = path(None)
        level = self.levels(*here)[switch]
        pace = frozen(finite_or_zero(1 / self.rates(*here, *velocity)[switch]))
        first = (frozen(level) - level) * pace
        second = (frozen(level) - self.levels(*path(first))[switch]) * pace
        return first + second - frozen(second)
