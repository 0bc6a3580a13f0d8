"""A few short programs of the generator. `python -m tools.fuzz` runs as many as you like."""

import numpy as np
import pytest

from executor.kernels import registry
from tools.fuzz import layouts, loops
from tools.fuzz.checks import CHECKS, Trial
from tools.fuzz.shrinker import as_test, shrink


@pytest.mark.parametrize(("seed", "check"), list(enumerate(CHECKS, 9)))
@pytest.mark.sampled(3)
def test_random_program(seed, check, engine):
    Trial.draw(seed, engine, lines=32).check(check)


def test_planted_fault_is_found_shrunk_and_printed_as_a_test(monkeypatch):
    trials = (Trial.draw(seed, "interpreter", lines=32) for seed in range(100))
    trial = next(t for t in trials if "xp.cos(weigh" in t.source and t.tolerance < 1e-6)
    with monkeypatch.context() as patch:
        key = registry.KernelKey("tensor.sin", "numpy", np.dtype("float64"))
        patch.setitem(registry._BINDERS, key, lambda *_: lambda x: np.sin(x) * 1.01)
        with pytest.raises(AssertionError, match="the oracle says"):
            trial.check("gradients")
        small, scope = shrink(trial, "gradients", AssertionError), {}
        assert small.source.count("\n") < 12 < trial.source.count("\n")
        exec(as_test(small, "gradients"), scope)
        with pytest.raises(AssertionError, match="the oracle says"):
            scope[f"test_gradients_{trial.seed}"]("interpreter")
    scope[f"test_gradients_{trial.seed}"]("interpreter")


@pytest.mark.parametrize("seed", range(12))
def test_random_views_of_small_tensors(seed):
    layouts.check(seed)


@pytest.mark.parametrize("seed", range(4))
def test_random_loops_over_elements(seed):
    loops.check(seed)
