"""Computes an assignment through a mask on the whole array, and then selects.

    x[m] = 1 / y[m]        becomes        x = where(m, 1 / y, x)

That is one fused loop, in place of a search for the true elements, a gather and a scatter.
"""

from collections.abc import Sequence
from typing import Any

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import INDEX, INDEX_SET, have_one_key
from pir.dialects.tensor.shapes import BROADCAST_TO, DIM, RESHAPE
from pir.ir import Operation, Program, Rewriter, Value
from pir.ir.traits import Family
from pir.passes.dead_code import remove_dead_code
from pir.passes.replacing import applied_to, replace_ops

_MAX_OPS = 16
"""The ops run on every element, however few the mask selects."""


def select_by_masks(program: Program) -> Program:
    writes = (op for op in program.walk() if op.definition is INDEX_SET)
    masks = {op: m for op in writes if (m := _mask(op)) is not None and _is_pointwise(op)}

    def selected(rewriter: Rewriter, write: Operation) -> Sequence[Value]:
        def whole(x: Value) -> Any:
            if not x.ndim or (op := x.op) is None:
                return rewriter.values[x]
            if op.definition is INDEX:
                return rewriter.values[op.operands[0]]
            if op.definition is BROADCAST_TO:
                return whole(op.operands[0])
            return applied_to(op, *map(whole, op.operands))

        mask, old = rewriter.map([masks[write], write.operands[0]])
        return [where(mask, whole(write.operands[1]), old)]

    return remove_dead_code(replace_ops(program, masks, selected)) if masks else program


def _mask(write: Operation) -> Value | None:
    """The mask whose true elements the write's indices list, by `nonzero` and `unravel_index`."""
    x, _, *indices = write.operands
    if not x.tensor.is_static or write.attributes["at"] != ", ".join("?" * x.ndim) or not indices:
        return None
    flat: Value | None = indices[0]
    for index, size in zip(indices[1:], x.shape[1:], strict=True):
        flat = _dividend(flat, "tensor.floor_divide", size)
        if flat is None or _dividend(index, "tensor.remainder", size) is not flat:
            return None
    if flat is None or flat.op is None or flat.op.name != "tensor.nonzero":
        return None
    mask = flat.op.operands[0]
    mask = ravel.operands[0] if (ravel := mask.made_by(RESHAPE)) and x.ndim > 1 else mask
    return mask if mask.shape == x.shape and mask.dtype.kind == "b" else None


def _dividend(x: Value | None, name: str, divisor: int) -> Value | None:
    op = None if x is None else x.op
    is_division = op is not None and op.name == name and number_of(op.operands[1]) == divisor
    return op.operands[0] if op and is_division else None


def _is_pointwise(write: Operation) -> bool:
    """Whether the new elements come from scalars, and from arrays read through the same mask."""
    pending, count = [write.operands[1]], 0
    while pending and count <= _MAX_OPS:
        x, count = pending.pop(), count + 1
        if not x.ndim:
            continue
        if (op := x.op) is None or op.block is not write.block:
            return False
        if op.definition is BROADCAST_TO:
            size = op.operands[-1].made_by(DIM)
            if size is None or not _is_masked_read(size.operands[0].op, write):
                return False
            pending.append(op.operands[0])
        elif op.definition.family is Family.ELEMENTWISE and _cannot_fail(op):
            pending += op.operands
        elif not _is_masked_read(op, write):
            return False
    return not pending


def _cannot_fail(op: Operation) -> bool:
    """Its operands have one length, so only an integer power could."""
    return op.definition.is_builtin and (op.name != "tensor.pow" or op.result.dtype.kind == "f")


def _is_masked_read(op: Operation | None, write: Operation) -> bool:
    if op is None or op.definition is not INDEX:
        return False
    return op.operands[0].shape == write.result.shape and have_one_key(op, write)
