"""Any caller's stack will do. A crash would end the tests, so these run as scripts."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

EVERYTHING = """
import contextlib, pickle, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, pir

def nest(x, depth=20):
    return pir.cond(x > 0, lambda: nest(x * x, depth - 1), lambda: x) if depth else x

def looped(x):
    while x.sum() < 100:
        x = np.sort(x * 1.5)
    return x.sum()

def everything():
    xs = list(np.random.default_rng(0).normal(size=(60, 32)))
    assert np.array_equal(pir.jit(lambda xs: [np.argsort(x) for x in xs])(xs), np.argsort(xs))
    program = pir.parse(str(pir.trace(nest, 1.0)))
    pir.verify(program)
    assert pir.differentiate(program, "x")(-1.0) == (-1, 1)
    assert pir.vjp(looped, np.ones(2))[0] == looped(np.ones(2))
    for engine in "native", "interpreter":
        assert pir.jit(np.linalg.inv, engine=engine)(np.eye(400)).sum() == 400
        ask = pir.jit(lambda: pir.callback(threading.get_ident, np.uint64(0)), engine=engine)
        assert ask() == threading.get_ident()
        with contextlib.suppress(IndexError):
            pir.jit(lambda x, i: x[i], engine=engine)(np.ones(3), 5)
            raise AssertionError("an error must get back to the thread's own stack")

for kibibytes in 256, 128, 64, 32:
    with contextlib.suppress(ValueError):  # the smallest stack depends on Python's version
        threading.stack_size(kibibytes << 10)
with ThreadPoolExecutor(1) as pool:
    pool.submit(everything).result()
"""

LANES = """
import os, numpy as np, pir
os.environ["PIR_NUM_THREADS"] = "3"

def lane(x, n):
    parts = [x + i for i in range(60)]
    for _ in range(n):
        parts = [np.sort(part) for part in parts]
    return sum(parts)

x, trips = np.random.default_rng(0).normal(size=(400, 32)), np.arange(400) % 3 + 20
assert np.allclose(pir.jit(pir.vmap(lane))(x, trips), 60 * np.sort(x) + sum(range(60)))
"""


def run(script, folder, launcher=()):
    (file := folder / "script.py").write_text(f"import sys; sys.path[0] = {str(ROOT)!r}\n{script}")
    done = subprocess.run([*launcher, sys.executable, file], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_smallest_thread_can_trace_compile_and_run(tmp_path):
    run(EVERYTHING, tmp_path)


def test_workers_do_not_inherit_a_small_limit(tmp_path):
    run(LANES, tmp_path, launcher=["sh", "-c", 'ulimit -s 256 && exec "$@"', "sh"])
