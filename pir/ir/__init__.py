"""The intermediate representation: SSA values and ops in structured regions."""

from pir.ir.builder import Builder
from pir.ir.core import Block, Operation, Program, Value, types_of
from pir.ir.rewriter import Rewriter
from pir.ir.verifier import verify

__all__ = ["Block", "Builder", "Operation", "Program", "Rewriter", "Value", "types_of", "verify"]
