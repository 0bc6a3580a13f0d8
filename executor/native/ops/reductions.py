"""How each reduction and scan starts and combines, and the accumulator of a fused reduction."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from executor.native.llvm.memory import variable
from executor.native.llvm.registers import Reg, constant, fold_lanes, joined, shuffle, splat
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.values import half
from pir.ir.dtypes import FLOAT16, FLOAT64, DType, limits


class Reducer(NamedTuple):
    combine: Callable[[Reg, Reg], Reg]
    identity: Callable[[DType], Any]
    needs_elements: bool = False
    widens: bool = False
    """Whether floats are combined as float64. NumPy's pairwise sums are no more accurate."""


REDUCERS = {
    "tensor.sum": Reducer(operator.add, lambda dtype: 0, widens=True),
    "tensor.prod": Reducer(operator.mul, lambda dtype: 1),
    "tensor.max": Reducer(maximum, lambda dtype: limits(dtype)[0], needs_elements=True),
    "tensor.min": Reducer(minimum, lambda dtype: limits(dtype)[1], needs_elements=True),
    "tensor.all": Reducer(operator.and_, lambda dtype: True),
    "tensor.any": Reducer(operator.or_, lambda dtype: False),
}
SCANS = {
    "tensor.cumulative_sum": Reducer(operator.add, lambda dtype: -0.0),
    "tensor.cumulative_prod": Reducer(operator.mul, lambda dtype: 1),
}

_SHORT = 64
"""A sum of at most this many terms to a lane loses too little to be worth widening."""


class Accumulator:
    def __init__(self, reducer: Reducer, dtype: DType, lanes: int, terms: int | None) -> None:
        is_wide = reducer.widens and dtype.kind == "f" and (terms is None or terms > _SHORT)
        self._reducer, self._result = reducer, dtype
        self._dtype = FLOAT64 if is_wide else half.in_registers(dtype)
        self._cell = variable(self._identity(lanes))

    def _identity(self, lanes: int) -> Reg:
        return constant(self._reducer.identity(self._dtype), self._dtype, lanes)

    def add(self, x: Reg, lanes: int) -> None:
        x = splat(x.to(self._dtype), lanes)
        if lanes < self._cell.lanes:
            x = joined(x, self._identity(self._cell.lanes - lanes))
        self._cell.set(self._reducer.combine(x, self._cell.get()))

    def result(self, width: int, folds_rows: bool, folds_columns: bool) -> Reg:
        """The lanes are rows of `width`, and either direction may be one that is reduced."""
        x, combine = self._cell.get(), self._reducer.combine
        if folds_rows and folds_columns:
            x = fold_lanes(x, combine)
        elif folds_rows:
            x = reduce(combine, [shuffle(x, range(i, i + width)) for i in range(0, x.lanes, width)])
        elif folds_columns:
            x = reduce(combine, [shuffle(x, range(i, x.lanes, width)) for i in range(width)])
        return half.rounded(x) if self._result == FLOAT16 else x.to(self._result)
