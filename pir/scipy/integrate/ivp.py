"""`solve_ivp` and `odeint`: their arguments as a `Problem`, and a `Solution` as their results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.integrate
import scipy.optimize
import scipy.sparse

from pir.capture.functions import call
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat, matrix_transpose
from pir.dialects.tensor.matrices import eye
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import apply, broadcast_to
from pir.errors import NeedsPythonError
from pir.ir import Value
from pir.ir.dtypes import INT64
from pir.numpy import _functions as xp
from pir.numpy._signatures import refuse_options
from pir.scipy._solving.flow import EPSILON, builder, constant, larger, real, real_scalar, tabulate
from pir.scipy._solving.functions import (
    NUMBER,
    Traced,
    array_of,
    bound,
    may_vary,
    or_source_of,
    real_shaped,
    shaped,
    solver,
    static_shape,
)
from pir.scipy._solving.reports import message_for, number, require, result, warn_if
from pir.scipy.integrate import explicit, marching
from pir.scipy.integrate.events import Event
from pir.scipy.integrate.marching import Course, Method
from pir.scipy.integrate.radau import RADAU
from pir.scipy.integrate.solutions import Curve, Problem, solve
from pir.scipy.integrate.systems import Field, System
from pir.tracing import trees
from pir.tracing.tracer import Tracer, lift, value_of, wrap

_METHODS: dict[str, Sequence[Method]] = {
    "RK23": [explicit.RK23],
    "RK45": [explicit.RK45],
    "DOP853": [explicit.DOP853],
    "Radau": [RADAU],
    "BDF": [RADAU],
    "LSODA": [explicit.RK45_UNTIL_STIFF, RADAU],
}
_MESSAGES = {
    marching.FINISHED: "The solver successfully reached the end of the integration interval.",
    marching.INTERRUPTED: "A termination event occurred.",
    marching.STEP_TOO_SMALL: scipy.integrate.OdeSolver.TOO_SMALL_STEP,
}
_ODEINT_MESSAGES = {
    marching.FINISHED: "Integration successful.",
    marching.OUT_OF_STEPS: "Excess work done on this call.",
    marching.STEP_TOO_SMALL: _MESSAGES[marching.STEP_TOO_SMALL],
}
_STEPS_PER_LSODA_STEP = 20
"""LSODA's orders go up to 12, so a limit on its steps has to allow for more of these."""
_FEWEST_ODEINT_STEPS = 100
"""LSODA's steps are not these, so none may be so long as to pass over a pulse that it sees."""


class _States:
    """Converts between the user's states, which may be complex, and real vectors."""

    def __init__(self, who: str, y0: Any) -> None:
        first = lift(y0)
        require(first.ndim == 1, f"{who}: expected `y0` to have one axis, found {first.ndim}")
        (self.length,) = static_shape(first, f"`y0` of {who}")
        require(self.length > 0, f"{who}: expected `y0` to have an element")
        self.is_complex = first.dtype.kind == "c"
        self.size, self._who = self.length * (1 + self.is_complex), who
        self.first = self.packed(first)

    def packed(self, y: Any) -> Tracer:
        subject = f"the function of {self._who}"
        if not self.is_complex:
            return real_shaped(y, (self.length,), subject)
        y = shaped(y, (self.length,), subject)
        return wrap(concat([real(y.real), real(y.imag)]))

    def unpacked(self, y: Tracer) -> Any:
        return y[..., : self.length] + 1j * y[..., self.length :] if self.is_complex else y

    def traced(self, f: Callable[..., Any], finish: Callable[[Any], Tracer]) -> Traced:
        return Traced(lambda t, y: finish(f(t, self.unpacked(y))), NUMBER, array_of(self.size))

    def tolerance(self, name: str, given: Any) -> Value:
        x, n = real(given), self.length
        is_fit = x.shape in ((), (1,), (n,))
        require(is_fit, f"{self._who}: expected 1 or {n} numbers in `{name}`, found {x.type}")
        return concat([broadcast_to(x, [n])] * (1 + self.is_complex))

    def jacobian(self, jac: Callable[..., Any]) -> Field:
        def matrix(given: Any) -> Tracer:
            is_sparse = call(scipy.sparse.issparse, given)
            dense = call(call(getattr, given, "toarray")) if is_sparse else given
            x = shaped(dense, (self.length, self.length), "the Jacobian")
            x = xp.block([[x.real, -x.imag], [x.imag, x.real]]) if self.is_complex else x
            return real_shaped(x, (self.size, self.size), "the Jacobian")

        return self.traced(jac, matrix).quietly

    def system(self, f: Traced, jacobian: Field | None, rtol: Any, atol: Any) -> System:
        relative = larger(self.tolerance("rtol", rtol), 100 * EPSILON)
        jacobian = jacobian or _exact_jacobian(f)
        return System(
            self.size, f, jacobian, relative, self.tolerance("atol", atol), self.is_complex
        )


