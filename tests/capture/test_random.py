"""Random Python programs agree with Python. `python -m tools.fuzz.capture` runs more."""

import pir
from tools.fuzz.capture.shrinker import shrink
from tools.fuzz.capture.trial import AGREED, FAILED, MOST_REFUSED, REFUSED, judge_seed
from tools.fuzz.capture.world import Call, Program, is_intended, outcomes_in_python
from tools.fuzz.capture.writer import program_of

SEEDS = {"interpreter": range(80), "native": range(80, 92)}


def test_random_programs():
    """`python -m tools.fuzz.capture --show SEED --engine ENGINE` explains a failure."""
    verdicts = {(seed, x): judge_seed(seed, x) for x, seeds in SEEDS.items() for seed in seeds}
    assert not {key: x.detail for key, x in verdicts.items() if x.outcome == FAILED}
    refusals = {key: x.detail for key, x in verdicts.items() if x.outcome == REFUSED}
    assert len(refusals) <= MOST_REFUSED * len(verdicts), refusals


def test_python_agrees_with_itself_and_raises_only_on_purpose():
    for seed in range(40):
        assert judge_seed(seed, "python").outcome == AGREED
        errors = [outcome.error for outcome in outcomes_in_python(program_of(seed))]
        assert all(error is None or is_intended(error) for error in errors), seed


def test_a_lost_effect_is_found_and_shrunk(monkeypatch):
    def forgetful(function, engine):
        def call(*args):
            result = function(*args)
            del function.__globals__["history"][1:]
            return result

        return call

    monkeypatch.setattr(pir, "jit", forgetful)
    head = "history = [0]\n\ndef function(a, b, x, y, n):\n"
    body = "    y += 1\n    if x > 0:\n        history.append(x)\n    return x, y\n"
    program = Program(head + body, (Call((), "0, 0, 1.0, 2.0, 3"),) * 2, "jit")
    small, verdict = shrink(program, "native")
    assert verdict[:2] == (FAILED, "state") and len(small.calls) == 1
    assert small.source == head + "    history.append(x)\n    return (x,)\n"
