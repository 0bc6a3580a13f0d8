"""`newton` and `fixed_point`. Elements of an array are solved for side by side."""

from collections import namedtuple
from collections.abc import Callable
from typing import Any, NamedTuple

import scipy.optimize

from pir.autodiff.implicit import as_root
from pir.capture.numerics import own_source
from pir.capture.unwinding import fail_if
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, broadcast_to, dims, full_like, narrow, ravel, reshape
from pir.errors import TypeMismatchError
from pir.ir import Value
from pir.ir.dtypes import BOOL, INT64
from pir.location import caller
from pir.numpy import _functions as xp
from pir.numpy._arguments import double
from pir.scipy._solving.flow import EPSILON, loop, real, select
from pir.scipy._solving.functions import Traced, bound, or_source_of, solver
from pir.scipy._solving.reports import number, require, root_results, warn_if
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, lift, value_of, wrap

_ArrayResult = namedtuple("_ArrayResult", ["root", "converged", "zero_der"])


def _traced(function: Any, args: Any, start: Tracer) -> Traced:
    of = bound(function, args)

    def checked(x: Tracer) -> Tracer:
        if (y := lift(of(x))).dtype.kind == "c" != x.dtype.kind:
            raise TypeMismatchError("expected a complex `x0` for a complex function", caller())
        return xp.astype(y, x.dtype)

    return Traced(checked, Abstract(start.type))


def _as_root(x: Value, residual: Callable[[Value], Value], jacobian: str | None) -> Tracer:
    sizes = dims(x)
    flat = lambda v: ravel(broadcast_to(residual(reshape(v, sizes)), sizes))  # noqa: E731
    return wrap(reshape(as_root(ravel(x), flat, jacobian), sizes))


class _Iterate(NamedTuple):
    x: Value
    previous: Value
    previous_f: Value
    """The secant's other point."""
    has_converged: Value
    is_flat: Value
    iterations: Any = 0
    calls: Any = 0

    def goes_on(self) -> Value:
        return apply("any", ~(self.has_converged | self.is_flat))


def _halleys_step(step: Value, slope: Value, bend: Value, is_guarded: bool) -> Value:
    share = step * bend / slope / 2
    return where((abs(share) < 1) | (not is_guarded), step / (1 - share), step)


def _search(
    f: Traced, slopes: list[Traced], x0: Value, x1: Value | None, *limits: Value
) -> _Iterate:
    """By Newton's or Halley's method if there are derivatives, and else by secants."""
    tol, rtol, most = limits
    no = full_like(x0, False, BOOL)
    first = _Iterate(x0, x0, x0, no, no)
    if x1 is not None:
        first = _Iterate(x1, x0, f(x0) + full_like(x0, 0), no, no, calls=1)

    def step(s: _Iterate) -> _Iterate:
        y = narrow(broadcast_to(f(s.x), dims(s.x)), s.x.tensor)
        here, other = (s.x, y), (s.previous, s.previous_f)
        if not slopes and not x0.ndim:  # SciPy keeps the worse of its first two points
            here, other = select(
                (s.iterations == 0) & (abs(y) < abs(other[1])), (other, here), (here, other)
            )
        (x, y), is_exact = here, (y == 0) & bool(slopes)
        slope = slopes[0](x) if slopes else where(y == other[1], 0, (y - other[1]) / (x - other[0]))
        change = y / slope
        if slopes[1:]:
            change = _halleys_step(change, slope, slopes[1](x), is_guarded=not x0.ndim)
        is_flat = ~is_exact & (slope == 0)
        has_converged = is_exact | where(
            is_flat, s.has_converged, abs(change) <= tol + rtol * abs(x)
        )
        after = narrow(where(is_exact | is_flat, x, x - change), s.x.tensor)
        has_stepped = ~apply("all", is_exact)
        calls = s.calls + 1 + len(slopes) * astype(has_stepped, INT64)
        return _Iterate(after, x, y, has_converged, is_flat, s.iterations + has_stepped, calls)

    return loop(first, lambda s: s.goes_on() & (s.iterations < most), step)


def _second_point(x0: Tracer) -> Any:
    nudge = EPSILON**0.33 if x0.ndim else 1e-4
    return x0 * (1 + nudge) + xp.where(x0.real >= 0, nudge, -nudge)


@solver
@or_source_of(scipy.optimize.newton)
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: Any = 1.48e-8,
    maxiter: Any = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: Any = 0.0,
    full_output: bool = False,
    disp: bool = True,
) -> Any:
    require(tol > 0, "newton: expected `tol` to be above 0")
    require(maxiter >= 1, "newton: expected `maxiter` to be above 0")
    if x1 is not None:
        require(lift(x1) != x0, "x1 and x0 must be different")
    f, start = _broadcasting(func, args, x0)
    slopes = [_traced(g, args, start) for g in (fprime, fprime and fprime2) if g]
    second = None if slopes else _second_point(start) if x1 is None else start * 0 + x1
    limits = real(tol), real(rtol), value_of(maxiter)
    last = _search(f, slopes, start.value, None if second is None else second.value, *limits)
    x, converged, is_flat = map(wrap, (last.x, last.has_converged, last.is_flat))
    counts = number(last.iterations), number(last.calls)

    is_flat, failure = is_flat & ~converged, "Failed to converge in `maxiter` iterations."
    flatness = "Derivative was zero." if slopes else "The secant was level."
    if is_array := not (start.type.is_static and start.size == 1):
        fail_if(xp.all(~converged & ~is_flat), RuntimeError, f"All elements: {failure}")
        message = "some failed to converge, or their derivatives were zero"
        warn_if(xp.any(~converged), RuntimeWarning, message)
    elif disp:
        fail_if(is_flat, RuntimeError, flatness)
        fail_if(~converged, RuntimeError, failure)
    else:
        warn_if(is_flat, RuntimeWarning, flatness)
    root = _as_root(x.value, f.quietly, "diagonal")
    if not full_output:
        return root
    if is_array:
        return _ArrayResult(root, converged, is_flat)
    method = ("secant", "newton", "halley")[len(slopes)]
    return root, root_results(root, *counts, xp.all(converged), method)


def _broadcasting(function: Any, args: Any, x0: Any) -> tuple[Traced, Tracer]:
    """The function, and its start in the shape of its result."""
    start = double(x0)
    f = _traced(function, args, start)
    if len(f.type.shape) > start.ndim or (f.type.is_static and f.type.size > start.type.size > 0):
        start = start + wrap(full_like(f.quietly(start.value), 0))
        f = _traced(function, args, start)
    return f, start


@solver
@or_source_of(scipy.optimize.fixed_point)
def fixed_point(
    func: Any, x0: Any, args: Any = (), xtol: Any = 1e-8, maxiter: Any = 500, method: str = "del2"
) -> Any:
    """SciPy's own Python finds the point."""
    f, start = _broadcasting(func, args, x0)
    search = own_source(scipy.optimize.fixed_point)
    x = search(lambda x: wrap(f(value_of(x))), start, (), xtol, maxiter, method)
    return _as_root(value_of(x), lambda x: f.quietly(x) - x, None)
