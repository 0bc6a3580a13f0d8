"""Runs the op table and random programs as exported code, and compares with the interpreter.

python -m tools.standalone --target aarch64-linux-gnu
"""

import io
import itertools
import random
import sys
import warnings
from collections import Counter
from contextlib import redirect_stdout
from functools import partial

import click
import numpy as np

import pir
from executor import Executor
from tests.ops import harness
from tests.ops.table import ROWS
from tools.fuzz import loops
from tools.fuzz.checks import Trial
from tools.standalone import driver


def outcome(program, arrays, toolchain, compare):
    try:
        inputs = dict(zip(program.inputs, arrays, strict=True))
        wanted = list(Executor(program, "interpreter").run(inputs).values())
    except pir.Error as error:
        wanted = error
    try:
        found, _ = driver.run(program, arrays, toolchain)
    except driver.MissingLibrary:
        return "lack BLAS"
    except driver.Failed as failure:
        assert isinstance(wanted, pir.Error), failure
        assert str(failure).startswith(wanted.location.short), (failure, wanted)
        return "fail alike"
    except pir.Error as error:
        if "a C program does not have" not in error.message:
            raise
        return "need Python"
    assert not isinstance(wanted, pir.Error), wanted
    compare(found, wanted)
    return "agree"


def _traced(function, *args):
    return pir.trace(pir.no_capture(function), *args), harness.optree.tree_leaves(args)


def table_row(row, toolchain):
    """One program has all the cases that have a value, and all the gradients."""
    good, counts = [], []
    for case in harness.cases(row):
        given = harness.arguments(row, case)
        try:
            program, arrays = _traced(partial(harness.traced, row, case), given, np.array(99))
            Executor(program, "interpreter").run(dict(zip(program.inputs, arrays, strict=True)))
        except pir.Error:
            continue
        good.append((case, given))
        counts.append(len(program.outputs))
    losses = harness.losses_of(row)

    def everything(inputs, points, bound):
        cases = zip(good, inputs, strict=True)
        values = [harness.traced(row, case, given, bound) for (case, _), given in cases]
        pairs = zip(losses, points, strict=True)
        return values, [pir.grad(loss.traced)(*point, bound) for loss, point in pairs]

    def compare(found, wanted):
        ends = list(itertools.accumulate(counts, initial=0))
        for (case, _), (start, stop) in zip(good, itertools.pairwise(ends), strict=True):
            harness.compare(row, case, found[start:stop], wanted[start:stop])
        _close(found[ends[-1] :], wanted[ends[-1] :])

    if not any(counts):
        return "have no value"
    points = [(loss.floats, loss.others) for loss in losses]
    program, arrays = _traced(everything, [given for _, given in good], points, np.array(99))
    return outcome(program, arrays, toolchain, compare)


def _close(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, 1e-9, 1e-9, strict=True)


def nested_program(seed, toolchain):
    """Every other one has -1 for all its sizes."""
    trial = Trial.draw(seed, "interpreter", 60)
    program = trial.widened() if seed % 2 else trial.program
    gradient = pir.differentiate(program, list(program.inputs))
    return outcome(gradient, trial.arguments, toolchain, partial(trial.same, "the gradient"))


def element_loop(seed, toolchain):
    _, f, arguments = loops.draw(seed)
    arrays = list(map(np.asarray, arguments))
    return outcome(pir.trace(pir.value_and_grad(f, (0, 1)), *arrays), arrays, toolchain, _close)


@click.command(help=__doc__)
@click.option("--target", type=click.Choice(list(driver.TOOLCHAINS)), default="host")
@click.option("--rows", default=len(ROWS), help="How many rows of the op table to sample.")
@click.option("--count", default=300, help="How many programs to take from each fuzzer.")
@click.option("--seed", default=0)
def main(target, rows, count, seed):
    warnings.simplefilter("ignore", pir.DerivativeWarning)
    seeds, failures = range(seed, seed + count), 0
    sample = random.Random(seed).sample(ROWS, min(rows, len(ROWS)))
    for check, subjects in [(table_row, sample), (nested_program, seeds), (element_loop, seeds)]:
        tally = Counter()
        for subject in subjects:
            try:
                with redirect_stdout(io.StringIO()):  # some rows print
                    tally[check(subject, driver.TOOLCHAINS[target])] += 1
            except Exception as error:
                tally["differ"] += 1
                name = getattr(subject, "expression", subject)
                print(f"{check.__name__} {name}: {' '.join(repr(error).split())[:600]}", flush=True)
        failures += tally["differ"]
        print(f"{check.__name__}: {', '.join(f'{n} {x}' for x, n in tally.items())}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
