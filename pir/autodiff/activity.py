"""Which values a derivative passes through, in either mode.

A value is active if it depends on an input, and an output depends on it. Both are reachability
in one graph, whose cycles through loop state give the fixed point: a value that starts as a
constant can become active on any trip.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pir.dialects.cf.control import IF, WHILE
from pir.dialects.cf.lists import has_cotangent
from pir.ir import Block, Operation, Value
from pir.ir.definition import no_gradient


def active_values(block: Block, inputs: Iterable[Value], outputs: Iterable[Value]) -> set[Value]:
    onward: defaultdict[object, list[object]] = defaultdict(list)
    back: defaultdict[object, list[object]] = defaultdict(list)
    for op in block.walk():
        for source, target in _flows(op):
            onward[source].append(target)
            back[target].append(source)
    both = _reached(inputs, onward) & _reached(outputs, back)
    return {node for node in both if isinstance(node, Value)}


def _flows(op: Operation) -> Iterator[tuple[object, object]]:
    if op.definition is WHILE:
        (body,) = op.regions
        for i, result in enumerate(op.results):
            for source in (op.operands[1 + i], body.yielded[1 + i]):
                yield from ((source, body.arguments[i]), (source, result))
    elif op.definition is IF:
        for region in op.regions:
            yield from zip(region.yielded, op.results, strict=True)
    elif op.definition.vjp is not no_gradient:
        yield from ((operand, op) for operand in op.operands)
        yield from ((op, result) for result in op.results)


def _reached(starts: Iterable[object], edges: Mapping[object, Sequence[object]]) -> set[object]:
    reached: set[object] = set()
    pending = list(starts)
    while pending:
        node = pending.pop()
        if node not in reached and (not isinstance(node, Value) or has_cotangent(node.type)):
            reached.add(node)
            pending.extend(edges.get(node, ()))
    return reached
