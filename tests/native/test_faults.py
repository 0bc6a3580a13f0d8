"""Whatever goes wrong in a run ends in a message, and the function can be called again."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
from executor.native.ops import lapack, products
from executor.native.runtime import heap


def power(x):
    return pir.while_loop(lambda y: y < 10, lambda y: y * x, x)


def test_a_fault_names_the_op_the_line_and_the_trip(engine):
    def total(v):
        return pir.while_loop(lambda s: s[1] < 100, lambda s: (s[0] + 1, s[1] + v[s[0]]), (0, 0.0))

    compiled = pir.jit(total, engine=engine)
    line = total.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=rf"faults.py:{line}: tensor.index: .* \(on trip 51\)$"):
        compiled(np.ones(50))
    assert compiled(np.full(50, 10.0)) == (10, 100.0)


def test_max_trips(engine):
    executor = Executor(pir.trace(power, 1.5), engine, max_trips=5)
    assert executor.run({"x": 1.5})["out0"] == 11.390625
    with pytest.raises(pir.Error, match="limit of 5 trips"):
        executor.run({"x": 1.4})


def test_an_endless_loop_runs_out_of_memory_politely(monkeypatch, engine):
    monkeypatch.setenv("PIR_MEMORY_LIMIT", "20M")
    gradient = pir.jit(pir.grad(lambda x: power(x).sum()), engine=engine)
    with pytest.raises(MemoryError, match="checkpoints") as raised:
        gradient(1.0)
    assert isinstance(raised.value, pir.Error)
    assert gradient(1.5) == 45.5625


@pytest.mark.parametrize("size", [-1, 2**40, 2**62, -(2**63)])
def test_sizes_that_no_memory_holds(engine, size):
    filled = pir.jit(lambda n: xp.ones((n, n)) * n, engine=engine)
    with pytest.raises(pir.Error):
        filled(size)
    assert filled(2).tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("size", [2**57, 2**62, 2**63 - 512, 2**63 - 1])
def test_a_range_that_no_memory_holds_is_not_empty(engine, size):
    with pytest.raises(pir.Error, match="too large for any memory"):
        pir.jit(xp.arange, engine=engine)(size)


def sines(x, n):
    total = 0.0
    for i in range(n):
        for j in range(3000):
            total += np.sin(x[j] * i)
    return total


ENDLESS = {
    "vectors": lambda x: sines(x, (x[0] * 1e12).astype(int)),
    "shares": lambda x: sines(x, 10**10),
    "scalars": lambda x: power(x[0]),
    "lanes": lambda x: pir.vmap(power)(x),
    "one kernel": lambda x: xp.sum(xp.sin(xp.arange(10**6)[:, None] + x[0] * xp.arange(10**6))),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c(name):
    class Stop(KeyboardInterrupt):
        pass

    poll = heap._do_nothing.__code__

    def stop(*_):
        if sys._getframe(1).f_code is poll:  # and not while compiling
            raise Stop

    compiled, done = pir.jit(ENDLESS[name]), threading.Event()

    def press():
        while not done.wait(0.3):
            os.kill(os.getpid(), signal.SIGINT)

    old, finger = signal.signal(signal.SIGINT, stop), threading.Thread(target=press)
    finger.start()
    try:
        with pytest.raises(Stop):
            compiled(np.ones(5000))
    finally:
        done.set()
        finger.join()
        signal.signal(signal.SIGINT, old)


def test_awkward_inputs_are_read_and_left_alone(engine):
    def function(a, b):
        return a.at[0].set(-1.0) + b, a

    compiled, plain = pir.jit(function, engine=engine), np.arange(40.0)
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), offset=1)
    strided = np.repeat(plain, 2)[::2]
    for x in unaligned, strided, plain.astype(">f8"), plain[::-1].copy()[::-1], plain.copy():
        total, same = compiled(x, x)
        assert total.tolist() == [-1, *(2 * plain[1:])]
        assert not np.shares_memory(same, x)
        assert x.tolist() == same.tolist() == plain.tolist()


def run_python(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_compiling_in_a_process_that_can_map_no_more():
    """The pages use up the count of mappings, or the address space where that count is high."""
    printed = run_python("""
import contextlib, mmap, resource, pir
pir.jit(lambda x: x * x)(2.0)
cube, reserve, hoard = pir.jit(lambda x: x * x * x), mmap.mmap(-1, 4 << 20), []
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, ((pages + 70_000) * 4096,) * 2)
with contextlib.suppress(OSError, MemoryError):
    while True:
        hoard.append(mmap.mmap(-1, 4096))
reserve.close()
try:
    cube(2.0)
except pir.Error as error:
    print(isinstance(error, MemoryError))
hoard.clear()
print(cube(2.0))
""")
    assert printed == ["True", "8.0"]


def test_under_a_limit_on_address_space_and_after_fork():
    printed = run_python("""
import os, resource, numpy as np, pir
def grow(x):
    return pir.while_loop(lambda y: y[0] < 10, lambda y: y * x, x).sum()
gradient = pir.jit(pir.grad(grow))
gradient(np.full(10_000, 1.5))
pages = int(open("/proc/self/statm").read().split()[0]) if os.path.exists("/proc") else 1 << 20
resource.setrlimit(resource.RLIMIT_AS, (pages * 4096 + (200 << 20),) * 2)
try:
    gradient(np.ones(10_000))
except MemoryError as error:
    print(isinstance(error, pir.Error), flush=True)
if os.fork() == 0:
    print(gradient(np.full(10_000, 1.5))[0], gradient(np.full(3, 2.0))[0], flush=True)
    os._exit(0)
os.wait()
""")
    assert printed == ["True", "45.5625", "32.0"]


def test_scipy_is_whole_after_its_blas_was_loaded_alone():
    printed = run_python("""
import numpy as np, pir
from executor.native.ops import products
products._BLAS_WORK[64] = 1 << 27
print(pir.jit(lambda a: a @ a)(np.ones((599, 599)))[0, 0])
import scipy.linalg.cython_blas
print("dgemm" in scipy.linalg.cython_blas.__pyx_capi__, scipy.linalg.det(np.eye(2)))
""")
    assert printed == ["599.0", "True", "1.0"]


def test_a_processor_that_llvm_does_not_know(monkeypatch):
    monkeypatch.setenv("PIR_CPU", "z80")
    with pytest.raises(pir.Error, match=r"PIR_CPU.*'z80'"):
        pir.jit(power)(1.5)


def test_a_scipy_that_counts_in_64_bits_is_not_called_directly(monkeypatch):
    monkeypatch.setitem(products._BLAS_WORK, 64, 1 << 27)
    for module in (lapack, products):
        monkeypatch.setattr(module, "has_plain_blas", lambda: False)
        monkeypatch.setattr(module, "scipy_function", None)
    a = np.eye(520) + 1
    found = pir.jit(lambda a: xp.linalg.solve(a, a @ a))(a)
    np.testing.assert_allclose(found, a)


@pytest.mark.parametrize(
    "stacking", [pir.vmap(xp.arange), lambda ns: pir.scan(lambda c, n: (c, xp.arange(n)), 0, ns)]
)
def test_rows_of_different_sizes(stacking, engine):
    with pytest.raises(ValueError, match=r"one shape to be stacked; found \[1\] and then \[2\]"):
        pir.jit(stacking, engine=engine)(np.array([1, 2]))
