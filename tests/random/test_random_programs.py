"""A few short programs of the generator. `python -m tools.fuzz` runs as many as you like."""

import pytest

from tools.fuzz.checks import CHECKS, Trial


@pytest.mark.parametrize(("seed", "check"), list(enumerate([*CHECKS] * 2)))
def test_random_program(seed, check, engine):
    CHECKS[check](Trial(seed, engine, lines=32))
