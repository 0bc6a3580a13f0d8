"""Builds a solver for `A x = b` that only applies `A`: by GMRES, or by LU where that is cheaper.

Which is cheaper shows only in the attempt. GMRES gets about as much work as it would take to form
and factor the matrix, and the matrix is formed if that was not enough.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pir.autodiff.krylov import gmres, largest
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import matrix_transpose
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, arange, broadcast_to, dim, full_like, narrow
from pir.ir import Value
from pir.ir.dtypes import FLOAT64

VectorFunction: TypeAlias = Callable[[Value], Value]

_LARGEST_MATRIX = 10_240
_PROBES = 3
_HASH_PRIME = 65521
_REFINEMENTS = 4


def epsilon(x: Value) -> float:
    return float(np.finfo(x.dtype).eps)


def sensitivity(respond: VectorFunction, sizes: Value) -> Value:
    """Estimate `abs(A) @ sizes` from a few products, with pseudo-random signs and weights.

    That is the size of the terms in each equation, to which its rounding error is proportional.
    """
    builder = sizes.builder
    positions = arange(builder, dim(sizes, 0)) % _HASH_PRIME

    def probe(k: Value, total: Value) -> Sequence[Value]:
        seed = (positions * 40503 + k * 9973 + 12345) % _HASH_PRIME
        draw = astype(seed * seed % _HASH_PRIME - _HASH_PRIME // 2, sizes.dtype) / _HASH_PRIME
        response = abs(respond(sizes * where(draw < 0, draw - 0.5, draw + 0.5)))
        return [total + where(apply("isfinite", response), narrow(response, sizes.tensor), 0)]

    return repeat(builder, _PROBES, [full_like(sizes, 0)], probe)[0]


def _by_factors(operator: VectorFunction, b: Value) -> Sequence[Value]:
    """The solution, and whether there is one: the matrix may be singular."""
    builder, n = b.builder, dim(b, 0)

    def column(i: Value, columns: Value) -> Sequence[Value]:
        image = operator(astype(arange(builder, n) == i, b.dtype))
        return [apply("index_set", columns, astype(image, FLOAT64), key=i)]

    (columns,) = repeat(builder, n, [broadcast_to(builder.constant(0.0), [n, n])], column)
    # Rows of one size, so that pivoting does not favour an equation for its units.
    sizes = apply("max", abs(columns), axis=0)
    matrix = matrix_transpose(columns / where(sizes > 0, sizes, 1))
    is_regular = apply("isfinite", builder.op("tensor.slogdet", matrix)[1])

    def solution() -> Sequence[Value]:
        x = apply("solve", matrix, (astype(b, FLOAT64) / sizes)[:, None])[:, 0]
        return [narrow(astype(x, b.dtype), b.tensor)]

    return *builder.branch(is_regular, solution, lambda: [full_like(b, 0)]), is_regular


def solve(operator: VectorFunction, b: Value, factors: Value) -> Sequence[Value]:
    """The best solution found, its residual as a fraction of `b`, and whether it took factors.

    With `factors`, as after a like system that needed them, GMRES is not tried first.
    """
    builder, n = b.builder, dim(b, 0)
    if isinstance(n, int) and (n <= 1 or n > _LARGEST_MATRIX):
        return *gmres(operator, b), factors
    may_factor = builder.value(n <= _LARGEST_MATRIX)

    def attempt(factors: Value, is_last: Value, *_: Value) -> Sequence[Value]:
        def directly() -> Sequence[Value]:
            x, is_solved = _by_factors(operator, b)
            return ~is_solved, is_solved, ~is_solved, x, builder.constant(0, b.dtype)

        def iteratively() -> Sequence[Value]:
            x, missed = gmres(operator, b, is_patient=is_last)
            again = ~is_last & ~(missed <= epsilon(b) ** 0.75)
            return again, again, is_last, x, missed

        return builder.branch(factors, directly, iteratively)

    start = [factors, ~may_factor, full_like(b, 0), builder.constant(0, b.dtype)]
    factors, _, x, missed = builder.loop(True, start, attempt)
    return x, missed, factors


def solve_every_row(operator: VectorFunction, b: Value) -> tuple[Value, Value]:
    """Like `solve`, and then again for the equations that larger ones have drowned out."""
    builder, eps = b.builder, epsilon(b)
    if isinstance(n := dim(b, 0), int) and n <= 1:
        return gmres(operator, b)

    def refine(rounds: Value, x: Value, rest: Value, factors: Value, _: Value) -> Sequence[Value]:
        change, _, factors = solve(operator, rest, factors)
        x = x + change
        residual, terms = b - narrow(operator(x), b.tensor), sensitivity(operator, abs(x))
        rest = where(abs(residual) <= eps**0.5 * (terms + abs(b)), 0, residual)
        # A matrix that is singular but for rounding gives terms that dwarf the whole of `b`.
        is_resolved = apply("any", abs(b) > eps * terms)
        error = where(is_resolved, largest(rest) / largest(b), np.inf)
        again = (error > 0) & (rounds < _REFINEMENTS) & (error < np.inf)
        return again, rounds + 1, x, rest, factors, error

    is_needed = apply("any", b != 0) & apply("all", apply("isfinite", b))
    unknown = where(apply("isfinite", largest(b)), builder.constant(0, b.dtype), np.nan)
    start = [1, full_like(b, 0) + unknown, b, False, builder.constant(0, b.dtype)]
    _, x, _, _, error = builder.loop(is_needed, start, refine)
    return x, error


def solve_dense(operator: VectorFunction, b: Value) -> tuple[Value, Value]:
    """By factors alone. The error is infinite if the matrix is singular, and else zero."""
    x, is_solved = b.builder.branch(
        apply("any", b != 0), lambda: _by_factors(operator, b), lambda: [b, True]
    )
    return x, where(is_solved, 0.0, np.inf)


def solve_diagonal(operator: VectorFunction, b: Value) -> tuple[Value, Value]:
    """For equations that have one unknown each. The error shows if they do not."""
    x = where(b == 0, 0, b / narrow(operator(full_like(b, 1)), b.tensor))
    missed = where(apply("isfinite", b) & (b != 0), narrow(operator(x), b.tensor) / b - 1, 0)
    return x, largest(missed)
