"""Every op and function against NumPy or SciPy, and every derivative against finite differences.

A quick run takes a sample of each row's cases. `PIR_TEST_THOROUGH=1` takes them all.
"""

import re
from functools import partial
from operator import attrgetter

import numpy as np
import pytest

import pir
from pir import numpy as xp
from pir.ir.definition import DEFINITIONS
from tests.ops import harness
from tests.ops.table import ROWS

expression = attrgetter("expression")

ANSWERED_WHILE_TRACING = {"can_cast", "finfo", "iinfo", "result_type"}
"""These give no array. `test_numpy.py` has them."""


@pytest.mark.parametrize("row", ROWS, ids=expression)
def test_values_and_gradients(row, engine):
    cases = harness.sample(row, harness.cases(row), 2 if engine == "native" else 5)
    losses = harness.sample(row, harness.losses_of(row), 1)
    harness.check(row, cases, losses, partial(pir.jit, engine=engine))


SMOOTH = [row for row in ROWS if harness.losses_of(row)]


@pytest.mark.parametrize("row", SMOOTH if harness.THOROUGH else SMOOTH[::4], ids=expression)
def test_second_derivatives(row):
    for loss in harness.losses_of(row)[: None if harness.THOROUGH else 1]:

        def slope(floats, others, bound, loss=loss):
            return loss.along(pir.grad(loss.traced)(floats, others, bound), xp)

        run = pir.jit(pir.value_and_grad(slope), engine="interpreter")
        ahead, here, behind = (run(loss.moved(h), loss.others, 99) for h in (1e-6, 0, -1e-6))
        wanted = (ahead[0] - behind[0]) / 2e-6
        assert loss.along(here[1]) == pytest.approx(wanted, rel=1e-5, abs=1e-6), loss.case


def test_every_op_has_a_row():
    missing = {name for name in DEFINITIONS if name.startswith("tensor.")}
    for row in ROWS:
        for case in (harness.Case("float64", "dynamic"), harness.Case("int64", "plain")):
            given = harness.arguments(row, case)
            if case in harness.cases(row) and not isinstance(
                harness.expected(row, given), Exception
            ):
                program = pir.trace(partial(harness.traced, row, case), given, 99)
                missing -= {op.name for op in program.block.walk()}
    # Derivative rules alone make this one, so finite differences are its check.
    assert missing == {"tensor.overlap_add"}


@pytest.mark.parametrize("space", ["xp", "linalg", "special", "nn", "random", "debug"])
def test_every_function_has_a_row(space):
    module, text = harness.NAMES[space], " ".join(row.expression for row in ROWS)
    used = [getattr(module, name) for name in re.findall(rf"\b{space}\.(\w+)", text)]
    functions = {name: getattr(module, name) for name in module.__all__}
    missing = {
        name
        for name, function in functions.items()
        if callable(function) and not isinstance(function, type) and function not in used
        if function is not getattr(np, name, None)
    }
    assert missing <= ANSWERED_WHILE_TRACING
