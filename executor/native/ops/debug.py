"""The native forms of `cf.keep`, and of assertions and warnings, which seldom enter Python."""

from collections.abc import Sequence
from itertools import compress
from string import Formatter

from executor.native.llvm.code import module
from executor.native.llvm.flow import rarely, when
from executor.native.llvm.memory import NULL
from executor.native.llvm.registers import select
from executor.native.ops.tables import FormTable
from executor.native.python.callbacks import call_kernel
from executor.native.runtime.faults import Fault, require
from executor.native.runtime.heap import CONTEXT, MAX_DETAILS, WARNING
from executor.native.runtime.threads import LEADER
from executor.native.values.held import Held
from executor.native.values.tensors import Tensor
from pir.errors import Error, verbatim
from pir.ir import Operation
from pir.ir.dtypes import is_complex
from pir.ir.types import INDEX

FORMS = FormTable()


def _with_texts(message: str, texts: Sequence[str | None]) -> str:
    """Fill in the fields of a format string for which there is a text."""
    rest, parts = iter(texts), []
    for literal, name, spec, _ in Formatter().parse(message):
        field = "" if name is None else next(rest) or f"{{:{spec}}}"
        parts.append(verbatim(literal) + field)
    return "".join(parts)


@FORMS.eager("cf.assert")
def _assert(op: Operation, holds: Tensor, *shown: Tensor) -> list[Tensor]:
    error, message = op.attributes.get("error", ""), op.attributes["message"]
    if len(shown) <= MAX_DETAILS and all(x.type == INDEX for x in op.operands[1:]):
        require(holds.item, error, message, *(x.item for x in shown))
    elif module().target.is_standalone:  # C formats real numbers, and the rest show their types
        is_number = [not (x.ndim or is_complex(x.dtype)) for x in op.operands[1:]]
        pairs = zip(op.operands[1:], is_number, strict=True)
        message = _with_texts(message, [None if kept else str(x.type) for x, kept in pairs])
        require(holds.item, error, message, *(x.item for x in compress(shown, is_number)))
    else:  # only the kernel can format these values
        with when(rarely(~holds.item)):
            call_kernel(op, [holds, *shown])
    return []


@FORMS.eager("tensor.warn")
def _warn(op: Operation, is_due: Tensor) -> list[Tensor]:
    with when(rarely(is_due.item)):
        if module().target.is_standalone:
            faults, leader = module().faults, LEADER(CONTEXT).get()
            faults.append(Fault(Error, verbatim(op.attributes["message"]), op))
            WARNING(select(leader == NULL, CONTEXT, leader)).atomically("xchg", len(faults))
        else:
            call_kernel(op, [is_due])
    return []


@FORMS.eager("cf.keep")
def _keep(op: Operation, *operands: Held) -> list[Tensor]:
    """It fuses nothing, so every element of its operands has been computed."""
    return []
