"""Folds, merges equal ops and drops unused ones, all in one copy of the program.

    a = x * 1.0
    b = sin(a)
    c = sin(x)
    output(b + c)        becomes        b = sin(x); output(b + b)

Copying is most of a pass's time, so the pipeline runs this in place of `fold`, `cse` and `dce`.
"""

from collections.abc import Sequence
from weakref import WeakSet

from pir.ir import Block, Builder, Program, Value
from pir.ir.traits import Effect
from pir.passes.folding import Folder
from pir.passes.subexpressions import Merger

SIMPLIFIED: WeakSet[Program] = WeakSet()
"""The programs in which another round would find nothing."""


def simplify(program: Program) -> Program:
    return program if program in SIMPLIFIED else Simplifier(Builder()).run(program)


class Simplifier(Merger, Folder):
    def run(self, program: Program) -> Program:
        made = super().run(program)
        _erase_unused(made.block)
        if not self.may_fold_more:
            SIMPLIFIED.add(made)
        return made

    def region(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        self.may_fold_more = True  # what a region yields is known only once its op is copied
        return super().region(block, arguments)


def _erase_unused(block: Block) -> None:
    """The block is new, and so may still be changed."""
    kept = []
    for op in reversed(block.ops):
        definition = op.definition
        is_plain = definition.effect is Effect.NONE and not (definition.flow or definition.port)
        if is_plain and op.results and not op.regions and not any(x.users for x in op.results):
            op.set_operands(())
            continue
        kept.append(op)
        for region in op.regions:
            _erase_unused(region)
    block.ops[:] = reversed(kept)
