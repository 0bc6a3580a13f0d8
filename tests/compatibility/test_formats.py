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


@pytest.mark.parametrize("optimize", [False, True])
def test_the_checks_of_version_1_raise_what_they_did(engine, optimize):
    program = pir.load(HERE / "retired_ops.pir")
    run = Executor(program, engine, optimize=optimize).run
    assert run({"x": 3.0, "n": 0}) == {"z": 9}
    for x, n, error, message in [
        (-2.0, 0, ValueError, r"pir:7:5: -2.0 is negative$"),
        (3.0, 5, TypeError, r"pir:13:9: \{braces\} and 5 rows$"),
        (9.5, 0, pir.ConvergenceError, r"pir:23:9: no \{root\}; the error left is 0.5$"),
    ]:
        with pytest.raises(error, match=message):
            run({"x": x, "n": n})


def test_the_checks_of_version_1_can_be_built_and_are_lowered_to_assertions():
    b = pir.Builder()
    b.op("tensor.check", b.input("x") > 0, message="no")
    with pytest.raises(AssertionError, match="no"):
        b.finish()(-1.0)
    gradient = pir.differentiate(pir.load(HERE / "retired_ops.pir"), "x")
    assert gradient(3.0, 0) == (9, 6) and str(gradient).count("cf.assert") == 3
