"""How each reduction and scan starts and combines, and the accumulator of a fused reduction."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from executor.native.llvm.memory import variable
from executor.native.llvm.registers import (
    Reg,
    constant,
    extended,
    fold_lanes,
    shuffle,
)
from executor.native.ops.arithmetic import maximum, minimum
from executor.native.values import half
from pir.ir.dtypes import FLOAT16, FLOAT64, DType, is_float, limits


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

_MAX_NARROW_TERMS = 64
"""A sum of at most this many terms to a lane loses too little to be worth widening."""


def reduced_shape(shape: Sequence[Reg], axis: Sequence[int], keepdims: bool) -> list[Reg]:
    kept = (a for a in range(len(shape)) if keepdims or a not in axis)
    return [constant(1) if a in axis else shape[a] for a in kept]


class Accumulator:
    def __init__(self, reducer: Reducer, dtype: DType, lanes: int, terms: int | None) -> None:
        is_long = terms is None or terms > _MAX_NARROW_TERMS
        is_wide = reducer.widens and is_float(dtype) and is_long
        self._reducer, self._result = reducer, dtype
        self._dtype = FLOAT64 if is_wide else half.in_registers(dtype)
        self._total = variable(constant(reducer.identity(self._dtype), self._dtype, lanes))

    def add(self, x: Reg, lanes: int) -> None:
        identity = self._reducer.identity(self._dtype)
        x = extended(x.to(self._dtype), lanes, self._total.lanes, identity)
        self._total.set(self._reducer.combine(x, self._total.get()))

    def result(self, width: int, reduces_rows: bool, reduces_columns: bool) -> Reg:
        """Combine the lanes, which form rows of `width`, in the directions that are reduced."""
        x, combine = self._total.get(), self._reducer.combine
        if reduces_rows and reduces_columns:
            x = fold_lanes(x, combine)
        elif reduces_rows:
            x = reduce(combine, [shuffle(x, range(i, i + width)) for i in range(0, x.lanes, width)])
        elif reduces_columns:
            x = reduce(combine, [shuffle(x, range(i, x.lanes, width)) for i in range(width)])
        return half.rounded(x) if self._result == FLOAT16 else x.to(self._result)
