"""The operators of sparse matrices.

SciPy applies each to empty examples first. That gives the result's class and shape, or its error.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from pir import numpy as xp
from pir.capture.variables import as_surrogate, load
from pir.capture.verdicts import example
from pir.numpy._untraced import on_constants
from pir.scipy.sparse.dense import DenseMatrix, like_example, plain
from pir.scipy.sparse.entries import Entries, joined
from pir.scipy.sparse.patterns import is_known, settled
from pir.scipy.sparse.storage import Stored
from pir.tracing.tracer import Tracer, lift, untraced

Operator = Callable[[Any, Any], Any]


def operand(x: Any) -> Any:
    """A sparse matrix, a `numpy.matrix`, or a traced array."""
    x = load(x)
    if type(x) is np.matrix:
        return DenseMatrix(lift(np.asarray(x)))
    return x if isinstance(x, Stored | DenseMatrix | Tracer) else lift(x)


def on_examples(function: Callable[..., Any], *operands: Any) -> Any:
    examples = list(map(example, operands))
    with untraced(), np.errstate(all="ignore"):
        return function(*examples)


def by_scipy(function: Operator, a: Any, b: Any, what: str) -> Any:
    return as_surrogate(on_constants(function, (a, b), {}, f"{what} cannot be traced"))


def _dense(x: Any) -> Any:
    return xp.reshape(x.entries.dense(), x.shape) if isinstance(x, Stored) else plain(x)


def distinct_entries(x: Stored) -> Entries:
    return x.entries.summed() if x.format == "coo" else x.entries


def add(function: Operator, a: Any, b: Any) -> Any:
    """A sum or a difference."""
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Tracer) and not x.ndim and is_known(value := settled(x)) and value == 0:
            return -other if function is operator.sub and x is a else other.copy()
    like = on_examples(function, a, b)
    if not (isinstance(a, Stored) and isinstance(b, Stored)):
        return like_example(like, function(_dense(a), _dense(b)))
    left, right = (x.entries.astype(np.result_type(a.dtype, b.dtype)) for x in (a, b))
    if left.rows is right.rows and left.columns is right.columns:
        return like_example(like, left.holding(function(left.values, right.values)).pruned())
    right = right if function is operator.add else right.holding(-right.values)
    return like_example(like, joined([left, right], left.shape).pruned())


def _at_entries(x: Tracer, entries: Entries) -> Tracer:
    """The elements of a dense array that broadcasts to a matrix, where that has entries."""
    if not x.ndim:
        return x
    x = xp.atleast_2d(x)
    return x[tuple(0 if n == 1 else p for n, p in zip(x.type.shape, entries[1:3], strict=True))]


def _stretched(entries: Entries, shape: tuple[int, int]) -> Entries:
    """Broadcast a single row or column."""
    if entries.shape[0] != shape[0]:
        entries = entries.of_rows(np.zeros(shape[0], int))
    return entries if entries.shape == shape else _stretched(entries.T, shape[::-1]).T


def scale(function: Operator, real: Operator, matrix: Stored, other: Any) -> Any:
    """An elementwise product or quotient, which SciPy computes by `real`."""
    like = on_examples(real, matrix, other)
    if not sparse.issparse(like):
        return like_example(like, function(_dense(matrix), _dense(other)))
    shape = (1, *like.shape)[-2:]
    entries = _stretched(matrix.entries, shape)
    if isinstance(other, Stored):
        return like_example(like, entries.multiply(_stretched(other.entries, shape)))
    values = function(entries.values, _at_entries(plain(other), entries))
    return matrix.like(like, entries.holding(values))


def matmul(a: Any, b: Any) -> Any:
    if isinstance(a, Stored) and isinstance(b, Stored):
        right = b.entries if len(b.shape) == 2 else b.entries.T
        return like_example(on_examples(operator.matmul, a, b), a.entries.matmul(right))
    matrix, x = (a, plain(b)) if isinstance(a, Stored) else (b, plain(a))
    if x.ndim not in (1, 2):
        on_examples(operator.matmul, a, b)
        return by_scipy(operator.matmul, a, b, "a product of a sparse matrix and a stack")
    if len(matrix.shape) == 1:
        made = matrix.entries.times(x.T if matrix is a else x)[..., 0]
    elif matrix is a:
        made = xp.ascontiguousarray(matrix.entries.times(x.T).T)
    else:
        made = matrix.entries.T.times(x)
    return DenseMatrix(made) if DenseMatrix in (type(a), type(b)) else made


def compare(function: Operator, real: Operator, matrix: Stored, other: Any) -> Any:
    """A comparison, `maximum` or `minimum`. It is traced with a number that leaves zeros zero."""
    is_number = isinstance(other, Tracer) and not other.ndim
    if not (is_number and is_known(value := settled(other)) and not function(0, value)):
        return by_scipy(
            real, matrix, other, f"`{function.__name__}` of a sparse matrix and this operand"
        )
    entries = distinct_entries(matrix)
    like = on_examples(real, matrix, value[()])
    return like_example(like, entries.holding(function(entries.values, other)).pruned())
