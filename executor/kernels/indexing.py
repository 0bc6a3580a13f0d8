"""NumPy's kernels of reads and updates by subscript."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from executor.kernels.tables import Kernel, KernelTable
from pir.dialects.tensor.subscripts import Key, key_of
from pir.errors import ShapeError
from pir.ir import Operation
from pir.ir.types import Array

KERNELS = KernelTable()


def _key_maker(op: Operation) -> Callable[[tuple[Any, ...]], Key]:
    at = op.attributes["at"]
    if "?" not in at:
        key = key_of(at, ())
        return lambda indices: key
    if not at.strip("?, "):
        return lambda indices: indices
    return lambda indices: key_of(at, indices)


@KERNELS.binder("tensor.index")
def _index(op: Operation) -> Kernel:
    key = _key_maker(op)
    if op.attributes["at"] == "?" and op.result.ndim == 0:
        return operator.getitem
    if op.result.ndim == 0:
        return lambda x, *indices: x[key(indices)][()]
    # A view would keep the whole tensor from being updated in place.
    return lambda x, *indices: x[key(indices)].copy()


def _updater(op: Operation, write: Callable[[Array, Key, Array], None]) -> Kernel:
    make_key = _key_maker(op)
    is_static = all(value.tensor.is_static for value in op.operands)
    is_checked = is_static and ":" not in op.attributes["at"]

    def update(x: Array, new: Array, *indices: Any) -> Array:
        key = make_key(indices)
        x = np.asarray(x)
        if not is_checked and (shape := x[key].shape) != new.shape:
            raise ShapeError(
                f"expected new elements of shape {list(shape)}, found {list(new.shape)}"
            )
        write(x, key, new)
        return x

    def update_one(x: Array, new: Array, i: Any) -> Array:
        write(x, i, new)
        return x

    return update_one if is_checked and op.attributes["at"] == "?" else update


def _add(x: Array, key: Key, new: Array) -> None:
    x[key] += new


@KERNELS.binder("tensor.index_set")
def _index_set(op: Operation) -> Kernel:
    return _updater(op, np.ndarray.__setitem__)


@KERNELS.binder("tensor.index_add")
def _index_add(op: Operation) -> Kernel:
    may_repeat = any(index.ndim for index in op.operands[2:])
    return _updater(op, np.add.at if may_repeat else _add)
