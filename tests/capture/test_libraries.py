"""What other people's code does: values and exceptions that the data chooses, and recursion."""

import contextlib
import enum
import math
import runpy
import types

import numpy as np
import pytest
from scipy import integrate, optimize

import pir
from tests.capture.scenarios import attempt, refusal, scenario

CASES = []


def case(*points):
    return lambda function: CASES.append(pytest.param(function, points, id=function.__name__))


class Phase(enum.Enum):
    ICE, WATER, STEAM = 2.1, 4.2, 2.0


class Diverged(ArithmeticError):
    def __init__(self, last):
        super().__init__(f"diverged at {last}")
        self.last = last


MASS = {1: 1.008, 6: 12.011, 8: 15.999}
LAYERS = tuple(types.SimpleNamespace(rate=r, shape=f) for r, f in [(1.0, np.sin), (2.0, math.exp)])


@case(-5.0, 20.0, 120.0)
def enums_and_strings(t):
    phase = Phase.ICE if t < 0 else Phase.WATER if t < 100 else Phase.STEAM
    name = phase.name.lower()
    scale = {"ice": 1.0, "water": 2.0, "steam": 3.0}[name]
    return t * phase.value * scale + (name in ("ice", "steam")) + (phase is Phase.ICE) + len(name)


@case(0.3, 1.7)
def functions_and_objects(x):
    layer = LAYERS[int(x)]
    outer = np.cos if x > 1 else (lambda y: y * x)
    return outer(layer.shape(x) * layer.rate)


@case(1.5, 6.5, 7.5)
def keys(x):
    z = int(x)
    return x * (MASS[z] * x if z in MASS else 3.0) + MASS.get(z + 1, x)


@case(2.0, -3.0)
def a_status(a):
    x, status, note = 1.0, "out of steps", None
    for _ in range(30):
        x -= (step := (x * x - a) / (2 * x))
        if abs(step) < 1e-12:
            status, note = "converged", f"at {x}"
            break
    return x if status == "converged" and note is not None else a * a


def iterate(x, log):
    for _ in range(20):
        x = x * x
        log.append(x)
        if x > 100:
            raise Diverged(x)
        if x < 1e-9:
            raise KeyError("vanished")
    return x


@case(1.5, 0.5, 1.05)
def exceptions_from_a_loop(x):
    log, y = [], x
    try:
        y = 2 * x
        y = 1 / iterate(x, log) if x > 1.1 or x < 0.9 else x
    except Diverged as error:
        y += error.last
    except KeyError:
        y *= len(log)
    else:
        y += 7
    finally:
        y *= x
    return y


@case(0.5, 1.5)
def a_closure_that_outlives_the_call_that_raises(x):
    kept = []

    def run():
        scale = 1.0
        kept.append(lambda: scale)
        scale = 2 * iterate(x, [])

    with contextlib.suppress(KeyError):
        try:
            run()
        except Diverged:
            x *= 3
    return x * kept[0]()


@case(-2.5, 0.5, 4.0)
def faults_in_a_loop(x):
    tries = 0
    while True:
        try:
            y = math.sqrt(x - 1) + np.linalg.cholesky(np.eye(2) * (x - 2))[0, 0]
            break
        except ValueError:
            x, tries = x + 0.7, tries + 1
    with contextlib.suppress(ValueError):
        y *= math.log(tries - 3.5)
    return y


@case(-2.3, 0.5, 9.1)
def recursion(x):
    calls = 0

    def magnitude(y):
        return magnitude(-y) if y < 0 else y

    def halved(y, depth):
        nonlocal calls
        calls += 1
        if y < 1:
            return y * x, depth
        z, deepest = halved(y / 2, depth + 1)
        return np.sin(z) + halved(y / 3, depth)[0], deepest

    return sum(halved(magnitude(x), 0)) * calls


@case(0.4, 1.1)
def a_display_with_a_traced_list(x):
    powers = [x**k for k in range(40)]
    return np.array([0, *powers, 2 * x])[::2].sum() + [1.0, *powers][3]


@case(0.7, 9.3)
def generators(x):
    def halvings(y):
        while y > 0.1:
            if y < 5:
                yield y
            y /= 2

    def forever(y):
        yield from halvings(y)
        while True:
            yield (y := y * 1.5)

    for last in forever(x):
        if last > 20:
            break
    return sum(halvings(x)) + np.array(list(halvings(2 * x))).max() * last


@case(0.5, 2.0)
def a_refusal_on_a_path_that_is_not_taken(x):
    return np.spacing(x * np.ones(2))[0] if x < 0 else x * x


@case(0.4, 2.0)
def vectorized(x):
    return np.vectorize(lambda y: y * y if y > 1 else -y)(x * np.arange(4.0)).sum()


@case(0.3, 7.3)
def more_of_math(x):
    return math.remainder(x * x, 2.0) * math.modf(-3 * x)[0]


