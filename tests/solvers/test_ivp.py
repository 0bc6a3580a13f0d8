import math

import numpy as np
import pytest
import scipy.sparse
from scipy import integrate

import pir
from tests.solvers.checks import (
    TIGHT,
    assert_derivatives,
    assert_options,
    assert_same,
    compiled,
    sampled,
)

TIMES = np.linspace(0, 2, 7)
METHODS = {name: name for name in ("RK45", "LSODA", "RK23", "DOP853", "Radau", "BDF")}


def predators(t, y, k):
    return [3 * k * y[0] - y[0] * y[1], y[0] * y[1] - 3 * y[1]]


def jacobian(t, y, k):
    return [[3 * k - y[1], -y[0]], [y[1], y[0] - 3]]


def event(function, **attributes):
    vars(function).update(attributes)
    return function


def fields(s):
    return s.t, s.y, s.t_events, s.y_events, s.nfev, s.status, s.success, s.message


def solved(k, span=(0, 2), **options):
    return integrate.solve_ivp(predators, span, [10, 5], args=(k,), **options)


PEAKS = [
    event(lambda t, y, k: y[0] - 1, direction=-1),
    event(lambda t, y, k: y[1] - 4 * k, terminal=3),
    lambda t, y, k: t - 1,
]
SAME_STEPS = {
    "events": lambda k: fields(solved(k, (0, 30), events=PEAKS)),
    "RK23": lambda k: fields(solved(k, method="RK23", first_step=0.5, max_step=0.1)),
    "DOP853": lambda k: fields(solved(k, method=integrate.DOP853, t_eval=TIMES[-2:])),
    "backward": lambda k: fields(solved(k, (4 * k, 0), t_eval=TIMES[::-1], events=PEAKS[2])),
    "cut short": lambda k: fields(solved(k, (0, 30), t_eval=15 * TIMES, events=PEAKS)),
    "empty span": lambda k: fields(solved(k, (k, k)))[:2],
    "dense": lambda k: [solved(k, dense_output=True).sol(t) for t in (k, TIMES[::-1], 2.1)],
    "complex": lambda k: fields(
        integrate.solve_ivp(lambda t, y: 3j * k * y * y[::-1], (0, 1), [1j, 2])
    ),
    "float32": lambda k: fields(integrate.solve_ivp(lambda t, y: -k * y, (0, 9), np.ones(2, "f4"))),
}


@sampled(SAME_STEPS)
def test_steps_are_scipys(case, engine):
    assert_same(case, 0.5, 1e-9, 1e-12, engine)


@sampled(METHODS)
def test_a_solution_at_rest_has_the_right_sensitivity(case):
    def response(k):
        f = lambda t, y: -3 * y + (k - 0.5) * math.cos(20 * t)  # noqa: E731
        return integrate.solve_ivp(f, (0, 4), [0.0], case, rtol=1e-9, atol=1e-11).y[0, -1]

    exact = (3 * math.cos(80) + 20 * math.sin(80) - 3 * math.exp(-12)) / 409
    np.testing.assert_allclose(pir.jit(pir.grad(response))(0.5), exact, rtol=1e-6)


def logistic(t, y):
    return y * (1 - y)


def last(f, span, y0, **options):
    return integrate.solve_ivp(f, span, y0, **TIGHT, **options).y[0, -1]


def halfway(k, method="RK45"):
    crossing = event(lambda t, y: y[0] - k, terminal=True)
    s = integrate.solve_ivp(logistic, (0, np.inf), [k / 5], method, events=crossing, **TIGHT)
    return s.t_events[0][0] + s.t[-1] + s.y_events[0][0, 0] + s.y[0, -1]


def halfway_exactly(k):
    return 2 * math.log((5 - k) / (1 - k)) + 2 * k


CLOSED_FORMS = {
    "event": (halfway, halfway_exactly),
    "stiff event": (lambda k: halfway(k, "Radau"), halfway_exactly),
    "unstable rest": (
        lambda k: last(logistic, (0, 5), [(k - 0.5) / 100], method="DOP853"),
        lambda k: (k - 0.5) / (k - 0.5 + (100.5 - k) * math.exp(-5)),
    ),
    "both ends": (
        lambda k: last(lambda t, y: -t * y, (k, 4 * k), [1.0]),
        lambda k: math.exp(-7.5 * k * k),
    ),
    "empty span": (
        lambda k: last(lambda t, y: 3 * y, (0.5, k), [k]),
        lambda k: k * math.exp(3 * k - 1.5),
    ),
    "times": (
        lambda k: integrate.odeint(lambda y, t: -y, k, k * TIMES, **TIGHT).sum(),
        lambda k: k * np.exp(-k * TIMES).sum(),
    ),
    "stiff": (
        lambda k: integrate.odeint(
            lambda y, t: [-k * y[0], 1e7 * (y[0] - y[1])], [1, 0], TIMES, **TIGHT
        )[-1, 1],
        lambda k: math.exp(-2 * k) / (1 - k / 1e7),
    ),
    "switch in time": (
        lambda k: last(lambda t, y: -y + (k if t < k else 0), (0, 2), [0.0]),
        lambda k: k * (1 - math.exp(-k)) * math.exp(k - 2),
    ),
    "switch in the state": (
        lambda k: last(lambda t, y: np.where(y > k, -y, -3 * y), (0, 1), [1.0]),
        lambda k: math.exp(-3) / k**2,
    ),
    "periodic switch": (
        lambda k: last(lambda t, y: [t * t * (t % k < 0.2)], (0, 1.3), [0.0], max_step=0.05),
        lambda k: sum((i * k + 0.2) ** 3 - (i * k) ** 3 for i in range(3)) / 3,
    ),
    "complex": (
        lambda k: last(lambda t, y: 2j * k * y, (0, 1), [1 + 0j], method="BDF").imag,
        lambda k: math.sin(2 * k),
    ),
}


