"""A few random programs on shards. `python -m tools.fuzz --check sharded` runs any number."""

import pytest

from tools.fuzz.checks import Trial
from tools.fuzz.sharded import sharded


@pytest.mark.parametrize("seed", range(106, 116))
def test_random_program_with_random_layouts(seed):
    sharded(Trial.draw(seed, "native" if seed % 5 == 0 else "interpreter", lines=40))
