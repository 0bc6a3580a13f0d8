"""Ops and kernels that are defined outside the package, and the registry's table."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import array_api_strict as strict
import numpy as np
import pytest
import scipy.special

import pir
from executor import Executor, kernels
from pir import numpy as xp


def make(name, kernel=None, rule=None):
    op = pir.define_op(f"test.{name}")(lambda x: x)
    if kernel:
        op.kernel(kernel)
    if rule:
        op.vjp(rule)
    return op


def test_the_example_has_every_derivative(engine):
    shrink = runpy.run_path(Path(__file__).parents[2] / "examples" / "custom_op.py")["shrink"]

    def plain(y):
        while y > 0.5:
            y = scipy.special.lambertw(y).real
        return y

    def derivatives(x):
        return shrink(x), pir.jvp(shrink, (x,), (1.0,))[1], pir.grad(pir.grad(shrink))(x)

    below, at, above = map(plain, (9.99, 10, 10.01))
    wanted = at, (above - below) / 0.02, (above - 2 * at + below) / 1e-4
    assert pir.jit(derivatives, engine=engine)(10.0) == pytest.approx(wanted, rel=1e-5)


def test_attributes_and_several_results_survive_printing(engine):
    @pir.define_op("test.cut")
    def cut(x, counts, *, at=1):
        return [((at,), x.dtype), ((-1,), x.dtype)]

    cut.kernel(lambda x, counts, at: (x[:at], x[at:] * counts))
    cut.vjp(lambda g, y, x, counts, at: (xp.concat([g[0], g[1] * counts]), None))
    program = pir.trace(lambda x: cut(x, 3, at=2)[1].sum(), np.ones(4))
    results = Executor(pir.parse(str(pir.differentiate(program, "x"))), engine).run(
        {"x": [1, 2, 3, 4]}
    )
    assert (results["out0"], results["grad_x"].tolist()) == (21, [0, 0, 3, 3])


def test_it_can_be_mapped_and_called_on_plain_values():
    op = make("running", np.cumsum)
    assert op(np.ones(2)).tolist() == [1, 2]
    assert pir.vmap(op)(np.ones((2, 2))).tolist() == [[1, 2], [1, 2]]


def test_a_kernel_may_change_and_keep_its_operands(engine):
    kept = []

    def spoil(x):
        kept.append(x)
        x += 1
        return x

    op, x = make("spoil", spoil), np.zeros(100)
    before, after = pir.jit(lambda x: (x, op(x).at[0].set(9)), engine=engine)(x)
    assert (x.sum(), before.sum(), after.sum(), kept[0].sum()) == (0, 0, 108, 100)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: x[1:], r"to give a tensor<3xi64>, found a tensor<2xi64>"),
        (lambda x: x / 2, r"to give a tensor<3xi64>, found a tensor<3xf64>"),
        (lambda x: None, r"expected a number or an array of numbers, found None"),
    ],
)
def test_what_a_kernel_returns_is_checked(kernel, message, engine):
    with pytest.raises(pir.Error, match=f"test_extending.py:.*test.wrong: .*{message}"):
        pir.jit(make("wrong", kernel), engine=engine)(np.arange(3))


def test_what_a_kernel_raises_reaches_the_caller_as_it_is(engine):
    op = make("raises", lambda x: int("x"))
    with pytest.raises(ValueError, match="invalid literal") as caught:
        pir.jit(lambda x: pir.while_loop(lambda y: y > 0, op, x), engine=engine)(1.0)
    assert not isinstance(caught.value, pir.Error)
    assert "test.raises" in caught.value.__notes__[0]


def test_a_miss_names_the_key_and_what_is_registered(engine):
    op = make("narrow")
    op.kernel(np.sin, dtypes=["float32", "float16"])
    op.kernel(np.sin, backend="torch", dtypes=["float64"])
    wanted = r"\(test.narrow, numpy, float64\); .* numpy: float16 float32; torch: float64"
    with pytest.raises(pir.Error, match=wanted):
        pir.jit(op, engine=engine)(1.0)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (None, "has no derivative"),
        (lambda g, y, x: (g, g), "to give 1 cotangent"),
        (lambda g, y, x: g.sum(), r"cotangent of shape \[2\], found \[\]"),
    ],
)
def test_a_derivative_rule_is_checked(rule, message):
    op = make("ruled", np.sin, rule)
    with pytest.raises(pir.Error, match=message):
        pir.grad(lambda x: op(x).sum())(np.ones(2))


@pytest.mark.parametrize("name", ["tensor.sin", "sin", "a.b c", 3])
def test_a_name_must_be_the_users_own(name):
    with pytest.raises(pir.Error, match="expected a name"):
        pir.define_op(name)


def test_defining_an_op_again_forgets_its_kernels():
    make("again", np.sin)
    with pytest.raises(pir.Error, match="it has none at all"):
        make("again")(1.0)


def test_a_device_takes_its_own_kernel_before_the_hosts():
    op, x = make("placed", lambda x: x + 1), strict.zeros(1, device=strict.Device("device1"))
    assert (float(op(x)[0]), op(x).device) == (1, x.device)
    op.kernel(lambda x: x + 2, backend="array_api")
    assert float(op(x)[0]) == 2
    op.kernel(lambda x: x + 3, backend="array_api_strict")
    assert (float(op(x)[0]), op(np.zeros(1))) == (3, 1)


def test_the_table_has_a_line_for_each_op_and_backend():
    lines = [line.split() for line in kernels.table().splitlines()]
    assert ["tensor.erfinv", "numpy", "float16", "float32", "float64"] in lines
    assert ["tensor.solve", "array_api", "float32", "float64", "complex64", "complex128"] in lines


def test_kernels_can_be_registered_while_another_thread_reads_the_table():
    names = [f"threads.op{i}" for i in range(300)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(lambda: [kernels.kernel(name)(np.sin) for name in names])
            while not done.done():
                kernels.table()
        assert len(done.result()) == kernels.table().count("threads.op")
    finally:
        sys.setswitchinterval(interval)
        for name in names:
            kernels.forget(name)


def test_the_table_of_kernels_does_not_depend_on_what_was_imported():
    script = """if True:
        import sys
        from executor.kernels import table
        before = table()
        assert not any(name.startswith("pir.paddle.ops") for name in sys.modules)
        import executor.distributed, executor.native, pir.numpy
        assert table() == before and "dist.reshard" in before
    """
    subprocess.run([sys.executable, "-c", script], check=True)
