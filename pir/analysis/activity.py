"""Which values a derivative passes through, in either mode.

A value is active if it depends on an input, and an output depends on it. Both are reachability
in one graph, whose cycles through loop state give the fixed point: a value that starts as a
constant can become active on any trip.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import is_
from typing import TypeAlias

from pir.dialects.cf.control import IF, WHILE
from pir.dialects.cf.lists import LENGTH, has_cotangent
from pir.dialects.cf.rules import CHECKPOINT, ROOT
from pir.dialects.tensor.indexing import INDEX, INDEX_SET
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Operation, Value
from pir.ir.definition import no_gradient
from pir.ir.traits import Family

_Node: TypeAlias = Value | Operation
_Edges: TypeAlias = Iterator[tuple[_Node, _Node]]


def active_values(
    ops: Iterable[Operation], inputs: Iterable[Value], outputs: Iterable[Value]
) -> set[Value]:
    return _between(ops, inputs, outputs, _derivative_flows)


def dependent_values(
    ops: Iterable[Operation], inputs: Iterable[Value], outputs: Iterable[Value]
) -> set[Value]:
    """The values by which the inputs' elements reach the outputs, with a derivative or not."""
    return _between(ops, inputs, outputs, _influences)


def offsets(
    ops: Sequence[Operation], inputs: Sequence[Value], outputs: Sequence[Value]
) -> list[Value]:
    """The floats that a linear function mixes in, other than as factors. They should be zeros."""
    through = dependent_values(ops, inputs, outputs)
    mixed = list(outputs)
    for op in (op for outer in ops for op in outer.walk()):
        if not (through.isdisjoint(op.results) or _is_product(op)):
            mixed += [*op.operands, *(x for region in op.regions for x in region.yielded)]
    return [x for x in mixed if x not in through and has_cotangent(x.type)]


def _is_product(op: Operation) -> bool:
    is_scaling = op.name in ("tensor.multiply", "tensor.divide", "tensor.scale")
    return is_scaling or op.definition.family is Family.CONTRACTION


def active_state(loop: Operation, active: set[Value]) -> list[int]:
    pairs = enumerate(zip(loop.results, loop.regions[0].arguments, strict=True))
    return [i for i, pair in pairs if not active.isdisjoint(pair)]


def _between(
    ops: Iterable[Operation],
    inputs: Iterable[Value],
    outputs: Iterable[Value],
    edges: Callable[[Operation], _Edges],
) -> set[Value]:
    onward: defaultdict[_Node, list[_Node]] = defaultdict(list)
    back: defaultdict[_Node, list[_Node]] = defaultdict(list)
    for outer in ops:
        for op in outer.walk():
            for source, target in edges(op):
                onward[source].append(target)
                back[target].append(source)
    both = _reached(inputs, onward) & _reached(outputs, back)
    return {node for node in both if isinstance(node, Value)}


def _flows(op: Operation) -> _Edges:
    if op.definition is WHILE:
        (body,) = op.regions
        for i, result in enumerate(op.results):
            for source in (op.operands[1 + i], body.yielded[1 + i]):
                yield from ((source, body.arguments[i]), (source, result))
    elif op.definition in (IF, CHECKPOINT):
        for region in op.regions:
            yield from zip(region.yielded, op.results, strict=True)
    else:
        operands = () if op.definition is ROOT else op.operands
        captured = op.regions[0].captures() if op.regions else ()
        yield from ((source, op) for source in (*operands, *captured))
        yield from ((op, result) for result in op.results)


def _derivative_flows(op: Operation) -> _Edges:
    if op.definition.vjp is not no_gradient:
        for edge in _flows(op):
            if all(isinstance(node, Operation) or has_cotangent(node.type) for node in edge):
                yield edge


def _influences(op: Operation) -> _Edges:
    if write := _read_back(op):
        yield from ((source, op.result) for source in write.operands[1:])
    elif op.definition not in (DIM, SIZE, LENGTH):
        yield from _flows(op)
    if op.definition in (WHILE, IF):
        yield from ((op.operands[0], result) for result in op.results)
    if op.definition is WHILE:
        yield from ((op.regions[0].yielded[0], result) for result in op.results)


def _read_back(op: Operation) -> Operation | None:
    """The write whose very places an op reads, which hides what was there before."""
    write = op.operands[0].made_by(INDEX_SET) if op.definition is INDEX else None
    if write is None or write.attributes != op.attributes:
        return None
    return write if all(map(is_, write.operands[2:], op.operands[1:])) else None


def _reached(starts: Iterable[_Node], edges: Mapping[_Node, Sequence[_Node]]) -> set[_Node]:
    reached: set[_Node] = set()
    pending = list(starts)
    while pending:
        node = pending.pop()
        if node not in reached:
            reached.add(node)
            pending.extend(edges.get(node, ()))
    return reached
