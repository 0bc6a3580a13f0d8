import math

import numpy as np
import pytest
from scipy import optimize

import pir
from tests.solvers.checks import assert_derivatives, assert_options, assert_same, compiled, sampled

SIZES = np.array([0.5, 1.0, 7.0])


def cubic(x, k):
    return x**3 - k


def slope(x, k):
    return 3 * x * x


def bend(x, k):
    return 6 * x


def pair(x, k):
    return [x[0] ** 2 * x[1] - k, x[0] - x[1]]


def pair_jacobian(x, k):
    return [[2 * x[0] * x[1], x[0] ** 2], [1, -1]]


def counts(found):
    return found.root, found.iterations, found.function_calls, found.converged, found.flag


CUBE_ROOTS = {
    "brentq": lambda k: optimize.brentq(lambda x: x**3 - k if x > 0 else -k, -1, 3),
    "newton from the root": lambda k: optimize.newton(cubic, 0.5 ** (1 / 3), slope, (k,)),
    "fsolve": lambda k: optimize.fsolve(pair, [1, 2], args=k)[0],
    "bisect": lambda k: optimize.bisect(cubic, 0, 3 * k, args=k),
    "brenth": lambda k: optimize.brenth(cubic, 3, 0, args=(k,)),
    "ridder": lambda k: optimize.ridder(cubic, 0, 3, args=(k,)),
    "toms748": lambda k: optimize.toms748(cubic, 0, 3, args=(k,)),
    "array": lambda k: (optimize.newton(cubic, SIZES, args=(k * SIZES**3,)) / SIZES).mean(),
    "complex": lambda k: -2 * optimize.newton(cubic, -1 + 1j, args=(k,)).real,
    "root_scalar": lambda k: optimize.root_scalar(cubic, (k,), x0=1.0).root,
    "root": lambda k: optimize.root(pair, [1, 2], (k,), "lm").x[1],
    "krylov": lambda k: optimize.root(pair, [1, 2], (k,), "krylov").x[1],
    "fixed_point": lambda k: optimize.fixed_point(lambda x: np.sqrt(k / x), 1.0),
    "nested": lambda k: optimize.brentq(
        lambda y: optimize.newton(lambda x: x * x - k / y, 1.0) - y, 0.1, 2
    ),
}


@sampled(CUBE_ROOTS, always=2)
def test_derivatives_are_implicit(case, engine):
    assert_derivatives(case, np.cbrt, 0.5, 1e-8, engine)


def wavy(x, k):
    return math.sin(3 * x) + k * x**3 - 1.5


SEARCHES = {
    "brentq": lambda k: counts(optimize.brentq(wavy, -4, 9, k, full_output=True)[1]),
    "secant": lambda k: counts(optimize.root_scalar(cubic, k, x0=0.9, x1=4.0)),
    "brenth": lambda k: counts(optimize.brenth(wavy, -4, 9, k, full_output=True)[1]),
    "bisect": lambda k: counts(optimize.bisect(wavy, -4, 9, k, xtol=1e-3, full_output=True)[1]),
    "halley": lambda k: counts(optimize.root_scalar(cubic, k, x0=3, fprime=slope, fprime2=bend)),
    "unfinished": lambda k: counts(optimize.root_scalar(wavy, k, bracket=[-4, 9], maxiter=3)),
    "many roots": lambda k: [
        optimize.fsolve(lambda x: [np.sin(3 * x[0]) - k * x[1], np.cos(x[0] * x[1]) - k], [a, 1.0])
        for a in (0.2, 1.0, 2.5, 4.0)
    ],
}


@sampled(SEARCHES, always=2)
def test_searches_end_where_scipys_do(case):
    assert_same(case, 0.5, 1e-7)


FAILURES = {
    "signs": (lambda k: optimize.brentq(cubic, 2, 3, k), ValueError, "different signs"),
    "newton": (lambda k: optimize.newton(lambda x: x * x + k, 2.0), RuntimeError, "converge"),
    "flat": (lambda k: optimize.newton(cubic, 0.0, slope, (k,)), RuntimeError, "was zero"),
    "nan": (lambda k: optimize.bisect(lambda x: np.nan * k, 2, 3), ValueError, "NaN"),
    "maxiter": (lambda k: optimize.brenth(cubic, 0, 9, k, maxiter=2), RuntimeError, "converge"),
    "array": (lambda k: optimize.newton(lambda x: x * x + k, SIZES), RuntimeError, "converge"),
}


@sampled(FAILURES, always=2)
def test_failures_raise_and_can_be_caught(case):
    search, error, message = case

    def careful(k):
        try:
            return np.sum(search(k))
        except error:
            return k * k

    for function in (search, compiled(search)):
        with pytest.raises(error, match=message):
            function(0.5)
    assert compiled(pir.value_and_grad(careful))(0.5) == (0.25, 1.0)


