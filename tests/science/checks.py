"""Holds a program to plain Python in value, and to central differences in gradient."""

import numpy as np

import pir


def slope(function, x, direction, step):
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def check_program(function, x, engine, *, rtol=1e-9, gradient_rtol=1e-5, step=1e-6):
    """`function` maps the real array `x` to a real number. Slopes are along random directions."""
    x = np.asarray(x, float)
    value, gradient = pir.jit(pir.value_and_grad(function), engine=engine)(x.copy())
    np.testing.assert_allclose(value, function(x.copy()), rtol=rtol)
    for direction in np.random.default_rng(0).normal(size=(2, *x.shape)):
        expected = slope(function, x, direction, step)
        assert expected != 0
        np.testing.assert_allclose(np.vdot(gradient, direction), expected, rtol=gradient_rtol)
