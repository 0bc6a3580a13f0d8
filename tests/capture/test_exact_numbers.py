"""`round` and the functions of `math` that promise more than NumPy's, against Python's own."""

import math

import numpy as np
import pytest

import pir
from tests.ops.harness import THOROUGH

COUNT = 20_000 if THOROUGH else 300
DIGITS = (-309, -300, -23, -22, -2, -1, 0, 1, 2, 7, 15, 22, 23, 36, 300, 323, 324)


def outcome(function, *args):
    try:
        return repr(float(function(*args)))
    except (OverflowError, ValueError) as error:
        return "overflow" if isinstance(error, OverflowError) else "domain"


def assert_same(function, cases, engine="native"):
    compiled = pir.jit(function, engine=engine)
    for case in cases:
        assert outcome(compiled, case) == outcome(function, case), case


@pytest.mark.parametrize("digits", range(-310, 326) if THOROUGH else DIGITS)
def test_round_of_a_float(digits):
    random = np.random.default_rng(abs(digits))
    units = (10 ** random.uniform(-1, 17.5, 300)).astype(int) * random.choice([-1, 1], 300)
    halves = [float(f"{n}.5e{-digits}") for n in units]
    others = [x * random.uniform(0.5, 1.5) for x in halves[:100]]
    edges = [0.0, -0.0, 5e-324, -1e-310, 1.7e308, -np.finfo(float).max.item(), math.inf, math.nan]
    assert_same(lambda x: round(x, digits), [*halves, *others, *edges])


@pytest.mark.parametrize("digits", [2, -1, -3, -18, -20])
def test_round_of_an_int(digits):
    compiled = pir.jit(lambda n: round(n, digits), engine="interpreter")
    for n in (0, 5, 15, -25, 26, 2500, -3500, 2**60 + 5, -(2**61) - 1, 15 * 10**17):
        assert int(compiled(n)) == round(n, digits)


def test_round_of_numpys_float_is_numpys():
    assert pir.jit(lambda x: round(x[0], 2))(np.array([2.675])) == round(np.float64(2.675), 2)


def cancelling(random):
    large = random.normal(size=4) * 2.0 ** random.integers(-300, 300, 4)
    ties = random.choice([-1.0, 0, 1], 4) * 2.0 ** -random.choice([0, 52, 53, 54, 106, 200], 4)
    return random.permutation([*large, *-large, *ties])


def test_fsum(engine):
    random = np.random.default_rng(0)
    cases = [cancelling(random) for _ in range(COUNT if engine == "native" else 10)]
    cases += [random.normal(size=12) for _ in range(10)]
    edges = [np.inf, 1], [np.inf, -np.inf], [np.nan, 1], [1e308, 1e308, -1e308], [1e308, -1e308]
    cases += [np.pad(each, (0, 12 - len(each))) for each in edges]
    assert_same(lambda x: math.fsum(x), cases, engine)


def test_fsum_of_other_iterables_and_its_gradient():
    def f(x):
        kept = [a * a for a in x if a > 0]
        return math.fsum(kept) + math.fsum((3 * x[0], 1e17, -1e17)) + math.fsum(x[x > 9])

    x = np.array([0.1, -0.2, 0.3])
    value, gradient = pir.jit(pir.value_and_grad(f), engine="interpreter")(x)
    assert (value, list(gradient)) == (f(x), [3.2, 0, 0.6])


def test_fsum_in_lanes():
    rows = np.array([[1e17, 1, -1e17], [0.1, 0.2, 0.3], [1, 2.0**-53, 2.0**-200]])
    assert list(pir.vmap(lambda x: math.fsum(x))(rows)) == list(map(math.fsum, rows))


def test_gamma_of_whole_numbers_and_at_its_poles(engine):
    cases = [*map(float, range(-2, 24)), -0.0, 172.0, 1e-320, math.inf, -math.inf, math.nan]
    assert_same(lambda x: math.gamma(x), cases, engine)


def test_cbrt_is_the_c_librarys():
    assert_same(lambda x: math.cbrt(x), [float(n) ** 3 for n in range(-50, 50)])


def test_membership_of_a_range_of_any_length():
    def places(x):
        return [int(x in r) for r in (range(5), range(10**12, 0, -7), range(0), range(-3, 999, 4))]

    compiled = pir.jit(places)
    for x in (1, 8, 997, -3, 5, 10**12, np.int8(1)):
        assert compiled(x) == places(int(x))
    assert [pir.jit(lambda x: x in range(3))(x) for x in (1.0, 1.5, math.nan)] == [1, 0, 0]
