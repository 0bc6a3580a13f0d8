"""Several threads trace, differentiate and compile at the same time."""

import gc
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pir
from pir.scopes import collector_paused

THREADS = 4
PATIENCE = 60


def in_threads(task):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(task, range(THREADS)))


def decay(x, rate):
    """`sum(sin(x * rate**trips))`, where the number of trips depends on `x`."""
    while x.max() > 0.1:
        x = x * rate
    return np.sin(x).sum()


@pytest.mark.filterwarnings("ignore:.*cannot see into `wait`:pir.PerformanceWarning")
@pytest.mark.parametrize("sharing", ["different", "equal", "one function"])
def test_threads_compile_at_once(engine, sharing):
    barrier = threading.Barrier(THREADS, timeout=PATIENCE)

    def compiled(rate):
        def f(x):
            barrier.wait()  # every trace is now open, and stays so until all have their loop
            y = decay(x, rate)
            barrier.wait()
            return y

        return pir.jit(pir.value_and_grad(f), engine=engine)

    shared = compiled(0.5)

    def task(i):
        rate, x = 0.5 + 0.1 * i * (sharing == "different"), np.linspace(1, 1.2 + 0.2 * i, 3)
        value, gradient = (shared if sharing == "one function" else compiled(rate))(x)
        factor = rate ** np.ceil(np.log(0.1 / x.max()) / np.log(rate))
        np.testing.assert_allclose(value, decay(x, rate))
        np.testing.assert_allclose(gradient, factor * np.cos(x * factor))

    in_threads(task)
    assert gc.isenabled()


def test_a_trace_is_invisible_to_other_threads():
    builder = pir.Builder()
    builder.output("y", builder.input("x") * 2)
    program, seen = builder.finish(), []

    def f(x):
        with ThreadPoolExecutor(1) as pool:
            seen.append(float(pool.submit(program, 3.0).result()))
            seen.append(float(pool.submit(pir.numpy.sqrt, 4.0).result()))
        return program(x)

    assert pir.grad(pir.no_capture(f))(1.0) == 2
    assert seen == [6, 2]


def test_the_collector_ends_up_on_however_pauses_interleave(monkeypatch):
    first, second, isenabled = collector_paused(), collector_paused(), gc.isenabled

    def ask_and_be_overtaken():
        answer = isenabled()
        first.__exit__(None, None, None)
        return answer

    first.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", ask_and_be_overtaken)
        with second:
            pass
    assert gc.isenabled()


def test_capture_silences_only_its_own_recompilation(tmp_path, monkeypatch):
    source = tmp_path / "noisy.py"
    source.write_text("def f(x):\n    while x < 9 and 1 is 1:\n        x = x * 2\n    return x\n")
    namespace, compilations = {}, []
    with pytest.warns(SyntaxWarning):
        exec(compile(source.read_text(), str(source), "exec"), namespace)

    def compile_and_warn(*args, **kwargs):
        with pytest.raises(UserWarning):  # as another thread would, while this one compiles
            warnings.warn("of the user's", stacklevel=1)
        compilations.append(args)
        return compile(*args, **kwargs)

    monkeypatch.setattr("pir.capture.source.compile", compile_and_warn, raising=False)
    assert pir.grad(namespace["f"])(1.0) == 16
    assert compilations


def test_the_tables_do_not_depend_on_what_was_imported():
    """A fresh process sees the same ops and kernels before and after it imports every module."""
    script = """
import importlib, pkgutil
from concurrent.futures import ThreadPoolExecutor
import executor, pir
from executor import kernels
from pir.ir.definition import DEFINITIONS, lookup

with ThreadPoolExecutor(4) as pool:
    assert len(set(pool.map(lookup, ["pd_op.add"] * 4))) == 1
before = dict(DEFINITIONS), kernels.table()
for package in (pir, executor):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith(".mpi"):
            importlib.import_module(module.name)
assert before == (dict(DEFINITIONS), kernels.table())
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE)
