"""What only native calls have: a stack that can run out, fuel, and references that change hands."""

import _thread
import subprocess
import sys
import threading

import numpy as np
import pytest

import pir
from executor import Executor
from executor.native import chunks

FLOAT, INT = ((), "float64"), ((), "int64")


def program_of(b, function, **types):
    inputs = [b.input(name, *type) for name, type in types.items()]
    for i, result in enumerate(b.call(function, *inputs)):
        b.output(f"out{i}", result)
    return b.finish()


def test_ctrl_c_stops_a_recursion_whose_calls_are_in_separate_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNK_OPS", 5)
    b = pir.Builder()
    f = b.function("tree", [FLOAT, INT], [FLOAT])

    def split(x, n):
        for _ in range(2):
            for _ in range(6):
                x = x * x + 0.1
            (x,) = b.call(f, x, n - 1)
        return [x]

    b.define(f, lambda x, n: b.branch(n == 0, lambda: [x], lambda: split(x, n)))
    run = Executor(program_of(b, f, x=FLOAT, n=INT), "native").run
    run({"x": 0.1, "n": 1})
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        run({"x": 0.1, "n": 200})


WIDE_RECURSION = """
import contextlib, threading, pir
from executor import Executor

b, count = pir.Builder(), 2500
f = b.function("wide", [((), "float64")] * count, [((), "float64")])
b.define(f, lambda *xs: [b.call(f, *xs[1:], xs[0])[0] + xs[0]])
b.output("y", *b.call(f, *[b.input("x")] * count))
run = Executor(b.finish(), "native").run

def runaway():
    try:
        run({"x": 1.0})
    except RecursionError:
        print("refused")

runaway()
for kibibytes in range(40, 88, 4):
    with contextlib.suppress(ValueError):  # the smallest stack depends on Python's version
        threading.stack_size(kibibytes << 10)
    (thread := threading.Thread(target=runaway)).start()
    thread.join()
"""


def test_the_stack_check_counts_the_arguments_of_a_call():
    done = subprocess.run([sys.executable, "-c", WIDE_RECURSION], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["refused"] * 13), done.stderr


@pytest.mark.parametrize("size", [3, 100, -1])
def test_one_array_as_several_arguments_and_results(size):
    def shuffled(x, y, n):
        if n == 0:
            return x, x
        first, second = shuffled(x, x, n - 1)
        return np.append(first[:-1], y[0]), second + x

    b, vector = pir.Builder(), ((size,), "float64")
    f = b.function("shuffled", [vector, vector, INT], [vector, vector])

    def deeper(x, y, n):
        first, second = b.call(f, x, x, n - 1)
        return [b.op("tensor.index_set", first, y[0], key=-1), second + x]

    b.define(f, lambda x, y, n: b.branch(n == 0, lambda: [x, x], lambda: deeper(x, y, n)))
    x, y = np.random.default_rng(0).normal(size=(2, 50 if size < 0 else size))
    wanted, program = shuffled(x, y, 4), program_of(b, f, x=vector, y=vector, n=INT)
    found = Executor(program, "native").run({"x": x, "y": y, "n": 4})
    np.testing.assert_array_equal(list(found.values()), wanted)
