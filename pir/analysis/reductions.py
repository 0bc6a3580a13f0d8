"""The states of a loop that only collect a sum, a maximum or a minimum of what its trips compute.

    total += x[i]           best = min(best, x[i])           if x[i] > top: top = x[i]

The trips may then be split into groups in any way, and the groups' results combined.
"""

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from pir.analysis.counters import as_order
from pir.dialects.cf.control import IF
from pir.dialects.tensor.arithmetic import SUBTRACT
from pir.dialects.tensor.elementwise import WHERE
from pir.ir import Block, Operation, Value

Reduction: TypeAlias = Literal["sum", "max", "min"]

_COMBINERS: dict[str, Reduction] = {
    "tensor.add": "sum",
    "tensor.subtract": "sum",
    "tensor.maximum": "max",
    "tensor.minimum": "min",
}


def reduction_of(state: Value) -> Reduction | None:
    """What an argument of a loop's body collects, if no trip uses it for anything else."""
    chain = _Chain(state)
    is_closed = chain.follow(state.block) and chain.among(state.block.yielded) == [1 + state.index]
    return chain.kinds.pop() if is_closed and len(chain.kinds) == 1 else None


class _Chain:
    def __init__(self, state: Value) -> None:
        self.partials = {state}
        """The values that are the state, taken once and combined with terms of this trip."""
        self.kinds: set[Reduction] = set()

    def among(self, values: Sequence[Value]) -> list[int]:
        return [i for i, x in enumerate(values) if x in self.partials]

    def follow(self, block: Block) -> bool:
        """Add the partial results of a block. Returns false if one has any other use."""
        return all(map(self._follow, block.body))

    def _follow(self, op: Operation) -> bool:
        used = self.among(op.operands)
        if op.is_loop:
            (body,), slots = op.regions, [i - 1 for i in used]
            self.partials.update(x for i in slots for x in (body.arguments[i], op.results[i]))
            return 0 not in used and self.follow(body) and self.among(body.yielded) == used
        if op.definition is IF:
            is_clean = not used and all(map(self.follow, op.regions))
            return is_clean and all(map(self._choose, op.results))
        if not used:
            return True
        if op.definition is WHERE:
            return 0 not in used and self._choose(op.result)
        if len(used) > 1 or (op.definition is SUBTRACT and used != [0]):
            return False
        if op.name in _COMBINERS:
            self.kinds.add(_COMBINERS[op.name])
            self.partials.add(op.result)
            return True
        return len(op.results) == 1 and self._only_selects(op)

    def _choose(self, result: Value) -> bool:
        _, *choices = _alternatives(result)
        taken = self.among(choices)
        if len(taken) == 1:
            if (kind := _extremum(result, self.partials)) is None:
                return False
            self.kinds.add(kind)
        if taken:
            self.partials.add(result)
        return True

    def _only_selects(self, comparison: Operation) -> bool:
        """Whether a comparison with a partial result decides nothing but the next one."""
        user, *others = comparison.result.users or [comparison]
        is_choice = user.definition in (IF, WHERE) and not any(x.body for x in user.regions)
        if others or not is_choice or len(user.results) != 1:
            return False
        is_condition = user.operands[0] is comparison.result
        return is_condition and _extremum(user.result, self.partials) is not None


def _alternatives(result: Value) -> Sequence[Value]:
    """The condition and the two choices of a `where` or a branch."""
    op = result.op
    assert op is not None
    return [*op.operands, *(region.yielded[result.index] for region in op.regions)]


def _extremum(result: Value, partials: Collection[Value]) -> Reduction | None:
    """The kind of `term if term < partial else partial`, and the like. It ignores a NaN term."""
    condition, term, partial = _alternatives(result)
    order = as_order(condition)
    if order is None or partial not in partials or {order.low, order.high} != {term, partial}:
        return None
    return "min" if order.low is term else "max"
