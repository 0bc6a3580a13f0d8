"""A program that was saved in any version of the text format keeps its meaning."""

import math
from pathlib import Path

import pytest

import pir
from executor import Executor
from pir.ir.printer import VERSION

HERE = Path(__file__).parent


def stored_function(w):
    """What each `version_N.pir` computes, from x = [1, 1]."""
    v, i = [1.0, 1.0], 0
    while sum(v) < 10:
        v, i = [v[0] + math.sin(w), *v[1:]] if i % 2 else [*v, v[-1] * w], i + 1
    return sum(v) * 0.10000000149011612


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_program_of_each_format_version_runs(version, engine):
    program = pir.load(HERE / f"version_{version}.pir")
    value, gradient = Executor(program, engine).run({"x": [1, 1], "w": 1.5}).values()
    assert value == pytest.approx(stored_function(1.5), 1e-12)
    slope = (stored_function(1.5 + 1e-6) - stored_function(1.5 - 1e-6)) / 2e-6
    assert gradient == pytest.approx(slope, 1e-7)
