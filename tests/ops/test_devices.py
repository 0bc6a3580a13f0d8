"""Programs on the arrays of other libraries: array-api-strict's `device1`, and torch's CPU."""

import logging
import math
from operator import attrgetter
from typing import Any, NamedTuple

import array_api_strict as strict
import numpy as np
import optree
import pytest

import pir
from executor.kernels import adapters
from pir import numpy as xp
from pir.devices import Device
from tests.ops import harness
from tests.ops.table import ROWS


class Library(NamedTuple):
    module: Any
    device: Any

    def put(self, x):
        return self.module.asarray(np.array(x), device=self.device)

    def get(self, x):
        assert type(x) is type(self.put(0))
        assert x.device == self.put(0).device
        return np.from_dlpack(x, device="cpu")

    def jit(self, function):
        """As `pir.jit`, with the NumPy arrays taken to the device and the results brought back."""

        def run(*args):
            return optree.tree_map(self.get, pir.jit(function)(*optree.tree_map(self.put, args)))

        return run


DEVICE1 = Library(strict, strict.Device("device1"))


@pytest.fixture(params=["device1", "torch"])
def library(request):
    return DEVICE1 if request.param == "device1" else Library(pytest.importorskip("torch"), "cpu")


@pytest.fixture
def detours(caplog):
    """The ops that have been logged as going through the host."""
    adapters._log_once.cache_clear()
    caplog.set_level(logging.WARNING, "pir.devices")
    return lambda: [record.args[1] for record in caplog.records]


@pytest.fixture
def copies(monkeypatch):
    """The shapes of the arrays that have been copied to the host."""
    shapes, get = [], Device.get
    monkeypatch.setattr(Device, "get", lambda self, x: shapes.append(x.shape) or get(self, x))
    return shapes


LACKING = {
    "array_api_strict": {
        *("erf", "erfc", "erfinv", "gamma", "gammaln", "special", "index_set", "index_add")
    },
    "torch": {
        "gamma",
        "special",
        "threefry",
        "add",
        "remainder",
        "subtract",
        "bitwise_right_shift",
    },
}
"""What may go through the host for a row in float64. torch has little for uint64."""
SCIPYS = {"dct", "eig", "lu", "solve_banded", "solve_definite_banded", "solve_sylvester", "sqrtm"}
"""These ops always do."""


# `norm(v, 0)` counts the elements that are not zero.
@pytest.mark.filterwarnings(r"ignore:.*at linalg.norm\(v, 0\):pir.DerivativeWarning")
@pytest.mark.parametrize("row", harness.covering(ROWS), ids=attrgetter("expression"))
def test_table(row, library, detours):
    cases = harness.cases(row)
    if library == DEVICE1:  # it has no float16, which is what NumPy makes of the smallest integers
        cases = [c for c in cases if c.dtype != "float16" and np.dtype(c.dtype).itemsize > 1]
    floats = [case for case in cases if case.dtype == "float64"]
    losses = harness.sample(row, harness.losses_of(row), 1)
    harness.check(row, harness.sample(row, floats, 1), losses, library.jit)
    on_host = {name.removeprefix("tensor.") for name in detours()}
    assert on_host <= LACKING[library.module.__name__] | SCIPYS
    harness.check(row, harness.sample(row, cases, 1), [], library.jit)


def test_complex_numbers_keep_every_sign_and_infinity(library, detours):
    parts = np.array([0.0, -0.0, 2, -3, np.inf, -np.inf, np.nan])
    z = np.stack(np.meshgrid(parts, parts), -1).view(complex)
    assert str(library.jit(xp.conj)(z).tolist()) == str(z.conj().tolist())
    assert not detours()


def settle(weights, h):
    def step(state):
        h, trace, i = state
        h = pir.cond(i % 2 == 0, lambda: xp.tanh(xp.matmul(weights, h)), lambda: 0.5 * h[::-1])
        return h, xp.concat([trace.at[0].add(h[i % 3]), h[:1]]), i + 1

    return pir.while_loop(lambda s: xp.linalg.norm(s[0]) > 0.01, step, (h, h, 0))[1].sum()


ARGUMENTS = np.arange(9.0).reshape(3, 3) / 20, np.array([1.0, -2, 0.5])


def test_a_loop_and_its_stacks_stay_on_the_device(library, detours, copies):
    function = pir.jit(pir.value_and_grad(settle, (0, 1)))
    found = optree.tree_leaves(function(*map(library.put, ARGUMENTS)))
    assert (detours(), copies) == ([], [])
    for x, wanted in zip(found, optree.tree_leaves(function(*ARGUMENTS)), strict=True):
        np.testing.assert_allclose(library.get(x), wanted, rtol=1e-12)


