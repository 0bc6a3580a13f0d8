"""The pass that most small passes are: it replaces some ops, and copies the rest."""

from collections.abc import Callable, Collection, Sequence

from pir.ir import Builder, Operation, Program, Rewriter, Value

Replacement = Callable[[Rewriter, Operation], Sequence[Value]]
"""Builds what stands in place of an op, and returns the new values for its results."""


def replace_ops(program: Program, ops: Collection[Operation], replacement: Replacement) -> Program:
    """A program with none of these ops is returned as it is."""
    return _Replacer(ops, replacement).run(program) if ops else program


def applied_to(op: Operation, *operands: Value) -> Value:
    """The result of an op like this one, from the same line, on other operands."""
    builder = operands[0].builder
    with builder.at(op.location):
        return builder.create(op.definition, operands, op.attributes).result


class _Replacer(Rewriter):
    def __init__(self, ops: Collection[Operation], replacement: Replacement) -> None:
        super().__init__(Builder())
        self.ops, self.replacement = ops, replacement

    def rewrite(self, op: Operation) -> Sequence[Value]:
        return self.replacement(self, op) if op in self.ops else super().rewrite(op)
