"""The solvers for one unknown in a bracket, and `root_scalar`, which chooses a solver."""

from collections.abc import Callable
from typing import Any

from pir.autodiff.implicit import as_scalar_root
from pir.capture.unwinding import fail_if
from pir.dialects.tensor.layout import stack
from pir.dialects.tensor.shapes import apply
from pir.numpy._signatures import refuse_options
from pir.scipy._solving import brackets
from pir.scipy._solving.brackets import Limits, Point
from pir.scipy._solving.flow import EPSILON, constant, real, real_scalar, tabulate
from pir.scipy._solving.functions import NUMBER, Traced, as_arguments, bound, real_shaped, solver
from pir.scipy._solving.reports import number, require, root_results
from pir.scipy.optimize.iterations import newton
from pir.tracing.tracer import Tracer, value_of, wrap

_LEAST_RTOL = 4 * EPSILON


def _bracketing(method: str, search: brackets.Search) -> Callable[..., Any]:
    @solver
    def version(
        f: Any,
        a: Any,
        b: Any,
        args: Any = (),
        xtol: Any = 2e-12,
        rtol: Any = _LEAST_RTOL,
        maxiter: Any = 100,
        full_output: bool = False,
        disp: bool = True,
    ) -> Any:
        require(xtol > 0, f"{method}: expected `xtol` to be above 0")
        require(rtol >= _LEAST_RTOL, f"{method}: expected `rtol` to be at least {_LEAST_RTOL:g}")
        of = bound(f, as_arguments(args))
        g = Traced(lambda x: real_shaped(of(x), (), f"the function of {method}"), NUMBER)

        ends = stack([real_scalar(a), real_scalar(b)])
        values = tabulate(2, (), lambda i: g(ends[i]))
        left, right = (Point(ends[i], values[i]) for i in (0, 1))
        found = search(g, left, right, Limits(real(xtol), real(rtol), value_of(maxiter)))
        is_nan = wrap(apply("any", apply("isnan", values)) | apply("isnan", found.best.f))
        has_zero, converged = wrap(brackets.straddle(left, right)), wrap(found.has_converged)
        x, calls, iterations = map(number, (found.best.x, found.calls + 2, found.iterations))

        fail_if(is_nan, ValueError, "The function value is NaN; solver cannot continue.")
        fail_if(~has_zero, ValueError, "f(a) and f(b) must have different signs")
        if disp:
            fail_if(~converged, RuntimeError, "Failed to converge in `maxiter` iterations.")
        root = number(as_scalar_root(x.value, g.quietly))
        if full_output:
            return root, root_results(root, iterations, calls, converged, method)
        return root

    return version


_SEARCHES = {"bisect": brackets.bisection, "brenth": brackets.hyperbolic_brent}
_SEARCHES |= dict.fromkeys(("brentq", "ridder", "toms748"), brackets.brent)
_BRACKETING = {method: _bracketing(method, search) for method, search in _SEARCHES.items()}
bisect, brenth, brentq, ridder, toms748 = _BRACKETING.values()

_DERIVATIVES = {"secant": 0, "newton": 1, "halley": 2}
"""How many derivatives each of the other methods needs."""


def _with_derivatives(f: Any, args: Any, fprime: Any, fprime2: Any) -> list[Any]:
    """The function and those of its derivatives that were given, by themselves or in its result."""
    of = bound(f, args)
    in_result = [bool(x) and not callable(x) for x in (fprime, fprime2)]
    if any(in_result):
        return [lambda x, i=i: of(x)[i] for i in range(2 + in_result[1])]
    given = [fprime, fprime2] if fprime else []
    return [of, *(bound(x, args) for x in given if x)]


def _forward_difference(f: Callable[[Any], Any]) -> Callable[[Any], Any]:
    traced = Traced(lambda x: real_shaped(f(x), (), "the function of root_scalar"), NUMBER)

    def slope(x: Tracer) -> Tracer:
        step = EPSILON**0.5 * apply("copysign", apply("maximum", abs(x.value), 1), x.value)
        points = x.value + step * constant([0.0, 1.0])
        values = tabulate(2, (), lambda i: traced.quietly(points[i]))
        return wrap((values[1] - values[0]) / (points[1] - points[0]))

    return slope


@solver
def root_scalar(
    f: Any,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
    options: Any = None,
) -> Any:
    given = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter}
    settings = {name: x for name, x in given.items() if x is not None} | (options or {})
    refuse_options("scipy.optimize.root_scalar", [x for x in settings if x not in given])
    settings |= {"full_output": True, "disp": False}
    of, *slopes = _with_derivatives(f, as_arguments(args), fprime, fprime2)
    if not method:
        require(bracket is not None or x0 is not None, "root_scalar: expected `bracket` or `x0`")
        order = len(slopes) or int(x1 is None)
        method = "brentq" if bracket is not None else list(_DERIVATIVES)[order]
    method = method.lower()

    if method in _BRACKETING:
        require(bracket is not None, f"root_scalar: expected a `bracket` for {method}")
        return _BRACKETING[method](of, bracket[0], bracket[1], **settings)[1]
    known = [*_BRACKETING, *_DERIVATIVES]
    require(method in known, f"root_scalar: expected a `method` among {known}, found {method!r}")
    require(x0 is not None, f"root_scalar: expected `x0` for {method}")
    if method == "newton" and not slopes:
        slopes = [_forward_difference(of)]
    order = _DERIVATIVES[method]
    require(len(slopes) >= order, f"root_scalar: expected `fprime` and `fprime2` for {method}")
    settings |= dict(zip(("fprime", "fprime2"), slopes[:order], strict=False))
    if "xtol" in settings:
        settings["tol"] = settings.pop("xtol")
    return newton(of, x0, x1=x1, **settings)[1]
