"""What pir makes can be sent to another process."""

import copy
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pir
from executor import Executor
from pir import errors

ROOT = Path(__file__).parents[2]
X = np.array([0.5, 2.0])


def again(x):
    return pickle.loads(pickle.dumps(x))


def total(x, power=3):
    return (x**power).sum()


def total_jvp(primals, tangents):
    return total(primals[0]), 7 * tangents[0].sum()


def sevenfold(tangent, result, x):
    return 7 * tangent.sum()


@pir.jit
@pir.grad
def decorated(x):
    return total(x)


class Model:
    scale = 2.0

    @pir.jit
    def predict(self, x):
        return self.scale * x


def ruled(define):
    f = pir.custom_jvp(one_argument)
    define(f)
    return pir.grad(f)


def one_argument(x):
    return total(x)


FUNCTIONS = {
    "jit": pir.jit(engine="interpreter", static_argnames=["power"])(total),
    "nested": pir.jit(pir.vmap(pir.value_and_grad(pir.checkpoint(total)), in_axes=[0])),
    "hessian": pir.hessian(total),
    "jacfwd of NumPy's": pir.jacfwd(fun=np.sin),
    "decorated": decorated,
    "uncaptured": pir.grad(pir.no_capture(total)),
    "method": Model().predict,
    "rule": ruled(lambda f: f.defjvp(total_jvp)),
    "rules": ruled(lambda f: f.defjvps(sevenfold)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_transformed_function(name):
    np.testing.assert_equal(again(FUNCTIONS[name])(X), FUNCTIONS[name](X))


def test_it_is_still_used_like_a_function():
    assert again(decorated) is decorated is copy.deepcopy(decorated)
    assert (decorated.__name__, str(inspect.signature(decorated))) == ("decorated", "(x)")
    assert Model.predict(Model(), 2.0) == 4


def test_every_copy_shares_one_compilation():
    stored = pickle.dumps(pir.jit(pir.grad(total)))
    assert pickle.loads(stored)._call is pickle.loads(stored)._call


def test_a_pullback():
    def loop(x, n):
        return pir.fori_loop(0, 3, lambda i, y: np.sin(y) * n, x)

    pullback = pir.vjp(loop, X, 2)[1]
    np.testing.assert_equal(again(pullback)(X), pullback(X))


def test_a_long_program_keeps_its_lines_constants_and_callbacks():
    table = np.arange(50_000.0)

    def f(x, i):
        for _ in range(3):
            x = pir.callback(np.sqrt, x, x)
        return x * table[i]

    program = again(pir.trace(f, X, np.int64(0)))
    np.testing.assert_allclose(program(X, 4), 4 * X**0.125)
    with pytest.raises(IndexError, match=r"test_pickling.py:\d+"):
        program(X, 10**6)
    builder = pir.Builder()
    y = builder.input("x")
    for _ in range(3000):
        y = -y
    builder.output("y", y)
    assert again(Executor(builder.finish(), "interpreter", optimize=False)).run({"x": 2})["y"] == 2


def test_programs_of_every_dialect(shared):
    printed = sorted((shared / "paddle/cases").glob("*while*/backward.pir"))[:2]
    for path in [*printed, ROOT / "tests/paddle/mlp/model.json", *ROOT.glob("tests/*/*/call*.pir")]:
        if "verifier" not in str(path):
            pir.verify(copied := again(program := pir.load(path)))
            assert str(copied) == str(program)


class Refusal(Exception):
    def __init__(self, who, why):
        super().__init__(f"{who}: {why}")


@pytest.mark.parametrize("error", [KeyError("k"), OSError("no"), Refusal("a", "b")], ids=repr)
def test_an_error_of_the_users(error):
    def f(x):
        if x < 0:
            raise error
        return x

    with pytest.raises(type(error)) as caught:
        pir.jit(f, engine="interpreter")(-1.0)
    found = again(caught.value)
    assert (type(found), str(found)) == (type(caught.value), str(caught.value))


def test_every_error_of_pirs():
    for cls in vars(errors).values():
        if isinstance(cls, type) and issubclass(cls, pir.Error):
            found = again(cls("wrong").at(errors.Location("f.py", 3), "op"))
            assert (type(found), str(found)) == (cls, "f.py:3: op: wrong")


def test_a_dist_tensor():
    whole = np.arange(12.0).reshape(4, 3)
    found = again(pir.shard(whole, pir.Mesh((2,)), [0, -1]))
    assert (found.dims_mapping, float(found.sum())) == ((0, -1), 66)


POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import cloudpickle, numpy as np, pir

@pir.custom_jvp
def double(x):
    return 2 * x

@double.defjvp
def _(primals, tangents):
    return double(*primals), 5 * tangents[0]

@pir.jit(engine="interpreter")
@pir.grad
def slope(x):
    if x < 0:
        raise ValueError("negative")
    return double(x) * x

@pir.hessian
def curvature(x):
    return double(x) * x

if __name__ == "__main__":
    for method in "spawn", "fork":
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert list(pool.map(slope, [1.0, 2.0])) == [7, 14]
            assert pool.submit(pir.vmap(slope), np.ones(2)).result().tolist() == [7, 7]
            assert isinstance(pool.submit(slope, -1.0).exception(), ValueError)
    stored = cloudpickle.dumps(curvature)  # as joblib does, for a worker that lacks this script
    del curvature, double
    assert cloudpickle.loads(stored)(3.0) == 10
"""

FORKS = """
import gc, os, signal, threading, time
import numpy as np, pir

def f(x):
    while x.sum() < 1e3:
        x = x * 1.5
    return x.sum()

(thread := threading.Thread(target=pir.jit(pir.grad(f)), args=[np.ones(100)])).start()
children = []
while thread.is_alive() and len(children) < 4:
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(not (gc.isenabled() and pir.jit(f)(np.ones(1)) == f(np.ones(1))))
    children.append(child)
    time.sleep(0.03)
assert not any(os.waitpid(child, 0)[1] for child in children)
"""


@pytest.mark.parametrize("script", [POOLS, FORKS], ids=["pools", "fork while compiling"])
def test_script(script, tmp_path):
    (file := tmp_path / "script.py").write_text(
        f"import sys; sys.path[0] = {str(ROOT)!r}\n{script}"
    )
    command = [sys.executable, "-Wignore::DeprecationWarning", file]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
