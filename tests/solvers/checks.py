"""Holds a function that calls SciPy's solvers to SciPy itself."""

import inspect
import re

import numpy as np
import pytest

import pir
from pir.tracing import trees
from tests.ops.harness import THOROUGH

TIGHT = {"rtol": 1e-10, "atol": 1e-10}


def sampled(cases, always=1):
    """By default only the first few, since each takes a compilation."""
    names = list(cases) if THOROUGH else list(cases)[:always]
    return pytest.mark.parametrize("case", [pytest.param(cases[name], id=name) for name in names])


def compiled(function, engine="interpreter"):
    """The interpreter starts sooner, and serves where little is computed."""
    return pir.jit(function, engine=engine)


def assert_same(function, x, rtol, atol=0, engine="interpreter"):
    found, wanted = (trees.flatten(f(x))[0] for f in (compiled(function, engine), function))
    for a, b in zip(found, wanted, strict=True):
        if b is None or isinstance(b, str):
            assert a == b
        else:
            assert np.shape(a) == np.shape(b)
            np.testing.assert_allclose(a * 1, b * 1, rtol=rtol, atol=atol)


def assert_derivatives(function, exact, x, rtol, engine="native"):
    """Both modes, the second derivative and `vmap`, against differences of a closed form."""

    def everything(x):
        slopes = pir.grad(function)(x), pir.jvp(function, (x,), (1.0,))[1]
        if not THOROUGH:
            return slopes
        return *slopes, pir.hessian(function)(x), *pir.vmap(pir.grad(function))(np.array([x, x]))

    h = 1e-3
    values = np.array([exact(x + i * h) for i in range(-2, 3)])
    slope, bend = values @ [1, -8, 0, 8, -1] / 12 / h, values @ [-1, 16, -30, 16, -1] / 12 / h**2
    found = compiled(everything, engine)(x)
    np.testing.assert_allclose(found[:2] + found[3:], slope, rtol=rtol)
    np.testing.assert_allclose(found[2:3], bend, rtol=1000 * rtol)


def assert_options(function, call, options, refused, rtol):
    """Each of SciPy's optional parameters is compared with SciPy, or is refused by name."""
    parameters = inspect.signature(function).parameters.values()
    optional = {p.name for p in parameters if p.default is not p.empty}
    assert optional <= {name for given in (*options, *refused) for name in given}
    for given in options if THOROUGH else ():
        assert_same(lambda x, given=given: call(x, **given), 0.5, rtol, rtol, "native")
    for given in refused:
        with pytest.raises(pir.Error, match=re.escape(f"`{next(iter(given))}`")):
            pir.grad(lambda x, given=given: np.sum(call(x, **given)[0]))(0.5)
