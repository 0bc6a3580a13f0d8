"""Every op and function against NumPy or SciPy, and every derivative against finite differences.

A quick run takes a sample of each row's cases, and compiles to machine code only as many rows as
it takes to reach every op. `PIR_TEST_THOROUGH=1` runs every case of every row on both engines.
"""

import re
from functools import partial
from operator import attrgetter

import numpy as np
import pytest

import pir
from pir.ir.definition import DEFINITIONS
from tests.ops import harness
from tests.ops.table import ROWS

ANSWERED_WHILE_TRACING = {"can_cast", "finfo", "iinfo", "result_type"}
"""These give no array. `test_numpy.py` has them."""

# `norm(v, 0)` counts the elements that are not zero.
pytestmark = pytest.mark.filterwarnings(r"ignore:.*at linalg.norm\(v, 0\):pir.DerivativeWarning")

SMOOTH = [row for row in ROWS if harness.losses_of(row)]


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=attrgetter("expression"))


def check(row, engine, sampled):
    cases = harness.sample(row, harness.cases(row), sampled)
    losses = harness.sample(row, harness.losses_of(row), 1)
    harness.check(row, cases, losses, partial(pir.jit, engine=engine))


@each(ROWS)
def test_interpreter(row):
    check(row, "interpreter", 4)


@each(harness.covering(ROWS))
def test_native(row):
    check(row, "native", 2)


@each(harness.covering(SMOOTH))
def test_second_derivatives_and_forward_mode(row):
    for loss in harness.losses_of(row)[: None if harness.THOROUGH else 1]:

        def slope(floats, others, bound, loss=loss):
            function = partial(loss.traced, others=others, bound=bound)
            return pir.jvp(function, (floats,), (loss.direction,))[1]

        run = pir.jit(pir.value_and_grad(slope), engine="interpreter")
        ahead, here, behind = (run(loss.moved(h), loss.others, 99) for h in (1e-6, 0, -1e-6))
        curvature = (ahead[0] - behind[0]) / 2e-6
        assert here[0] == pytest.approx(loss.slope(), rel=1e-5, abs=1e-6), loss.case
        assert loss.along(here[1]) == pytest.approx(curvature, rel=1e-5, abs=1e-6), loss.case


def test_every_op_has_a_row():
    defined = {n for n, op in DEFINITIONS.items() if n.startswith("tensor.") and not op.expand}
    # Only passes and derivatives make these.
    derived = ["holomorphic", "overlap_add", "polar", "solve_lyapunov", "solve_stein", "warn"]
    derived += ["sparse_lu", "sparse_product", "sparse_solve"]  # tests/scipy has their checks
    assert defined.difference(*map(harness.ops_of, ROWS)) == {f"tensor.{x}" for x in derived}


@pytest.mark.parametrize("space", ["xp", "linalg", "special", "nn", "random", "debug"])
def test_every_function_has_a_row(space):
    module, text = harness.NAMES[space], " ".join(row.expression for row in ROWS)
    mentions = re.findall(rf"\b({space}|xp)\.(\w+)", text)
    used = [getattr(harness.NAMES[owner], name) for owner, name in mentions]
    functions = {name: getattr(module, name) for name in module.__all__}
    missing = {
        name
        for name, function in functions.items()
        if callable(function) and not isinstance(function, type) and function not in used
        if function is not getattr(np, name, None)
    }
    assert missing <= ANSWERED_WHILE_TRACING
