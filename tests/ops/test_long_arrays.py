"""Functions that take another way for a long array than for those of the table."""

import numpy as np
import pytest

import pir

X = np.random.default_rng(0).normal(size=(2, 5000))


def test_a_long_sort_has_a_derivative_in_both_modes(engine):
    order, weights = np.argsort(X), np.cos(np.arange(X.size)).reshape(X.shape)
    slope = pir.jit(pir.grad(lambda x: (np.sort(x) * weights).sum()), engine=engine)(X)
    np.testing.assert_array_equal(np.take_along_axis(slope, order, 1), weights)
    _, tangent = pir.jit(lambda x: pir.jvp(np.sort, [x], [weights]), engine=engine)(X)
    np.testing.assert_array_equal(tangent, np.take_along_axis(weights, order, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_histogram_puts_what_is_beside_an_edge_on_its_side(dtype, engine):
    def counts(x):
        return np.histogram(x, 777, (-0.3, 1.1))

    compiled = pir.jit(counts, engine=engine)
    _, edges = compiled(np.zeros(3 * 778 + 3, dtype))
    near = [np.nextafter(edges, dtype(side)) for side in (-9, 9)]
    x = np.concatenate([edges, *near, [np.inf, -np.inf, np.nan]]).astype(dtype)
    np.testing.assert_array_equal(compiled(x)[0], np.histogram(x[:-3], edges)[0])


@pytest.mark.parametrize("share", [0.001, 0.5, 1])
def test_nonzero_of_a_long_mask(share):
    mask = np.abs(X[0]) % 0.01 < 0.01 * share
    np.testing.assert_array_equal(pir.jit(np.flatnonzero)(mask), np.flatnonzero(mask))
