"""Each routine gives what Python gives, and a gradient that differences confirm."""

import copy
import importlib.util
import sys
from pathlib import Path

import numpy as np
import optree
import pytest

import pir

_spec = importlib.util.spec_from_file_location("routines", Path(__file__).with_name("routines.py"))
routines = sys.modules["routines"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(routines)


def floats_of(args):
    leaves, structure = optree.tree_flatten(args)
    places = [i for i, x in enumerate(leaves) if np.asarray(x).dtype.kind == "f"]

    def rebuild(values):
        given = dict(zip(places, values, strict=True))
        return structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)])

    return [leaves[i] for i in places], rebuild


@pytest.mark.parametrize("name", routines.ROUTINES)
@pytest.mark.sampled(3)
def test_value_and_writes(name, engine):
    function, args = routines.ROUTINES[name]
    theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
    wanted = optree.tree_leaves((function(*theirs), theirs))
    found = optree.tree_leaves((pir.jit(function, engine=engine)(*ours), ours))
    assert len(found) == len(wanted)
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12, strict=True)


# The differences are too small to change a comparison, so they miss what a golden section does.
@pytest.mark.filterwarnings("ignore:.* through a search, .*cosh:pir.DerivativeWarning")
@pytest.mark.parametrize("name", [k for k, (_, a) in routines.ROUTINES.items() if floats_of(a)[0]])
@pytest.mark.sampled(3)
def test_gradient(name, engine):
    function, args = routines.ROUTINES[name]
    point, rebuild = floats_of(args)

    def loss(values):
        given = rebuild(values)
        result = function(*given)
        parts = optree.tree_leaves(values if result is None else result)
        return sum([np.sum(np.sin(0.3 + 0.1 * x)) for x in parts])

    before = copy.deepcopy(point)
    gradient = pir.jit(pir.grad(loss), engine=engine)(point)
    np.testing.assert_equal(point, before)
    rng = np.random.default_rng(0)
    for _ in range(2):
        step = [1e-6 * rng.normal(size=np.shape(x)) for x in point]
        up, down = (loss([x + s * d for x, d in zip(point, step, strict=True)]) for s in (1, -1))
        slope = sum(np.sum(g * d) for g, d in zip(gradient, step, strict=True))
        assert slope == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-13)
