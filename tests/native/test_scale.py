"""Programs that are long, wide or deep. Sizes are such that a worse than linear cost would hang."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
from executor.native import chunks
from executor.native.llvm import code
from pir.ir.dtypes import FLOAT64
from pir.ir.types import INDEX, TensorType

ROOT = Path(__file__).parents[2]


def test_a_fused_loop_in_which_each_value_is_used_twice():
    def logistic(y):
        for _ in range(100):
            y = 3.2 * y * (1 - y)
        return y

    y = np.linspace(0.1, 0.9, 100).reshape(10, 10)
    np.testing.assert_array_equal(pir.jit(logistic, capture=False)(y), logistic(y))


def test_a_long_chain_compiles_from_deep_in_pythons_stack():
    def chain(y):
        for _ in range(200):
            y = y * 1.001
        return y

    def descend(levels):
        return descend(levels - 1) if levels else pir.jit(chain, capture=False)(np.ones(100))

    np.testing.assert_array_equal(descend(400), chain(np.ones(100)))


def test_a_nest_in_which_every_loop_grows_its_state():
    b = pir.Builder()
    x = b.input("x", (1,))

    def level(depth, y):
        def body(i, y, z):
            z = b.op("tensor.concat", z, z)
            return False, i + 1, (level(depth - 1, y) if depth else y) + b.op("tensor.sum", z), z

        return b.loop(x[0] > 0, [0, y, x], body, [INDEX, y.type, TensorType((-1,), FLOAT64)])[1]

    b.output("y", level(29, x[0]))
    results = Executor(pir.differentiate(b.finish(), "x"), "interpreter").run({"x": [1.5]})
    assert (results["y"], results["grad_x"]) == (61 * 1.5, 61)


def test_one_stack_with_thousands_of_pushes_and_pops():
    b = pir.Builder()
    x, (_, inlet, outlet) = b.input("x"), b.op("cf.create_stack")
    for _ in range(4000):
        b.op("cf.push", inlet, x)
    b.output("y", sum(b.op("cf.pop", outlet) for _ in range(4000)))
    assert Executor(b.finish(), "interpreter", optimize=False).run({"x": 0.5})["y"] == 2000


def test_a_join_of_hundreds_of_pieces(engine):
    def join(x):
        return xp.concat([x[k % 3 :] * k for k in range(300)])

    x, weights = np.arange(3.0), np.arange(600.0)
    slopes = np.stack([np.concatenate([row[k % 3 :] * k for k in range(300)]) for row in np.eye(3)])
    both = pir.value_and_grad(lambda x: join(x) @ weights)
    value, gradient = pir.jit(both, engine=engine, capture=False)(x)
    np.testing.assert_array_equal(gradient, slopes @ weights)
    assert value == x @ slopes @ weights


def wide_loop(variables, size):
    b = pir.Builder()
    x = b.input("x", (size,))

    def body(i, *state):
        return i < 2, i + 1, *state[1:], state[0] * state[-1]

    state = b.loop(True, [0, x + 1, *[x] * (variables - 2), x * x], body)
    b.output("y", b.op("tensor.sum", state[-1] + state[-2] + state[-3]))
    return b.finish()


@pytest.mark.parametrize("size", [1, 32, 40])
def test_a_loop_with_hundreds_of_variables(size):
    program, x = wide_loop(320, size), np.linspace(0.5, 1, size)
    found = Executor(program, optimize=False).run({"x": x})["y"]
    np.testing.assert_allclose(found, np.sum((x + 1) * x * x * (1 + x + x * x)))


@pytest.mark.parametrize("on_stack", [0, 1 << 14])
def test_values_of_every_kind_cross_between_chunks(on_stack, monkeypatch):
    def f(x, small):
        def body(state):
            grown, big, small = state
            big = pir.cond(big[0] > 1, lambda: big.at[0].set(0.5), lambda: big * x[1])
            return xp.concat([grown, big[:2] * small[0]]), xp.sin(big) + x, small * small[::-1]

        grown, big, small = pir.while_loop(lambda s: s[0].size < 9, body, (x[:1], x, small))
        return grown.sum() * big.sum() + small.sum()

    given, gradient = (np.linspace(0.5, 2, 50), np.array([0.5, 1, 1.5])), pir.grad(f, (0, 1))
    monkeypatch.setattr(chunks, "MAX_CHUNK_OPS", 3)
    monkeypatch.setattr(chunks, "_ON_STACK", on_stack)
    pairs = zip(
        *(pir.jit(gradient, engine=e)(*given) for e in ("native", "interpreter")), strict=True
    )
    for found, wanted in pairs:
        np.testing.assert_allclose(found, wanted, 1e-12)


def test_more_than_the_c_stack_holds_is_refused(monkeypatch):
    monkeypatch.setattr(code, "_MAX_STACK_BYTES", 10_000)
    with pytest.raises(pir.Error, match="too many small tensors"):
        Executor(wide_loop(50, 32), optimize=False).run({"x": np.ones(32)})


def test_a_fault_with_more_sizes_than_there_is_room_to_note():
    b = pir.Builder()
    x, indices = b.input("x", (1,) * 12), [b.input(f"i{k}", (-1,) * 12, "int64") for k in range(12)]
    b.output("y", x[tuple(indices)])
    given = {f"i{k}": np.zeros((1,) * 11 + (2 + k % 2,), int) for k in range(12)}
    run = Executor(b.finish(), optimize=False).run
    with pytest.raises(pir.Error, match=r"broadcast, found \[1, .*\?\]"):
        run({"x": np.ones(x.shape), **given})
    assert run({"x": np.ones(x.shape), **dict.fromkeys(given, given["i0"])})["y"].sum() == 2


GUARDED = """
import numpy as np, pir, tools.fuzz.guard_pages
from executor.native.llvm.registers import constant
from executor.native.values.tensors import Buffer
tools.fuzz.guard_pages.install()
f = lambda x: pir.while_loop(lambda y: y[0] < 10, lambda y: y * x, x).sum()
print(pir.jit(pir.grad(f))(np.full(7, 1.5))[0], flush=True)
place = Buffer._place
Buffer._place = lambda self, index: place(self, index) + constant(1)
pir.jit(f)(np.full(7, 1.5))
"""


def test_guard_pages_pass_sound_code_and_catch_a_planted_overrun():
    done = subprocess.run([sys.executable, "-c", GUARDED], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.returncode) == ("45.5625\n", -11)


def test_long_stacks_grow_in_place_and_are_taken_over_by_the_next_call(monkeypatch):
    monkeypatch.setenv("PIR_MEMORY_LIMIT", "80M")  # two copies of the stack would not fit
    gradient = pir.jit(pir.grad(lambda x, n: pir.fori_loop(0, n, lambda _, y: y * x, x)))
    for trips in (5_000_000, 600_000, 5_000_000):
        np.testing.assert_allclose(gradient(1 + 1e-7, trips), (trips + 1) * (1 + 1e-7) ** trips)
    with pytest.raises(MemoryError, match="checkpoints"):
        gradient(1.0, 20_000_000)
