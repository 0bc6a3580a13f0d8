"""Tells the forward part of a program from the backward part, by what each op depends on."""

from pir.dialects.cf.lists import LIST
from pir.dialects.cf.stacks import CREATE_STACK, HAS_ELEMENTS, POP, PUSH
from pir.ir import Operation, Program


def backward_ops(program: Program) -> set[Operation]:
    """The top-level ops that pop or output a gradient, those that depend on them, and those that
    only they use."""
    ops = program.block.ops
    gradients = {
        op
        for op in ops
        if (port := op.definition.port) and not port.is_input
        if op.attributes[port.key].startswith("grad_")
    }
    makers = {op: {x.op for x in (*op.operands, *op.captures())} for op in ops}
    backward: set[Operation] = set()
    for op in ops:
        reads = any(inner.definition in (POP, HAS_ELEMENTS) for inner in op.walk())
        is_marked = op.location.is_backward and op.definition not in (CREATE_STACK, LIST)
        if reads or is_marked or op in gradients or not makers[op].isdisjoint(backward):
            backward.add(op)
    serves_forward: set[Operation | None] = set()
    serves_backward: set[Operation | None] = set()
    for op in reversed(ops):
        stays = op.definition.port or any(inner.definition is PUSH for inner in op.walk())
        if op in serves_backward and op not in serves_forward and not stays:
            backward.add(op)
        (serves_backward if op in backward else serves_forward).update(makers[op])
    return backward