def _exact_jacobian(f: Traced) -> Field:
    def jacobian(t: Value, y: Value) -> Value:
        (n,), slope = y.shape, f.slope(1)
        unit = eye(builder(), n, n)
        return matrix_transpose(tabulate(n, (n,), lambda i: slope(t, y, unit[i])))

    return jacobian


def _event(states: _States, function: Any, args: Sequence[Any]) -> Event:
    limit = call(getattr, function, "terminal", None) or 0
    message = "solve_ivp: expected an event's `terminal` to be a bool or a positive integer"
    require(int(limit) == limit >= 0, f"{message}, found {limit!r}")
    level = states.traced(bound(function, args), lambda x: real_shaped(x, (), "an event"))
    return Event(level, real(call(getattr, function, "direction", 0)), int(limit))


class DenseOutput:
    """What `dense_output` gives: the solution as a function of time, like SciPy's `OdeSolution`."""

    def __init__(self, curve: Curve, states: _States, ts: Tracer) -> None:
        self._curve, self._states, self.ts = trees.map_leaves(wrap, curve), states, ts
        self.t_min, self.t_max = xp.minimum(ts[0], ts[-1]), xp.maximum(ts[0], ts[-1])

    def __call__(self, t: Any) -> Any:
        times = real(t)
        require(times.ndim <= 1, f"expected `t` to be a number or a vector, found {times.type}")
        curve = trees.map_leaves(value_of, self._curve)  # this may be another trace
        rows = self._states.unpacked(wrap(curve.at(times if times.ndim else times[None])))
        return rows.T if times.ndim else rows[0]


class _Report(dict[str, Any]):
    """What `odeint` tells with `full_output`. The rest of SciPy's is about LSODA's own steps."""

    def __missing__(self, key: str) -> Any:
        raise NeedsPythonError(f"scipy.integrate.odeint has no traced {key!r} in its `full_output`")


def _check_times(start: Any, end: Any, t_eval: Tracer) -> None:
    require(t_eval.ndim == 1, f"solve_ivp: expected `t_eval` to have one axis, found {t_eval.ndim}")
    is_within = (t_eval >= xp.minimum(start, end)) & (t_eval <= xp.maximum(start, end))
    require(is_within, "Values in `t_eval` are not within `t_span`.")
    is_sorted = (xp.diff(t_eval) * (end - start) > 0) | (end == start)
    require(is_sorted, "Values in `t_eval` are not properly sorted.")


