"""Holds a function that calls NumPy or SciPy to plain Python, under every transform.

The function takes one real array, and may return any pytree of arrays, complex ones too.
"""

import inspect

import numpy as np
import optree
import pytest

import pir
from tests.ops.harness import THOROUGH

ENGINES = ["interpreter", "native"] if THOROUGH else ["interpreter"]
STEP = 1e-6


def each(functions, every=1):
    """Parametrise a test by all of these lambdas in a thorough run, and else by a sample."""
    chosen = functions if THOROUGH else functions[::every]
    names = [" ".join(inspect.getsource(f).partition(": ")[2].split())[:60] for f in chosen]
    return pytest.mark.parametrize("function", chosen, ids=names)


def point(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def assert_same(found, wanted):
    for x, y in zip(*map(optree.tree_leaves, (found, wanted)), strict=True):
        x, y = np.asarray(x), np.asarray(y)
        np.testing.assert_equal((x.shape, x.dtype), (y.shape, y.dtype))
        tolerance = 500 * np.finfo(y.dtype).resolution if y.dtype.kind in "fc" else 0
        np.testing.assert_allclose(x * 1, y * 1, tolerance, tolerance * np.abs(y).max(initial=1))


def check_values(function, x, engine):
    assert_same(pir.jit(function, engine=engine)(x), function(x))


def check_unknown_sizes(function, x, engine):
    hidden = pir.jit(lambda x, bound: function(x[(slice(bound),) * x.ndim]), engine=engine)
    assert_same(hidden(x, 99), function(x))


def check_transforms(function, x, engine):
    """Reverse and forward mode, both second orders that end in reverse, and `vmap`."""
    leaves = [np.asarray(y) for y in optree.tree_leaves(function(x))]
    weights = [point((2, *y.shape), 1) * (y.dtype.kind in "fc") for y in leaves]
    v = point(x.shape, 2)

    def loss(x):
        total = 0.0
        for y, w in zip(optree.tree_leaves(function(x)), weights, strict=True):
            total = total + np.sum(w[0] * np.real(y) + w[1] * np.imag(y))
        return total

    def slope(x):
        return pir.jvp(loss, (x,), (v,))[1]

    def everything(x, lanes):
        curvatures = pir.grad(slope)(x), pir.grad(lambda x: np.vdot(pir.grad(loss)(x), v))(x)
        return slope(x), curvatures, pir.vmap(pir.grad(loss))(lanes)

    lanes = np.array([x, x + STEP * v, x - STEP * v])
    forward, curvatures, gradients = pir.jit(everything, engine=engine)(x, lanes)
    expected = (loss(lanes[1]) - loss(lanes[2])) / (2 * STEP)
    np.testing.assert_allclose([forward, np.vdot(gradients[0], v)], expected, rtol=1e-5)
    change = (gradients[1] - gradients[2]) / (2 * STEP)
    for found in curvatures:
        np.testing.assert_allclose(found, change, 1e-5, 1e-5 * np.abs(change).max(initial=1))
