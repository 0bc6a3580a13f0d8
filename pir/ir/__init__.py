"""The intermediate representation: SSA values and ops in structured regions.

Read `core.py` first, for the graph and for what an op's definition says. `builder.py` makes
programs, `rewriter.py` copies them with changes, and `verifier.py` lists their invariants.
"""

from pir.ir.builder import Builder
from pir.ir.core import Block, Function, OpBuilder, Operation, Value, types_of
from pir.ir.program import Program
from pir.ir.rewriter import Rewriter
from pir.ir.verifier import verify

__all__ = [
    "Block",
    "Builder",
    "Function",
    "OpBuilder",
    "Operation",
    "Program",
    "Rewriter",
    "Value",
    "types_of",
    "verify",
]
