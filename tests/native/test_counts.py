"""That fusion and in-place updates happen: counts of loops, stored tensors and copies.

The native counts are taken while the code runs, so a step in a loop counts once for each trip.
"""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import pir
import pir.numpy as xp
from executor.native import blocks
from executor.native.program import Executable, NativeProgram, write_program
from executor.native.runtime import heap
from executor.native.runtime.meters import measure
from executor.native.values import tensors
from pir.devices import Device
from pir.passes.pipeline import Options, prepare_for_engine

A, B = np.random.default_rng(0).normal(size=(2, 40, 50))
V = np.linspace(1, 2, 500)


@pytest.fixture
def count(monkeypatch):
    """Runs a function natively, checks it against the interpreter, and gives the counts."""

    def meter(owner, name, what):
        plain = getattr(owner, name)

        def metered(*args, **kwargs):
            measure(what, lambda: 1)
            return plain(*args, **kwargs)

        monkeypatch.setattr(owner, name, metered)

    meter(blocks, "run_kernel", "loops")
    meter(tensors, "allocated", "stored")  # in a new block, or over an operand
    meter(heap, "recycle", "overwritten")
    meter(tensors.Buffer, "copied", "copies")

    def run(function, *arguments):
        program = prepare_for_engine(pir.trace(function, *arguments), "native", Options())
        module = write_program(program, metered=True)
        (found,) = NativeProgram(Executable.of(module))([np.asarray(x) for x in arguments])
        wanted = pir.jit(function, engine="interpreter")(*arguments)
        np.testing.assert_allclose(found, wanted, 1e-10, 1e-12)
        counts = Counter()
        for (_, what), counter in module.meters.items():
            counts[what] += counter.value
        return counts

    return run


def checked_sum(a, b):
    c = xp.exp(a) * b
    pir.debug.check(a[0, 0] == a[0, 0], "NaN")
    return xp.sum(c + 1)


@pytest.mark.parametrize(
    ("function", "loops", "stored"),
    [
        pytest.param(lambda a, b: xp.tanh(a * b + 1) - xp.exp(b) / 2, 1, 1, id="elementwise"),
        pytest.param(lambda a, b: xp.where(a > b[0], a, b[:, :1]) * 2, 1, 1, id="broadcasts"),
        pytest.param(lambda a, b: a.T[1:] * b.T[:-1] + a.T[:0:-1], 1, 1, id="views"),
        pytest.param(lambda a, b: xp.roll(a, 1, 0) + xp.roll(a, -1, 1) - b, 1, 1, id="stencil"),
        pytest.param(lambda a, b: a[xp.arange(40) // 2] * b, 2, 2, id="gather"),
        pytest.param(lambda a, b: xp.sum((a - b) ** 2), 1, 0, id="reduction"),
        pytest.param(lambda a, b: xp.sum(a * b) / xp.max(a * b), 1, 0, id="two reductions"),
        pytest.param(lambda a, b: xp.cumsum(a * b + 1, 1), 0, 1, id="scan"),
        pytest.param(lambda a, b: xp.concat([a * 2, b + 1]), 0, 1, id="join"),
        pytest.param(lambda a, b: a.T @ b, 0, 1, id="transposed product"),
        pytest.param(lambda a, b: pir.special.softmax(a * b, 1), 3, 5, id="softmax"),
        pytest.param(pir.grad(lambda a, b: xp.sum(xp.sin(a) * b)), 1, 1, id="gradient"),
        pytest.param(pir.vmap(lambda a, b: xp.sum(xp.exp(a) * b)), 1, 1, id="vmap"),
        pytest.param(checked_sum, 1, 0, id="across an assertion"),
    ],
)
def test_fusion(count, function, loops, stored):
    counts = count(function, A, B)
    assert (counts["loops"], counts["stored"], counts["copies"]) == (loops, stored, 0)


def test_a_result_overwrites_an_operand_that_ends(count):
    counts = count(lambda v, n: pir.fori_loop(0, n, lambda i, v: xp.sin(v) * 0.5 + 1, v), V, 9)
    assert (counts["loops"], counts["stored"], counts["overwritten"]) == (9, 9, 9)


def fill(v, n):
    return pir.fori_loop(1, n, lambda i, v: v.at[i].set(v[i - 1] * 0.5 + v[i]), v)


def fill_in_a_branch(v, n):
    def step(i, v):
        return pir.cond(i % 2 == 0, lambda: v.at[i].add(v[i - 1]), lambda: v)

    return pir.fori_loop(1, n, step, v)


def fill_in_an_inner_loop(v, n):
    return pir.fori_loop(0, n, lambda i, v: fill(v, i), v)


def sum_of_reads(v, n):
    return pir.fori_loop(0, n, lambda i, total: total + xp.sin(v[i]) * v[i + 1], 0.0)


UPDATES = {
    "set": fill,
    "in a branch": fill_in_a_branch,
    "in an inner loop": fill_in_an_inner_loop,
    "gradient of reads": pir.grad(sum_of_reads),
    "gradient of writes": pir.grad(lambda v, n: xp.sum(fill(v, n) ** 2)),
}


@pytest.mark.parametrize("name", UPDATES)
def test_native_updates_copy_at_most_the_input(count, name):
    counts = count(UPDATES[name], V, 40)
    assert counts["copies"] <= 1
    assert counts["stored"] <= 3


@pytest.mark.parametrize("name", UPDATES)
def test_the_interpreter_copies_no_more_for_more_trips(name, monkeypatch):
    copies, plain = [], Device.copy
    monkeypatch.setattr(Device, "copy", lambda self, x: copies.append(x.size) or plain(self, x))
    compiled, found = pir.jit(UPDATES[name], engine="interpreter"), []
    for trips in 4, 40:
        copies.clear()
        compiled(V, trips)
        found.append(copies.count(V.size))
    assert 1 <= found[0] == found[1] <= 3


def test_an_update_copies_a_tensor_that_is_read_afterwards(count):
    def step(i, v):
        return v.at[i].set(0.0) + v

    assert count(lambda v, n: pir.fori_loop(0, n, step, v), V, 9)["copies"] == 9


def test_a_large_output_is_computed_in_the_array_that_returns_it():
    def f(x):
        y, z = np.sin(x), np.cos(x)
        for i in range(1, 9):
            z[i] += y[i - 1]
        w = y.copy()
        w[0] = 5
        return y, z, y, x, w, y * z

    x = np.linspace(0, 1, 40_000)
    compiled = pir.jit(f)
    first, second = compiled(x), compiled(x + 1)
    np.testing.assert_allclose([first, second], [f(x), f(x + 1)], 1e-14)
    arrays = [x, *first, *second]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


def test_assembly_by_element_copies_no_array_on_each_trip(count):
    def assembled(x):
        matrix = sparse.lil_array((len(x), len(x)))
        for i in range(len(x)):
            matrix[i, i // 2] += x[i]
        return matrix.power(2).sum()

    assert count(pir.grad(assembled), V)["copies"] < 20
