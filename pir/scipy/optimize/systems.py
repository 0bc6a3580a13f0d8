"""`fsolve` and `root`."""

from collections.abc import Callable
from typing import Any

import scipy.optimize

from pir.autodiff import iterations
from pir.autodiff.implicit import as_root
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import matrix_transpose
from pir.dialects.tensor.shapes import arange, ravel
from pir.errors import NeedsPythonError
from pir.ir import Value
from pir.numpy import _functions as xp
from pir.numpy._signatures import refuse_options
from pir.scipy._solving.flow import EPSILON, builder, frozen, larger, real, tabulate
from pir.scipy._solving.functions import (
    Traced,
    array_of,
    as_arguments,
    bound,
    real_shaped,
    solver,
    static_shape,
)
from pir.scipy._solving.reports import message_for, number, require, result, warn_if
from pir.scipy.optimize import hybrid
from pir.tracing.tracer import lift, value_of, wrap

_XTOL = 1.49012e-8
_STALLED = "The iteration is not making good progress, as measured by the improvement from the last"
_MESSAGES = {
    hybrid.CONVERGED: "The solution converged.",
    hybrid.OUT_OF_CALLS: "The number of calls to function has reached maxfev.",
    hybrid.AT_ROUNDING: "xtol is too small, no further improvement in the solution is possible.",
    hybrid.STALLED_JACOBIANS: f"{_STALLED} five Jacobian evaluations.",
    hybrid.STALLED_STEPS: f"{_STALLED} ten iterations.",
}
_MATRIX_FREE = (
    *("anderson", "broyden1", "broyden2", "df-sane", "diagbroyden", "excitingmixing", "krylov"),
    "linearmixing",
)
"""The methods for large systems. The Newton-Krylov method of `pir.root` serves for them all."""


def _forward_differences(f: Traced, noise: Any) -> Callable[[Value, Value], Value]:
    def jacobian(x: Value, residual: Value) -> Value:
        (n,) = x.shape
        relative = larger(real(0.0 if noise is None else noise), EPSILON) ** 0.5
        steps = relative * where(x == 0, 1, abs(x))

        def column(i: Value) -> Value:
            return (f(where(arange(builder(), n) == i, x + steps, x)) - residual) / steps[i]

        return matrix_transpose(tabulate(n, (n,), column))

    return jacobian


def _hybrid(
    who: str,
    function: Callable[[Any], Any],
    x0: Any,
    slope: Callable[[Any], Any] | None,
    col_deriv: Any = False,
    xtol: Any = _XTOL,
    maxfev: Any = 0,
    band: Any = None,
    eps: Any = None,
    factor: Any = 100,
    diag: Any = None,
    **others: Any,
) -> dict[str, Any]:
    """The fields of the result. A `band` only saves SciPy calls, and changes no number."""
    refuse_options(f"scipy.optimize.{who}", others)
    (n,) = static_shape(start := lift(x0).ravel(), f"`x0` of {who}")
    require(start.dtype.kind != "c", f"{who}: expected a real `x0`, found {start.dtype}")
    f = Traced(lambda x: real_shaped(function(x), (n,), f"the function of {who}"), array_of(n))
    jacobian = _forward_differences(f, eps)
    if slope is not None:
        given = Traced(lambda x: real_shaped(slope(x), (n, n), "the Jacobian"), array_of(n))
        jacobian = lambda x, _: matrix_transpose(given(x)) if col_deriv else given(x)  # noqa: E731

    limit = where(value_of(maxfev) > 0, value_of(maxfev), (100 if slope else 200) * (n + 1))
    units = None if diag is None else real(diag)
    problem = hybrid.Problem(f, jacobian, 0 if slope else n, real(xtol), limit, real(factor), units)
    last = hybrid.solve(problem, real(start))
    x, status = as_root(last.x, f.quietly), number(last.status)
    q, r = hybrid.factors(frozen(last.jacobian))
    return {
        "x": wrap(x),
        "success": status == hybrid.CONVERGED,
        "status": status,
        "message": message_for(status, _MESSAGES),
        "fun": wrap(frozen(last.residual)),
        "nfev": number(last.calls),
        **({"njev": number(last.jacobians)} if slope else {}),
        "fjac": wrap(matrix_transpose(q)),
        "r": wrap(r)[xp.triu_indices(n)],
        "qtf": wrap(frozen(last.residual) @ q),
    }


def _matrix_free(
    function: Callable[[Any], Any],
    x0: Any,
    *,
    xtol: Any = _XTOL,
    maxiter: Any = 200,
    **others: Any,
) -> dict[str, Any]:
    refuse_options("scipy.optimize.root", others)
    shape = static_shape(start := lift(x0), "`x0` of root")
    n, subject = start.size, "the function of root"
    f = Traced(lambda x: real_shaped(function(x.reshape(shape)), (n,), subject), array_of(n))
    x, error = iterations.newton(f, f.slope(0), ravel(real(start)), real(xtol), value_of(maxiter))
    success = wrap(error <= real(xtol))
    return {
        "x": wrap(as_root(x, f.quietly)).reshape(shape),
        "success": success,
        "status": (status := 2 - success * 1),
        "message": message_for(status, {1: _MESSAGES[1], 2: "The iteration did not converge."}),
        "fun": wrap(frozen(f.quietly(x))),
    }


@solver
def fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: Any = _XTOL,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    f, slope = (g and bound(g, as_arguments(args)) for g in (func, fprime))
    found = _hybrid("fsolve", f, x0, slope, col_deriv, xtol, maxfev, band, epsfcn, factor, diag)
    x, status, message = (found.pop(name) for name in ("x", "status", "message"))
    success, found["fvec"] = found.pop("success"), found.pop("fun")
    if full_output:
        return x, found, status, message
    warn_if(~success, RuntimeWarning, message)
    return x


def _square(f: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(x: Any) -> Any:
        if (y := f(x)) is not None and lift(y).type.size > x.size:
            raise NeedsPythonError(
                "scipy.optimize.root cannot be traced with more equations than unknowns"
            )
        return y

    return checked


@solver
def root(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: str = "hybr",
    jac: Any = None,
    tol: Any = None,
    options: Any = None,
) -> Any:
    method, known = method.lower(), ["hybr", "lm", *_MATRIX_FREE]
    require(method in known, f"root: expected a `method` among {known}, found {method!r}")
    settings = ({} if tol is None else {"xtol": tol}) | (options or {})
    f = both = bound(fun, as_arguments(args))
    slope = bound(jac, as_arguments(args)) if callable(jac) else None
    if jac and not slope:
        f, slope = (lambda x: both(x)[0]), (lambda x: both(x)[1])
    if method in _MATRIX_FREE:
        fields = _matrix_free(f, x0, **settings)
    else:
        fields = _hybrid("root", _square(f) if method == "lm" else f, x0, slope, **settings)
    return result(scipy.optimize.OptimizeResult, **fields, method=method)
