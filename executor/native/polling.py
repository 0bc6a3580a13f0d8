"""Where loops look for Ctrl-C. A short loop over scalars pays its fuel before it starts."""

from executor.native.ops.forms import FORMS
from executor.native.runtime.faults import consume_fuel, poll
from pir.analysis.ranges import Ranges
from pir.dialects.tensor.indexing import INDEX
from pir.ir import Operation
from pir.ir.traits import Family
from pir.ir.types import TensorType

_MAX_UNPOLLED_TRIPS = 1 << 16
"""Of a loop and those inside it, together."""
_FUEL_OF_A_TRIP = 2


class Polling:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._trips: dict[Operation, float] = {}

    def before(self, loop: Operation, lanes: int = 1) -> None:
        outer = next(loop.block.enclosing_loops(), None)
        if self._is_short(loop) and not (outer and self._is_short(outer)):
            consume_fuel(int(self._most_trips(loop)) * _FUEL_OF_A_TRIP * lanes)

    def after_trip(self, loop: Operation, lanes: int = 1) -> None:
        if not self._is_short(loop):
            poll(lanes)

    def _is_short(self, loop: Operation) -> bool:
        return self._most_trips(loop) <= _MAX_UNPOLLED_TRIPS

    def _most_trips(self, loop: Operation) -> float:
        if loop not in self._trips:
            inner = (
                op for op in loop.regions[0].walk() if next(op.block.enclosing_loops()) is loop
            )
            each = 1 + sum(map(self._weight, inner))
            self._trips[loop] = max(self._ranges.most_trips(loop), 1) * each
        return self._trips[loop]

    def _weight(self, op: Operation) -> float:
        if op.is_loop:
            return self._most_trips(op)
        return 0 if op.regions or takes_constant_time(op) else float("inf")


def takes_constant_time(op: Operation) -> bool:
    """An update in place leaves the rest of its first operand alone, as a read does."""
    is_access = op.definition is INDEX or op.definition.family is Family.UPDATE
    touched = [*op.operands[is_access:], *op.results[op.definition.family is Family.UPDATE :]]
    is_scalar = all(isinstance(x.type, TensorType) and not x.ndim for x in touched)
    return op.name == "cf.yield" or (is_scalar and op.name in FORMS)