def test_fsolve_reports_that_there_is_no_root():
    def outcome(k):
        found = optimize.root(lambda x: x * x + k, 1.0)
        return found.success, found.status, "not making good progress" in found.message

    assert_same(outcome, 0.5, 0)
    with pytest.warns(RuntimeWarning, match="not making good progress"):
        compiled(lambda k: optimize.fsolve(lambda x: x * x + k, 1.0))(0.5)


def test_a_function_of_the_wrong_shape_is_named():
    with pytest.raises(pir.Error, match=r"fsolve to return shape \[2\], found shape \[3\]"):
        compiled(lambda k: optimize.fsolve(lambda x: [k, x[0], x[1]], [1, 2]))(0.5)


def test_a_function_that_keeps_count_is_not_counted_once():
    def solve(search, k):
        calls = 0

        def f(x):
            nonlocal calls
            calls += 1
            return x**3 - k

        return search(f), calls

    assert_same(lambda k: solve(lambda f: optimize.newton(f, 1.0), k), 0.5, 1e-12)
    with pytest.raises(pir.Error, match="changes a variable"):
        compiled(lambda k: solve(lambda f: optimize.brentq(f, 0, 1), k))(0.5)


def test_a_method_sees_a_parameter_that_was_stored_outside():
    class Model:
        k = 1.0

        def residual(self, x):
            return x**3 - self.k

    model = Model()

    def solve(k):
        model.k = k
        return optimize.brentq(model.residual, 0, 3)

    f = compiled(solve)
    np.testing.assert_allclose([f(k) for k in (1.0, 8.0, 0.125)], [1, 2, 0.5])
    assert model.k == 0.125


def test_options():
    limits = [{"xtol": 1e-12, "rtol": 1e-13, "maxiter": 60}]
    reports = [{"args": (), "full_output": True, "disp": False}]
    for f in (optimize.bisect, optimize.brenth, optimize.brentq, optimize.ridder, optimize.toms748):
        call = lambda c, f=f, **o: first(f(lambda x: x**3 - c, 0, 2, **o))  # noqa: E731
        assert_options(f, call, limits + reports, [{"k": 2}] * (f is optimize.toms748), 1e-9)
    assert_options(
        optimize.newton,
        lambda k, args=(), **o: first(optimize.newton(cubic, 2.0, args=(k,), **o)),
        [
            *reports,
            {"x1": 3.0, "tol": 1e-2, "maxiter": 20},
            {"fprime": slope, "fprime2": bend, "rtol": 0.1},
        ],
        [],
        1e-12,
    )
    assert_options(
        optimize.fixed_point,
        lambda k, **o: optimize.fixed_point(lambda x, *a: np.cos(k * x), SIZES, **o),
        [{"args": (1,), "xtol": 1e-2, "maxiter": 20, "method": "iteration"}],
        [],
        1e-12,
    )
    assert_options(
        optimize.root_scalar,
        lambda k, args=(), f=cubic, **o: [optimize.root_scalar(f, (k,), **o).root],
        [
            {"args": (), "method": "bisect", "bracket": (0, 2), "xtol": 1e-2, "rtol": 1e-3},
            {"x0": 1.0, "x1": 2.0, "maxiter": 2, "options": {"xtol": 1e-3}},
            {"f": lambda *a: (cubic(*a), slope(*a), bend(*a)), "x0": 2.0, "fprime2": True},
            {"x0": 2.0, "fprime": slope},
        ],
        [],
        1e-9,
    )
    transposed = lambda x, k: np.transpose(pair_jacobian(x, k))  # noqa: E731
    assert_options(
        optimize.fsolve,
        lambda k, args=(), **o: first(optimize.fsolve(pair, [1, 2], (k,), **o)),
        [
            {"args": (), "fprime": transposed, "col_deriv": True, "xtol": 1e-3},
            {"full_output": True, "maxfev": 6, "factor": 0.1, "diag": [1, 3]},
            {"band": (1, 1), "epsfcn": 1e-4, "xtol": 1e-2},
        ],
        [],
        1e-7,
    )
    assert_options(
        optimize.root,
        lambda k, args=(), **o: [optimize.root(pair, [1, 2], (k,), **o).x],
        [
            {"args": (), "jac": pair_jacobian, "tol": 1e-3},
            {"method": "hybr", "options": {"maxfev": 5}},
        ],
        [{"callback": print}],
        1e-7,
    )


def first(found):
    return [found[0] if isinstance(found, tuple) else found]


def test_the_structure_of_a_root_survives_printing():
    text = str(pir.trace(lambda k: optimize.newton(cubic, SIZES, slope, (k,)), 0.5))
    assert 'jacobian:"diagonal"' in str(pir.parse(text))
    with pytest.raises(pir.Error, match="expected 'dense' or 'diagonal', found 'banded'"):
        pir.parse(text.replace("diagonal", "banded"))