@sampled(CLOSED_FORMS)
def test_derivatives(case):
    assert_derivatives(*case, 0.5, 1e-6)


def robertson(t, y, k):
    slow, middle, fast = 0.08 * k * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [middle - slow, slow - middle - fast, fast]


@sampled({name: name for name in ("LSODA", "BDF", "Radau")})
def test_stiff_values(case):
    def solve(k):
        times, options = np.logspace(-3, 9, 7), {"args": (k,), "rtol": 1e-8, "atol": 1e-16}
        return integrate.solve_ivp(robertson, (0, 1e9), [1, 0, 0], case, times, **options).y

    assert_same(solve, 0.5, 1e-5, engine="native")


def test_a_solution_that_blows_up_fails():
    def solve(k):
        whole = integrate.solve_ivp(lambda t, y: y * y, (0, 3), [k])
        return whole.status, whole.success, whole.message, whole.t[-1]

    assert_same(solve, 0.5, 1e-9)
    with pytest.warns(integrate.ODEintWarning):
        rows = pir.jit(lambda k: integrate.odeint(lambda y, t: y * y, k, [0, 1, 3]))(0.5)
    np.testing.assert_allclose(rows[:, 0], [0.5, 1, np.nan], rtol=1e-6)


BAD_CALLS = {
    "span": (lambda k: solved(k, (0, k), t_eval=TIMES), "not within"),
    "method": (lambda k: solved(k, method="rk4"), "found 'rk4'"),
    "order": (lambda k: solved(k, t_eval=TIMES[::-1]), "not properly sorted"),
    "shape": (
        lambda k: integrate.odeint(lambda y, t: [k], [1, 2], TIMES),
        r"\[2\], found shape \[1\]",
    ),
    "atol": (lambda k: solved(k, atol=[1, 2, 3]), "1 or 2 numbers in `atol`"),
    "start": (lambda k: integrate.solve_ivp(logistic, (0, 1), [k * np.inf]), "must be finite"),
}


@sampled(BAD_CALLS, always=2)
def test_bad_calls(case):
    with pytest.raises(ValueError, match=case[1]):
        compiled(lambda k: case[0](k) is None)(0.5)


def test_a_call_without_data_is_scipys_own():
    assert_same(lambda k: k * solved(0.5, method="BDF").y, 0.5, 0)


def test_options():
    assert_options(
        integrate.solve_ivp,
        lambda k, args=(), **o: [solved(k, **TIGHT, **o).y[:, -1]],
        [
            {
                "args": (),
                "t_eval": TIMES,
                "dense_output": True,
                "events": PEAKS,
                "vectorized": True,
            },
            {"method": "BDF", "jac": lambda *a: np.array(jacobian(*a)), "first_step": 1e-4},
            {"method": "Radau", "jac": scipy.sparse.csr_array(np.eye(2)), "max_step": 0.01},
            {"method": "Radau", "jac_sparsity": np.ones((2, 2))},
            {"method": "LSODA", "lband": 1, "uband": 1, "min_step": 1e-12},
        ],
        [{"tolerance": 1.0}],
        1e-6,
    )
    transposed = lambda *a: np.transpose(jacobian(*a))  # noqa: E731
    assert_options(
        integrate.odeint,
        lambda k, args=(), tfirst=True, **o: integrate.odeint(
            predators, [10, 5], TIMES, (k,), tfirst=True, **o
        ),
        [
            {"args": (), "tfirst": True, "Dfun": transposed, "col_deriv": True, **TIGHT},
            {
                "ml": 1,
                "mu": 1,
                "tcrit": [0.5, 2.0],
                "h0": 1e-5,
                "hmax": 0.1,
                "hmin": 1e-12,
                "mxstep": 999,
            },
            {"full_output": False},
        ],
        [{name: 3} for name in ("ixpr", "mxhnil", "mxordn", "mxords", "printmessg")],
        1e-5,
    )


def test_odeint_reports_what_it_can():
    def report(k, key):
        return integrate.odeint(lambda y, t: -k * y, 1.0, [0, 1, 2], full_output=True)[1][key]

    assert pir.jit(report, engine="interpreter")(0.5, "message") == report(0.5, "message")
    with pytest.raises(pir.Error, match="odeint has no traced 'mused'"):
        pir.trace(lambda k: report(k, "mused"), 0.5)
