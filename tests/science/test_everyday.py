"""Calls that are common in research code, against NumPy, SciPy and central differences."""

import math

import numpy as np
import pytest
from scipy import ndimage, signal, special
from scipy.sparse import csr_array, linalg
from scipy.spatial import distance

import pir
from tests.science.checks import check_program
from tests.sources import function_of

NAMES = {x.__name__.split(".")[-1]: x for x in (math, distance, ndimage, signal, special)} | {
    "np": np
}
EXPRESSIONS = """
    math.ldexp(*math.frexp(x[0] * 1e3)) / 999, np.modf(3 * x), np.logaddexp2(x, 1)
    np.pad(m, ((1, 2), (0, 1)), "mean"), np.gradient(x, np.arange(6) ** 2, edge_order=2)
    np.nanstd(np.where(m > 1.5, np.nan, m), 0, ddof=1), np.nanmedian(x), np.geomspace(*x[:2], 4)
    np.ediff1d(x, x[0]), np.diagflat(m), np.apply_along_axis(lambda r: np.outer(r, r[:2]), 0, m)
    np.lib.stride_tricks.sliding_window_view(m, (2, 2)), np.maximum.accumulate(x)
    np.poly1d([1, 2, 3])(x), np.polynomial.Chebyshev(x).deriv()(x[0]), special.diric(x, 5)
    distance.squareform(distance.pdist(m)), distance.cdist(m, m[:2] + 1, "minkowski", p=3)
    x[signal.find_peaks(np.append(x, [x[-1], 0]), height=1)[0]], signal.stft(x, nperseg=4)[2].imag
    ndimage.map_coordinates(m, [3 * x - 1, x], cval=x[0]), ndimage.zoom(m, 2, order=1)
    ndimage.shift(m, x[:2], mode="nearest"), ndimage.shift(x, 9 * x[0], order=2, mode="reflect")
    [a - b * c for a, b, c in [x[x.argmin() - 1 : x.argmin() + 2]]]
    abs(special.ive(x[0], x[1] - 1j * x) + special.kve(1, x + 1j * x[2]) + special.jve(0, 1j * x))
"""


def elements(results):
    if isinstance(results, list | tuple):
        return np.concatenate([elements(x) for x in results])
    return np.ravel(results)


@pytest.mark.parametrize("line", [x.strip() for x in EXPRESSIONS.strip().splitlines()])
def test_expression(line):
    function = function_of("x, m", f"[{line}]", **NAMES)

    def weighted(x):
        found = elements(function(x, x.reshape(3, 2)))
        return found @ np.cos(np.arange(found.size))

    check_program(weighted, [0.7, 1.3, 0.4, 0.2, 0.9, 1.7], "interpreter")


def test_frexp_and_ldexp_are_exact(engine):
    x = np.array([0.0, -0.5, 1 - 2.0**-53, 4.0, 5e-324, 3e-310, -1.7e308, np.inf, np.nan])
    both = lambda x: (*np.frexp(x), np.ldexp(x[:, None], [-2090, -1075, -3, 1030, 2090]))  # noqa: E731
    with np.errstate(over="ignore"):
        np.testing.assert_equal(pir.jit(both, engine=engine)(x), both(x))


def test_a_refusal_names_the_function():
    with pytest.raises(pir.Error, match=r"math\.ulp cannot be traced"):
        pir.trace(lambda x: math.ulp(x), 1.0)
    solve = lambda b: linalg.bicg(csr_array(np.diag(b)), b)[0]  # noqa: E731
    with pytest.raises(pir.Error, match=r"linalg\.bicg cannot be traced"):  # from within a branch
        pir.grad(lambda b: solve(b).sum())(np.ones(2))
