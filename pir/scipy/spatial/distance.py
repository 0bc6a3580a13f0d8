"""Tables of distances. SciPy's own Python serves for the distance of one pair."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pir.errors import NeedsPythonError, ShapeError
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import not_complex, of_rank, require, same_size
from pir.numpy._signatures import parameters_of, refuse_options

__all__ = ["cdist", "pdist", "squareform"]


def _minkowski(u: Any, v: Any, p: Any = 2) -> Any:
    return linalg.vector_norm(u - v, axis=-1, ord=p)


def _cosine(u: Any, v: Any) -> Any:
    lengths = linalg.vector_norm(u, axis=-1) * linalg.vector_norm(v, axis=-1)
    return 1 - xp.vecdot(u, v) / lengths


_METRICS: dict[str, Callable[..., Any]] = {
    "euclidean": lambda u, v: linalg.vector_norm(u - v, axis=-1),
    "sqeuclidean": lambda u, v: xp.sum((u - v) ** 2, axis=-1),
    "cityblock": lambda u, v: xp.sum(abs(u - v), axis=-1),
    "chebyshev": lambda u, v: xp.max(abs(u - v), axis=-1),
    "minkowski": _minkowski,
    "cosine": _cosine,
    "correlation": lambda u, v: _cosine(*(x - x.mean(-1, keepdims=True) for x in (u, v))),
}


def _points(x: Any) -> Any:
    return xp.astype(of_rank(not_complex(x, "the points"), 2), float)


def _pairs(n: Any) -> Any:
    return (np if isinstance(n, int) else xp).triu_indices(n, 1)


def _measure(who: str, metric: Any, u: Any, v: Any, options: dict[str, Any]) -> Any:
    who = f"scipy.spatial.distance.{who}"
    if (measure := _METRICS.get(metric)) is None:
        raise NeedsPythonError(f"{who} can be traced only with a `metric` in {list(_METRICS)}")
    refuse_options(who, {key: x for key, x in options.items() if key not in parameters_of(measure)})
    return measure(u, v, **options)


def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **kwargs: Any) -> Any:
    a, b = _points(XA), _points(XB)
    n = same_size(a.shape[1], b.shape[1], "the points of `XA` and `XB`")
    return _measure("cdist", metric, a[:, None, :n], b, kwargs)


def pdist(X: Any, metric: Any = "euclidean", **kwargs: Any) -> Any:
    x = _points(X)
    first, second = _pairs(x.shape[0])
    return _measure("pdist", metric, x[first], x[second], kwargs)


def squareform(X: Any, checks: bool = True) -> Any:
    x = of_rank(X, 1, 2)
    if x.ndim == 2:
        n = same_size(x.shape[0], x.shape[1], "the sides of a matrix of distances")
        if checks:
            holds = xp.all(x == x.T) & xp.all(x.diagonal() == 0)
            x = require(holds, x, "expected a symmetric matrix with zeros on its diagonal")
        return x[_pairs(n)]
    n = math.isqrt(2 * len(x)) + 1
    if n * (n - 1) != 2 * len(x):
        raise ShapeError(f"expected a distance for each pair of some points, found {len(x)}")
    upper = xp.zeros((n, n), x.dtype).at[_pairs(n)].set(x)
    return upper + upper.T
