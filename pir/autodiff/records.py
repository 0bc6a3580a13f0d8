"""Gets the values of a forward region to its backward region, recording as little as it can.

Derivative rules use forward values as if they were in scope. Once a backward region is built,
each such value is either pushed by the forward region and popped here, or computed again from
values that are. A minimum cut by bytes, over the ops that are cheap to repeat, says which.
A top-level value costs nothing, so a read of an input is made again.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType

from pir.analysis.counters import step_of
from pir.analysis.extents import Extents
from pir.analysis.ranges import Ranges
from pir.autodiff.cut import cheapest_cut
from pir.dialects.cf.lists import LENGTH
from pir.dialects.cf.stacks import POP, PUSH
from pir.dialects.tensor.arithmetic import POW
from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.shapes import DIM
from pir.ir import Block, Operation, Rewriter, Value, types_of
from pir.ir.stacks import Stack
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC, INDEX, TensorType

_LIST_BYTES = 1 << 40
_TYPICAL_SIZE = 1000
_PARTS = 256
"""Costs are whole numbers of these parts of a byte."""


def _bytes(value: Value) -> int:
    if not isinstance(value.type, TensorType):
        return _LIST_BYTES
    total = value.dtype.itemsize
    for n in value.shape:
        total *= _TYPICAL_SIZE if n == DYNAMIC else n
    return max(total, 1)


def _is_worth_repeating(op: Operation, ranges: Ranges) -> bool:
    """In a counted loop, a record also costs what it keeps from vectors and threads."""
    if len(op.results) != 1 or op.definition.cheap:
        return len(op.results) == 1
    if op.definition.family is not Family.ELEMENTWISE or not op.definition.is_builtin:
        return False
    is_product = op.definition is POW and number_of(op.operands[1]) in (-1, 3, 4)
    if op.result.ndim or not (is_product or op.name in ("tensor.divide", "tensor.sqrt")):
        return op.result.type == INDEX  # a recorded index has no known range or stride
    loop = next(op.block.enclosing_loops(), None)
    return loop is not None and ranges.computable_count(loop) is not None


def remove_unused(block: Block) -> None:
    """Drop the cotangents that nothing reads, so that nothing is recorded for them."""
    kept = []
    for op in reversed(block.ops):
        if op is block.terminator or any(x.users for x in op.results) or op.effects:
            kept.append(op)
        else:
            for inner in op.walk():
                inner.set_operands(())
    block.ops = kept[::-1]


def substitute(block: Block, new: Mapping[Value, Value]) -> None:
    for op in block.walk():
        if any(value in new for value in op.operands):
            op.set_operands([new.get(value, value) for value in op.operands])


def read_sizes_early(forward: Block, backward: Block, extents: Extents) -> None:
    """Where only the size of a forward value is read, read it as soon as that value is made.

    Any later, and the read would keep the value from being updated in place. The size of a slice
    is computed from its bounds, which seldom need a record.
    """
    builder = forward.builder
    sizes: dict[tuple[int, object], Value] = {}
    moved: dict[Value, Value] = {}
    for op in backward.walk():
        if op.definition in (DIM, LENGTH) and op.operands[0].block is forward:
            key = id(op.operands[0]), op.attributes.get("axis")
            if key not in sizes:
                maker = op.operands[0].op
                position = 0 if maker is None else forward.ops.index(maker) + 1
                extent = extents.of_size(op.result) if op.definition is DIM else None
                with builder.splice(forward, position), builder.at(op.location):
                    sizes[key] = (
                        builder.create(op.definition, op.operands, op.attributes).result
                        if extent is None
                        else builder.value(extent.build())
                    )
            moved[op.result] = sizes[key]
    substitute(backward, moved)
    _remove_all(backward, {value.op for value in moved})


def _remove_all(block: Block, ops: set[Operation | None]) -> None:
    for region in [block, *(region for op in block.walk() for region in op.regions)]:
        region.ops = [op for op in region.ops if op not in ops]
    for op in filter(None, ops):
        op.set_operands(())


def connect(
    forward: Block,
    backward: Block,
    stack: Callable[[], Stack],
    ranges: Ranges,
    free: Collection[Value] = (),
    known: Mapping[Value, Callable[[], Value]] = MappingProxyType({}),
    always_push: bool = False,
) -> None:
    """Replace the uses of `forward`'s values in `backward` by a record on `stack()`.

    `known` has those that the backward region can get by other means, and `free` the values of
    enclosing regions that need no record either. Those that it reads anyway cost nothing more.
    """
    builder = forward.builder
    remove_unused(backward)
    read_sizes_early(forward, backward, Extents(ranges))
    captures = backward.captures()
    needed = [value for value in captures if value.block is forward]
    free = {*free, *(value for value in captures if value.block is not forward)}

    def sources(value: Value) -> Iterable[Value] | None:
        op, is_own = value.op, value.block is forward
        if value in known or (not is_own and step_of(value) is not None):
            return ()
        if op is None or not _is_worth_repeating(op, ranges):
            return None
        if not is_own and value.type != INDEX:
            return None
        return [x for x in op.operands if x.block is not builder.root and x not in free]

    def cost(value: Value) -> int:
        """A value of an enclosing region goes in that region's record, which many trips share."""
        return math.ceil(_PARTS * _bytes(value) / ranges.trips_between(value.block, forward))

    record = [value for value in cheapest_cut(needed, sources, cost) if value.block is forward]
    replay = Rewriter(builder)
    with builder.splice(backward, 0):
        if record or always_push:
            _, inlet, outlet = stack().origin.results
            with builder.inside(forward):
                builder.create(PUSH, [inlet, *record], {})
            pop = builder.create(POP, [outlet], {}, types=types_of(record))
            replay.values.update(zip(record, pop.results, strict=True))
        again = _ancestors(needed, forward, {*record, *known})
        replay.values.update((value, known[value]()) for value in known if value in again)
        for op in forward.body:
            if op.results and op.results[0] in again and op.results[0] not in replay.values:
                replay.visit(op)
    substitute(backward, replay.values)


def _ancestors(values: Sequence[Value], block: Block, given: set[Value]) -> set[Value]:
    """These values, and all in the block that they are computed from, back to the given ones."""
    found: set[Value] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if value.block is block and value not in found:
            found.add(value)
            if value not in given:
                assert value.op is not None
                pending.extend(value.op.operands)
    return found
