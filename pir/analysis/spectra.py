"""How a program uses the results of an `eig`, `eigh` or `svd`, as far as a derivative goes."""

import math
from collections.abc import Container, Iterator

import numpy as np

from pir.dialects.tensor.complex import IMAG, REAL
from pir.dialects.tensor.constants import constant_of
from pir.errors import Error
from pir.ir import Operation, Value
from pir.ir.backend import backend
from pir.ir.dtypes import real_dtype
from pir.ir.traits import Family
from pir.ir.types import Array


def _active_users(x: Value, active: Container[Value]) -> list[Operation]:
    """Those that pass a derivative on, by a result or as a yield or an output does."""
    return [op for op in x.users if not op.results or any(y in active for y in op.results)]


def positions_read(x: Value, axis: int, active: Container[Value]) -> Array | None:
    """A mask of the positions along an axis that reach anything but an index map; None for all."""
    if not x.tensor.is_static:
        return None
    n = x.shape[axis]
    steps = np.arange(n, dtype=real_dtype(x.dtype))
    positions = np.broadcast_to(steps.reshape(n, *[1] * (-1 - axis)), x.shape)
    mask = np.zeros(n, bool)
    for read in _reads(x, positions, active):
        if read is positions:
            return None
        mask[read.astype(int)] = True
    return mask


def _reads(x: Value, positions: Array, active: Container[Value]) -> Iterator[Array]:
    for op in _active_users(x, active):
        moved = _moved(op, positions)
        yield from [positions] if moved is None else _reads(op.result, moved, active)


def _moved(op: Operation, positions: Array) -> Array | None:
    """What an index map makes of this first operand, if its others are constants."""
    if op.definition in (REAL, IMAG):
        return positions
    others = [array for array in map(constant_of, op.operands[1:]) if array is not None]
    if op.definition.family is not Family.INDEX_MAP or len(others) < len(op.operands) - 1:
        return None
    try:
        return np.asarray(backend().evaluate(op, [positions, *others]))
    except Error:
        return None


def is_used_symmetrically(values: Value, active: Container[Value]) -> bool:
    """Whether the order along the last axis cannot matter: all are treated alike, and then summed.

    A product counts as a sum.
    """
    alike, maps, pending = {values}, [], [values]
    while pending:
        for op in _active_users(pending.pop(), active):
            if op.name in ("tensor.sum", "tensor.prod"):
                if op.operands[0].ndim - 1 not in op.attributes["axis"]:
                    return False
            elif op.definition.family is not Family.ELEMENTWISE and op.definition not in (
                REAL,
                IMAG,
            ):
                return False
            elif op.result not in alike:
                alike.add(op.result)
                maps.append(op)
                pending.append(op.result)
    return all(x in alike or math.prod(x.shape[-1:]) == 1 for op in maps for x in op.operands)
