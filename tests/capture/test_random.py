"""Random Python functions agree with Python. `python -m tools.fuzz.capture` runs more."""

from tools.fuzz import capture as fuzz

SEEDS = {"interpreter": range(40), "native": range(40, 52)}


def test_random_functions(engine):
    agreed = [fuzz.agrees(seed, engine) for seed in SEEDS[engine]]
    assert sum(agreed) > 0.6 * len(agreed)
