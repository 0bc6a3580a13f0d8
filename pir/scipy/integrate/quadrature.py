"""`quad`, and the integrals over several variables that nest it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.integrate

from pir.dialects.cf import lists
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.shapes import apply, ravel, reshape
from pir.numpy._signatures import refuse_options
from pir.scipy._solving.flow import EPSILON, frozen, real, select, with_derivative_of
from pir.scipy._solving.functions import NUMBER, Traced, as_arguments, bound, real_shaped, solver
from pir.scipy._solving.reports import message_for, number, require, warn_if
from pir.scipy.integrate import kronrod, panels, weights
from pir.tracing.tracer import lift, value_of

_TOLERANCE = 1.49e-8
_MESSAGES = {
    panels.CONVERGED: "",
    panels.OUT_OF_PANELS: "The maximum number of subdivisions has been achieved. Raise `limit`, "
    "or name the places where the integrand jumps or is singular in `points`.",
    panels.AT_ROUNDING: "Extremely bad integrand behavior occurs at some points of the integration "
    "interval.",
    panels.NOT_FINITE: "The integrand is not finite, or the integral is probably divergent.",
}


def _real_quad(
    problem: weights.Integral, epsabs: Any, epsrel: Any
) -> tuple[Any, Any, dict[str, Any]]:
    function, a, b, points, limit, known = problem
    f = Traced(lambda x: real_shaped(function(x), (), "the function of quad"), NUMBER)
    start, stop = (reshape(real(x), [1]) for x in (a, b))
    is_flipped = (frozen(stop) < frozen(start))[0]
    low, high = select(is_flipped, (stop, start), (start, stop))
    if points is None:  # a panel needs one side that is finite
        breaks = where((low == -np.inf) & (high == np.inf), 0, frozen(high))
    else:
        breaks = apply("sort", ravel(real(points)))
    ends = concat([low, breaks, high])
    tolerance = panels.Tolerance(real(epsabs), real(epsrel), value_of(limit))

    mesh = panels.integrate(f, ends, tolerance)
    integral = with_derivative_of(panels.differentiable(f, ends, tolerance), mesh.integral[0])
    status, sampled = number(mesh.status), number(lists.length(mesh.panels))
    value = number(where(is_flipped, -integral, integral) + reshape(real(known), []))
    error = number(frozen(mesh.error[0]))
    warn_if(status != 0, scipy.integrate.IntegrationWarning, message_for(status, _MESSAGES))
    return value, error, {"neval": sampled * len(kronrod.NODES), "last": sampled // 2 + 1}


@solver
def quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: Any = 0,
    epsabs: Any = _TOLERANCE,
    epsrel: Any = _TOLERANCE,
    limit: Any = 50,
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    maxp1: Any = 50,
    limlst: Any = 50,
    complex_func: bool = False,
) -> Any:
    """`maxp1` and `limlst` bound the tables of QUADPACK's rules for waves, and here are none."""
    require(limit >= 1, "quad: expected `limit` to be at least 1")
    is_reachable = (epsabs > 0) | (epsrel >= 50 * EPSILON)
    require(is_reachable, f"quad: expected `epsabs` above 0, or `epsrel` above {50 * EPSILON:.2g}")
    if points is not None:
        is_finite = (abs(a) != np.inf) & (abs(b) != np.inf)
        require(is_finite, "Infinity inputs cannot be used with break points.")
    f = bound(func, as_arguments(args))

    def of(part: Callable[[Any], Any]) -> tuple[Any, Any, dict[str, Any]]:
        problem = weights.Integral(part, a, b, points, limit)
        if weight is not None:
            problem = weights.weighted(problem, weight, wvar)
        return _real_quad(problem, epsabs, epsrel)

    if not complex_func:
        return of(f)[: 3 if full_output else 2]
    x, y = of(lambda t: lift(f(t)).real), of(lambda t: lift(f(t)).imag)
    found = x[0] + 1j * y[0], x[1] + 1j * y[1], {"real": x[2:], "imag": y[2:]}
    return found[: 3 if full_output else 2]


def _given(x: Any, *args: Any) -> Any:
    """A limit or a setting, which may be a function of the outer variables."""
    return bound(x, args)() if callable(x) else x


def _nested(func: Any, ranges: Sequence[Any], opts: Sequence[Any], args: tuple[Any, ...]) -> Any:
    """The innermost variable comes first. The error is that of the outermost integral."""

    def inner(*outer: Any) -> Any:
        return _nested(func, ranges[:-1], opts[:-1], outer)[0]

    (low, high), options = _given(ranges[-1], *args), _given(opts[-1], *args)
    known = "epsabs", "epsrel", "limit", "points", "weight", "wvar"
    refuse_options("scipy.integrate.nquad", [x for x in options if x not in known])
    return quad(inner if ranges[1:] else func, low, high, args, **options)


@solver
def nquad(func: Any, ranges: Any, args: Any = None, opts: Any = None) -> Any:
    each = opts if isinstance(opts, list | tuple) else [opts or {}] * len(ranges)
    return _nested(func, ranges, each, () if args is None else tuple(args))


@solver
def dblquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    args: Any = (),
    epsabs: Any = _TOLERANCE,
    epsrel: Any = _TOLERANCE,
) -> Any:
    ranges = [lambda x, *_: (_given(gfun, x), _given(hfun, x)), (a, b)]
    return nquad(func, ranges, args, {"epsabs": epsabs, "epsrel": epsrel})


@solver
def tplquad(
    func: Any,
    a: Any,
    b: Any,
    gfun: Any,
    hfun: Any,
    qfun: Any,
    rfun: Any,
    args: Any = (),
    epsabs: Any = _TOLERANCE,
    epsrel: Any = _TOLERANCE,
) -> Any:
    ranges = [
        lambda y, x, *_: (_given(qfun, x, y), _given(rfun, x, y)),
        lambda x, *_: (_given(gfun, x), _given(hfun, x)),
        (a, b),
    ]
    return nquad(func, ranges, args, {"epsabs": epsabs, "epsrel": epsrel})
