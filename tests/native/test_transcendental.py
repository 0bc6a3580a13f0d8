"""The engine's own mathematical functions, against NumPy's in a wider type."""

import math

import numpy as np
import pytest

import pir
import pir.numpy as xp

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0]


def samples(dtype, count=40_000):
    """Every kind of bit pattern, the range where most work is done, and multiples of pi/2."""
    rng = np.random.default_rng(0)
    patterns = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    near = rng.normal(size=count) * 10.0 ** rng.uniform(-3, 3, count)
    turns = rng.integers(1, 600_000, count // 4) * (np.pi / 2)
    x = np.concatenate([patterns[np.isfinite(patterns)], near, turns, 1 + near * 1e-3])
    return x.astype(dtype)


def assert_within_ulps(found, exact, ulps=4):
    with np.errstate(all="ignore"):
        rounded = exact.astype(found.dtype)
        error = np.abs(found - exact) / np.spacing(np.abs(rounded))
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~is_finite], rounded[~is_finite])
    assert error[is_finite].max() <= ulps


def assert_same_bits(found, expected):
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "cos", "erf"])
def test_within_four_ulps_and_exact_on_special_values(name, dtype):
    ours = pir.special.erf if name == "erf" else getattr(xp, name)
    wide = np.float64 if name == "erf" else np.longdouble
    theirs = np.vectorize(math.erf) if name == "erf" else getattr(np, name)
    x, special = samples(dtype), np.array(SPECIAL[: 5 + 2 * (name == "log")], dtype)
    found, at_special = pir.jit(lambda x, y: (ours(x), ours(y)))(x, special)
    with np.errstate(all="ignore"):
        assert_within_ulps(found, theirs(x.astype(wide)))
        assert_same_bits(at_special, theirs(special))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_one_angle_at_a_time(name, dtype):
    x = np.concatenate([SPECIAL[:2], np.linspace(-1.2, 1.2, 50_001)]).astype(dtype)
    found = pir.jit(lambda x: pir.scan(lambda _, y: (0, getattr(xp, name)(y)), 0, x)[1])(x)
    assert_within_ulps(found, getattr(np, name)(x.astype(np.longdouble)))
    assert_same_bits(found[:2], getattr(np, name)(x[:2]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_pow(dtype):
    rng, base = np.random.default_rng(1), samples(dtype)
    with np.errstate(all="ignore"):
        reach = np.log(np.finfo(dtype).max) / np.abs(np.log(np.abs(base))).clip(1e-12)
        exponent = (rng.uniform(-1.1, 1.1, base.size) * reach).astype(dtype)
        exponent[::2] = exponent[::2].round()
        values = [*SPECIAL, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, 2.0**60, -(2.0**60)]
        grid = np.meshgrid(*[np.array(values, dtype)] * 2)
        found, on_grid = pir.jit(lambda a, b, c, d: (a**b, c**d))(base, exponent, *grid)
        assert_within_ulps(found, base.astype(np.longdouble) ** exponent)
        expected = grid[0] ** grid[1]
        is_exact = ~np.isfinite(expected) | (expected % 1 == 0)
    assert_same_bits(on_grid[is_exact], expected[is_exact])


def test_a_result_does_not_depend_on_its_place_in_a_loop():
    def function(x, n):
        x = x[:n]  # a size known only at run time gives a loop of vectors, and then one of scalars
        return xp.sin(x) + xp.exp(x) * xp.tanh(x) + xp.log(x) ** x

    x, compiled = np.linspace(1.1, 9, 48), pir.jit(function)
    whole = compiled(x, 48)
    for n in range(48):
        np.testing.assert_array_equal(compiled(x, n), whole[:n])


def test_every_float16_converts_and_rounds_as_in_numpy():
    half = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = half.astype(np.float64)
        ties = (exact + np.roll(exact, 1)) / 2
        wide = np.concatenate([ties, np.nextafter(ties, 0), ties * 1.0001, [65519.9, 65520, 1e300]])
        expected = exact, half * half, wide.astype(np.float16)
    convert = lambda h, w: (h.astype(np.float64), h * h, w.astype(np.float16))  # noqa: E731
    for found, wanted in zip(pir.jit(convert)(half, wide), expected, strict=True):
        assert_same_bits(found, wanted)