@case(0.3, 0.8)
def scipys_newton(e):
    return optimize.newton(lambda x: x - e * np.sin(x) - 1, 1.0, lambda x: 1 - e * np.cos(x))


@case(0.5, 1.5)
def scipys_simpson(k):
    x = np.linspace(0, 2, 10)
    return integrate.simpson(np.exp(-k * x), x=x)


@case(3.0, 2.2)
def a_formatted_error_beside_an_early_return(x):
    try:
        while x < 100:
            x = x * x
            if x > 50:
                raise ValueError(f"{x:.2f} is too large")
            if x > 20:
                return x
    except ValueError:
        return 2 * x


@case(2.0, 30.0)
def a_list_that_becomes_an_array(x):
    centres, weights = [-1.0, x], np.ones(2)
    for _ in range(200):
        terms = np.array([w * c for w, c in zip(weights, centres, strict=True)])
        if terms.sum() > 10:
            break
        weights, centres = terms / 2 + 2, terms + 1
    for i, c in enumerate(centres):
        centres[1] = centres[1] + c * (i + 1)
    return terms.sum() + centres[1]


@case(-1.0, 1.0)
def a_condition_that_its_second_part_decides(x):
    mode = "plain"
    if x > 0 and mode == "short":
        mode = "other"
    if x > 0 or mode == "plain":
        mode += "!"
    return x * getattr(types.SimpleNamespace(**{mode: 2.0}), mode)


@pytest.mark.parametrize(("function", "points"), CASES)
def test_value_and_gradient(function, points):
    both = pir.jit(pir.value_and_grad(function), engine="interpreter")
    for x in points:
        slope = (function(x + 1e-7) - function(x - 1e-7)) / 2e-7
        np.testing.assert_allclose(both(x), [function(x), slope], rtol=1e-5, atol=1e-7)


TABLE = np.linspace(0.5, 1.5, 16)


def piecewise(x, shift=0.0):
    for step in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8):
        x = x * TABLE[3] if x > step else x + step
        x = math.sin(x) if x > 2 * step else x * 1.1
    return x + shift


def test_a_large_function_is_traced_once_for_each_set_of_types(engine):
    def chain(x, count):
        for _ in [None] * count:
            x = piecewise(x) + piecewise(x / 2, shift=x)
        return x

    few, many = (pir.trace(lambda x, n=n: chain(x, n), 0.3) for n in (4, 20))
    assert len(list(many.walk())) < 1.5 * len(list(few.walk()))
    found = pir.jit(pir.value_and_grad(lambda x: chain(x, 4)), engine=engine)(0.3)
    slope = (chain(0.3 + 1e-7, 4) - chain(0.3 - 1e-7, 4)) / 2e-7
    np.testing.assert_allclose(found, [chain(0.3, 4), slope], rtol=1e-6)


def test_a_refusal_in_a_package_lists_the_calls(tmp_path):
    (file := tmp_path / "spectra.py").write_text("def peak(x):\n    return x.tobytes()\n")
    peak = runpy.run_path(str(file))["peak"]
    calls = r"(?s)test_libraries.py:\d+, in .*spectra.py:2, in peak\n.*pir.callback"
    with refusal(calls):
        pir.jit(lambda x: peak(x))(np.ones(2))


def test_a_refusal_waits_for_its_path():
    f = pir.jit(lambda x: np.spacing(x * np.ones(2))[0] if x < 0 else x)
    with refusal("test_libraries.py.*spacing"):
        f(-1.0)


@scenario
def test_choices_are_returned_stored_and_printed(jit):
    state = types.SimpleNamespace()

    @jit
    def f(x):
        phase = Phase.ICE if x < 0 else Phase.WATER
        state.phase, note = phase, "cold" if x < 0 else f"{x:.1f} degrees"
        print(note)
        return phase, note, None if x > 9 else "some"

    for x in (-1.0, 2.0):
        yield f(x)[:2], vars(state)


@scenario
def test_an_exception_passes_the_handlers_that_it_does_not_match(jit):
    log = []

    @jit
    def f(x):
        try:
            try:
                return iterate(x, [])
            except KeyError:
                log.append("vanished")
                raise LookupError from None
            finally:
                log.append("done")
        except Diverged:
            return -1.0

    yield [attempt(f, x) for x in (2.0, 1.0)], log


def test_numbas_functions():
    numba = pytest.importorskip("numba")
    ramp = numba.vectorize(lambda x: x * x if x > 0 else 0.0)

    @numba.njit
    def total(v):
        made = 0.0
        for i in numba.prange(len(v)):
            made += v[i] ** 2
        return made

    found = pir.jit(pir.grad(lambda v: total(ramp(v))))(np.array([-1.0, 2.0]))
    np.testing.assert_allclose(found, [0, 32])