def test_transforms_outside_jit_stay_on_the_device(library, copies):
    weights, h = map(library.put, ARGUMENTS)
    wanted = pir.grad(settle, 1)(*ARGUMENTS)
    np.testing.assert_allclose(library.get(pir.grad(settle, 1)(weights, h)), wanted)
    _, pullback = pir.vjp(lambda h: settle(weights, h), h)
    np.testing.assert_allclose(library.get(pullback(2.0)[0]), 2 * wanted)
    np.testing.assert_allclose(library.get(xp.sin(h)), np.sin(ARGUMENTS[1]))
    assert copies == []


def test_closed_over_arrays_and_numbers_join_the_device(library):
    there, here = library.put([1.0, 2]), np.array([10.0, 20])
    function = pir.jit(lambda x, k: k * x * there + here)
    assert library.get(function(there, 2)).tolist() == [12, 28]
    there[0] = 3.0
    assert library.get(function(there, 2)).tolist() == [28, 28]


def test_the_caller_owns_the_results_and_keeps_the_inputs(library):
    x = library.put([1.0, 2])
    same, changed = pir.jit(lambda x: (x, x.at[0].set(5)))(x)
    same[1] = 7.0
    assert [library.get(y).tolist() for y in (x, same, changed)] == [[1, 2], [1, 7], [5, 2]]


def test_a_missing_kernel_goes_through_the_host_and_is_logged_once(detours, caplog, copies):
    function = pir.jit(lambda x: pir.fori_loop(0, 3, lambda i, x: pir.special.erf(x), x))
    for _ in range(2):
        result = function(DEVICE1.put([0.0, np.inf]))
    assert DEVICE1.get(result) == pytest.approx([0, math.erf(math.erf(1))])
    assert (detours(), len(copies)) == (["tensor.erf"], 6)
    assert "device1" in caplog.text
    assert "host" in caplog.text


@pytest.mark.parametrize(
    ("other", "name"),
    [(strict.ones(2, device=strict.Device("device2")), "device2"), (np.ones(2), "numpy on cpu")],
)
def test_two_devices_are_an_error_that_names_both(other, name):
    with pytest.raises(pir.Error, match=f"a in .*device1.* and b in .*{name}"):
        pir.jit(lambda a, b: a + b)(DEVICE1.put([1.0, 2]), other)


def test_a_dtype_that_the_device_lacks_is_named():
    with pytest.raises(pir.Error, match="has no dtype float16"):
        pir.jit(lambda x: x.astype("float16"))(DEVICE1.put([1.0]))


def test_size_is_placed_on_the_device_without_reading_it(library, copies):
    found = pir.jit(lambda x: (xp.size(x), xp.size(x[x > 2])))(library.put(np.arange(6.0)))
    assert [(library.get(n).dtype, library.get(n).tolist()) for n in found] == [
        (np.int64, 6),
        (np.int64, 3),
    ]
    assert copies == []


def test_functions_with_rules_of_their_own(library):
    doubled = pir.custom_jvp(lambda x: x * x)
    doubled.defjvps(lambda t, y, x: 5 * t)
    f = pir.checkpoint(lambda x: doubled(x).sum())
    assert library.jit(f)(np.array([1.0, 2])) == 5
    assert library.jit(pir.grad(f))(np.array([1.0, 2])).tolist() == [5, 5]


def test_check_nans(library):
    with pytest.raises(pir.Error, match=r"tensor\.sqrt made a NaN"):
        pir.jit(xp.sqrt, check_nans=True)(library.put([-1.0]))


def test_a_masked_row_of_nans_stays_out_of_a_products_gradient(library, detours):
    def loss(w, x):
        return xp.where(x[:, :1] > 0, x @ w, 0).sum()

    x = np.array([[1, 2], [np.nan, np.inf]])
    assert library.jit(pir.grad(loss))(np.ones((2, 2)), x).tolist() == [[1, 1], [2, 2]]
    assert not detours()


def test_jax_in_its_32_bit_mode_keeps_wide_dtypes():
    jax = pytest.importorskip("jax")

    def f(x, gap):
        wide, n = x.astype(np.float64), 1
        while n < 2**40 * wide[0]:
            n *= 16
        return (wide + gap) - wide, n, x // -np.inf, -x * 0 // x, x // x

    x = np.float32([1, -2])
    with jax.enable_x64(False):
        found = pir.jit(f)(jax.numpy.asarray(x), 1e-10)
        assert not jax.config.jax_enable_x64
    assert [np.asarray(y).tobytes() for y in found] == [
        np.asarray(y).tobytes() for y in f(x, 1e-10)
    ]
