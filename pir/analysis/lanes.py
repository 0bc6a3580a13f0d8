"""Loops whose trips are independent, as `vmap` makes them. An engine may run those on threads.

Independence is found by inspecting the loop. An attribute could go stale in a transform.
"""

from typing import NamedTuple

from pir.dialects.tensor.arithmetic import ADD
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.indexing import INDEX_SET
from pir.ir import Operation, Value
from pir.ir.traits import Effect
from pir.ir.types import INDEX, HandleType


class Lanes(NamedTuple):
    """If the loop is entered, its first state counts 0, 1, 2, ... while it is below `stop`.

    Every other state is a tensor that no trip reads, and of which trip `i` sets only row `i`.
    """

    stop: Value
    writes: list[Operation]
    """The `tensor.index_set` of each state after the first."""


def lanes_of(loop: Operation) -> Lanes | None:
    (body,) = loop.regions
    if not body.arguments or body.arguments[0].type != INDEX or number_of(loop.operands[1]) != 0:
        return None
    (counter, *rows), (again, following, *written) = body.arguments, body.yielded
    step, test = following.made_by(ADD), again.op
    if step is None or step.operands[0] is not counter or number_of(step.operands[1]) != 1:
        return None
    if test is None or test.name != "tensor.less" or test.operands[0] is not following:
        return None
    stop = test.operands[1]
    if stop.block is body or stop.type != INDEX or _shares_effects(loop):
        return None
    writes = []
    for before, after in zip(rows, written, strict=True):
        write = after.made_by(INDEX_SET)
        if write is None or write.attributes["at"] != "?" or write.operands[2] is not counter:
            return None
        if list(before.users) != [write] or list(after.users) != [body.terminator]:
            return None
        if write.operands[0] is not before:
            return None
        writes.append(write)
    return Lanes(stop, writes)


def _shares_effects(loop: Operation) -> bool:
    """Assertions do not count: an engine reports the failure of the lowest lane."""
    has_stack = any(isinstance(x.type, HandleType) for x in loop.captures())
    return has_stack or Effect.OBSERVABLE in loop.effects
