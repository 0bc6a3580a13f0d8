"""A few seeds of the generator. `python -m tools.fuzz` runs as many as you like."""

import pytest

from tools.fuzz.checks import CHECKS, Trial


@pytest.mark.parametrize("seed", range(8))
def test_random_program(seed, engine):
    trial = Trial(seed, engine)
    for check in CHECKS.values():
        check(trial)
