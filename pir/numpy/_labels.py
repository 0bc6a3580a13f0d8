"""Arithmetic between traced arrays and pandas objects, as in `np.sum((w * df.x - df.y) ** 2)`.

A result keeps its labels, so that a later operand that pandas would align is noticed, and a
reduction skips NaN. What is not followed here is refused.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from pir.errors import NeedsPythonError
from pir.location import caller
from pir.numpy import _functions as xp
from pir.numpy._views import ReadOnly, viewed
from pir.tracing.arrays import has_own_meaning, loses_meaning
from pir.tracing.tracer import Tracer, elements_of, lift


def refuse(what: str) -> NoReturn:
    raise NeedsPythonError(
        f"{what} cannot be traced for a pandas object; work on .to_numpy() of it", caller()
    )


def is_pandas(x: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(x) in (pandas.Series, pandas.DataFrame)


class Labelled(Tracer):
    """A traced Series or DataFrame. It has no `value`, so nothing can mistake it for an array."""

    __slots__ = ("_plain", "axes")

    def __init__(self, plain: Tracer, axes: Sequence[Any]) -> None:
        if plain.type.shape != tuple(map(len, axes)):
            refuse(f"broadcasting to {plain.type}")
        self._plain, self.axes = plain, axes
        self.cell, self.mapping, self.type = plain.cell, plain.mapping, plain.type
        self.weak, self.bound, self.is_negation = False, plain.bound, False

    @property
    def plain(self) -> Tracer:
        return self._plain

    @property
    def value(self) -> NoReturn:
        refuse("this use")

    def __getitem__(self, key: Any) -> NoReturn:
        refuse("a subscript")

    def __setitem__(self, key: Any, values: Any) -> NoReturn:
        refuse("a subscript")

    def __iter__(self) -> Any:
        return iter(lift(self.plain) if self.ndim == 1 else self.axes[1])

    def __getattr__(self, name: str) -> Any:
        if name in REDUCTIONS:
            return partial(reduce, name, self)
        if name.startswith("_"):
            raise AttributeError(name)
        match name:
            case "values":
                return self.to_numpy()
            case "index":
                return self.axes[0]
            case "abs":
                return partial(abs, self)
        refuse(f"`.{name}`")

    def to_numpy(self) -> Tracer:
        copy = lift(self.plain)
        return viewed(ReadOnly(copy, lift), copy.layout.with_unit_axes)


def axes_of(x: Any) -> Sequence[Any] | None:
    """The labels along each axis, or None for a plain array. Any other meaning is refused."""
    if isinstance(x, Labelled):
        return x.axes
    if is_pandas(x) and all(isinstance(d, np.dtype) for d in np.ravel([x.dtypes])):
        return list(x.axes)
    if has_own_meaning(x):
        raise loses_meaning(x)
    return None


def _aligned(given: Sequence[Any]) -> Any:
    if not all(given[0].equals(other) for other in given):
        refuse("aligning labels that differ")
    return given[0]


def axes_of_result(name: str, operands: Sequence[Any]) -> Sequence[Any]:
    """The labels of what an operator or a ufunc gives. There are none for a plain result."""
    labels = list(map(axes_of, operands))
    if name == "matmul":
        left, right = labels
        if left and right:
            _aligned([left[-1], right[0]])
        kept = [*(left or [])[:-1], *(right or [])[1:]]
        if kept and any(axes_of(x) is None and np.ndim(x) > 1 for x in operands):
            refuse("a product with a matrix that has no labels")
        return kept
    plain = [lift(elements_of(x)) for x in operands]
    if name in ("floor_divide", "remainder") and all(x.dtype.kind != "f" for x in plain):
        refuse("integer division")  # pandas makes a float of a division by zero
    found = [axes for axes in labels if axes]
    rank = max(map(len, found))
    return [_aligned([axes[-k] for axes in found if len(axes) >= k]) for k in range(rank, 0, -1)]


def _mean(x: Tracer, is_valid: Tracer) -> Any:
    return xp.sum(xp.where(is_valid, x, 0)) / xp.sum(is_valid)


def _variance(x: Tracer, is_valid: Tracer, ddof: int = 1) -> Any:
    squares = xp.sum(xp.where(is_valid, x - _mean(x, is_valid), 0) ** 2)
    return xp.where((freedom := xp.sum(is_valid) - ddof) > 0, squares / freedom, np.nan)


def _extreme(function: Callable[..., Any], worst: float, x: Tracer, is_valid: Tracer) -> Any:
    return xp.where(xp.any(is_valid), function(xp.where(is_valid, x, worst)), np.nan)


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "all": lambda x, is_valid: xp.all(x),
    "any": lambda x, is_valid: xp.any((x != 0) & is_valid),
    "max": partial(_extreme, xp.max, -np.inf),
    "mean": _mean,
    "min": partial(_extreme, xp.min, np.inf),
    "prod": lambda x, is_valid: xp.prod(xp.where(is_valid, x, 1)),
    "std": lambda *args, **ddof: xp.sqrt(_variance(*args, **ddof)),
    "sum": lambda x, is_valid: xp.sum(xp.where(is_valid, x, 0)),
    "var": _variance,
}


def reduce(name: str, x: Labelled, axis: Any = 0, *others: Any, **options: Any) -> Any:
    """The method `name`, over all elements. As in pandas, a NaN counts as missing."""
    is_whole = axis is None or (x.ndim == 1 and axis == 0)
    if not is_whole or others or set(options) - ({"ddof"} if name in ("std", "var") else set()):
        refuse(f"this use of `{name}`")
    if x.dtype.kind != "f" and name not in ("std", "var"):
        return getattr(xp, name)(x.plain)
    result = REDUCTIONS[name](x.plain, ~xp.isnan(x.plain), **options)
    return xp.astype(result, x.dtype) if x.dtype.kind == result.dtype.kind else result