@solver
@or_source_of(scipy.integrate.solve_ivp)
def solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    *,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    first_step: Any = None,
    max_step: Any = np.inf,
    min_step: Any = 0.0,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: Any = None,
    uband: Any = None,
    **others: Any,
) -> Any:
    """The pattern of the Jacobian only saves SciPy work, and changes no number."""
    name = next((x for x in _METHODS if method in (x, getattr(scipy.integrate, x))), "")
    require(bool(name), f"solve_ivp: expected a `method` among {list(_METHODS)}, found {method!r}")
    refuse_options("scipy.integrate.solve_ivp", others)
    methods, states = _METHODS[name], _States("solve_ivp", y0)
    start, end = (lift(t) for t in t_span)
    require(xp.isfinite(states.first), "All components of the initial state `y0` must be finite.")
    require(lift(atol) >= 0, "`atol` must be positive.")
    require(max_step > 0, "`max_step` must be positive.")
    if first_step is not None:
        require(first_step > 0, "`first_step` must be positive.")
        require(first_step <= abs(end - start), "`first_step` exceeds bounds.")
    if t_eval is not None:
        _check_times(start, end, lift(t_eval))

    args = () if args is None else tuple(args)
    of = bound(fun, args)
    f = states.traced((lambda t, y: of(t, y[:, None])) if vectorized else of, states.packed)
    jacobian = None
    if jac is not None and RADAU in methods and lband is None and uband is None:
        jacobian = states.jacobian(bound(jac, args) if callable(jac) else lambda t, y: jac)
    functions = [] if events is None else [events] if callable(events) else events
    watched = [_event(states, function, args) for function in functions]

    first = None if first_step is None else real_scalar(first_step)
    limits = first, real_scalar(max_step), real_scalar(min_step), constant(np.iinfo(np.int64).max)
    course = Course(real_scalar(start), real_scalar(end), *limits)
    system = states.system(f, jacobian, rtol, atol)
    varies = may_vary(states.first) or may_vary(start)
    problem = Problem(f, system, course, methods, states.first.value, varies)
    wanted = None if t_eval is None else real(t_eval)
    solution = solve(problem, watched, None if dense_output else wanted)

    steps = solution.step_times()
    times = steps if wanted is None else wanted
    if wanted is not None and any(event.limit for event in watched):
        times = wanted[: apply("sum", astype(solution.covers(wanted), INT64))]
    t_events = list(map(wrap, solution.event_times))
    y_events = [states.unpacked(wrap(solution.curve.at(t))) for t in solution.event_times]
    status = number(solution.status)
    return result(
        scipy.optimize.OptimizeResult,
        t=wrap(times),
        y=states.unpacked(wrap(solution.rows(times))).T,
        sol=DenseOutput(solution.curve, states, wrap(steps)) if dense_output else None,
        t_events=None if events is None else t_events,
        y_events=None if events is None else y_events,
        **dict(zip(("nfev", "njev", "nlu"), map(number, solution.work), strict=True)),
        status=status,
        message=message_for(status, _MESSAGES),
        success=status >= 0,
    )


@solver
def odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    ml: Any = None,
    mu: Any = None,
    rtol: Any = None,
    atol: Any = None,
    tcrit: Any = None,
    h0: Any = None,
    hmax: Any = 0.0,
    hmin: Any = 0.0,
    mxstep: Any = 0,
    tfirst: bool = False,
) -> Any:
    """A banded `Dfun` is left aside for the exact Jacobian, which changes no number."""
    require(isinstance(args, tuple), f"odeint: expected `args` to be a tuple, found {args!r:.60}")
    states, t = _States("odeint", xp.atleast_1d(y0)), lift(t)
    require(not states.is_complex, "odeint: expected a real `y0`; solve_ivp takes a complex one")
    require(t.ndim == 1, f"odeint: expected `t` to have one axis, found {t.ndim}")
    is_monotonic = xp.all(t[1:] >= t[:-1]) | xp.all(t[1:] <= t[:-1])
    require(is_monotonic, "The values in t must be monotonically increasing or decreasing.")

    def time_first(function: Any) -> Callable[..., Any]:
        of = bound(function, args)
        return of if tfirst else lambda t, y: of(y, t)

    f, jacobian = states.traced(time_first(func), states.packed), None
    if Dfun is not None and ml is None and mu is None:
        given = states.jacobian(time_first(Dfun))
        jacobian = (lambda t, y: matrix_transpose(given(t, y))) if col_deriv else given
    tolerances = (1.49012e-8 if x is None else x for x in (rtol, atol))
    system = states.system(f, jacobian, *tolerances)

    times, limit = real(t), value_of(mxstep)
    span, widest = abs(times[-1] - times[0]), real(xp.max(abs(xp.diff(t)), initial=0))
    course = Course(
        times[0],
        times[-1],
        None if h0 is None else abs(real_scalar(h0)),
        where(
            real_scalar(hmax) > 0, real_scalar(hmax), larger(widest, span / _FEWEST_ODEINT_STEPS)
        ),
        real_scalar(hmin),
        _STEPS_PER_LSODA_STEP * where(limit > 0, limit, 500) * value_of(t.size),
        None if tcrit is None else real(xp.atleast_1d(tcrit)),
    )
    varies = may_vary(states.first) or may_vary(t)
    problem = Problem(f, system, course, _METHODS["LSODA"], states.first.value, varies)
    solution = solve(problem, [], times)
    rows, status = wrap(solution.rows(times)), number(solution.status)
    message = message_for(status, _ODEINT_MESSAGES)
    warn_if(status != marching.FINISHED, scipy.integrate.ODEintWarning, message)
    if not full_output:
        return rows
    nfe, nje = (xp.full(t.size - 1, wrap(count), np.int32) for count in solution.work[:2])
    reached = wrap(where(solution.covers(times), times, solution.end)[1:])
    return rows, result(_Report, message=message, nfe=nfe, nje=nje, tcur=reached)
