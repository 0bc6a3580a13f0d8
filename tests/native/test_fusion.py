"""Fused loops against NumPy, at sizes that reach registers, vector tails, edges and blocks."""

import ctypes
import mmap
import platform

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor
from executor.native.llvm.machine import host_target
from pir.dialects.builtin import INPUT, declare_input
from pir.ir import Builder, Rewriter
from pir.ir.types import TensorType
from pir.passes import optimize
from pir.passes.outer_products import batch_outer_products


def put(np_, x, key, new, add=False):
    if np_ is xp:
        return x.at[key].add(new) if add else x.at[key].set(new)
    x = x.copy()
    np.add.at(x, key, new) if add else x.__setitem__(key, new)
    return x


def everything(np_, a, b):
    """`a` is a matrix, and `b` one of its rows."""
    picks = np_.asarray([0, -1, 0])
    c = a * b + 1
    return [
        c,
        np_.sum(c),
        np_.sum(c, axis=0),
        np_.max(c, axis=1, keepdims=True),
        np_.min(a - b, axis=0),
        np_.any(c > 2, axis=1),
        np_.roll(a, 1, 0) + np_.roll(a, 1, 1) - np_.roll(a, -1, 1) * np_.roll(c, -11, 1),
        np_.roll(a.T, 2, 0) + np_.roll(a[:, ::-1], 3, 1).T,
        a[:, 1:] - a[:, :-1],
        c[::-1, ::2] * a[:, ::2],
        a[:, ::7] + a[-1, ::7],
        a[picks] * a[:, picks][0, :, None],
        np_.concatenate([c, b[None] * 2, a]),
        np_.concatenate([a.T, c.T], axis=1),
        np_.reshape(c.T, (-1,)),
        put(np_, c, (slice(None), slice(1, None)), c[:, :-1] * 2),
        put(np_, a * 2, (slice(None), picks), 1.5, add=True),
        put(np_, a * 3, picks, b),
        np_.where(a > b, a, b).astype(np.int32),
    ]


class Opener(Rewriter):
    narrows = True

    def copy(self, op):
        if op.definition is not INPUT:
            return super().copy(op)
        type = TensorType((-1,) * op.result.ndim, op.result.dtype)
        return [declare_input(self.builder, op.attributes["name"], type)]


def fenced(array, at_end):
    """A copy that touches a page which it is fatal to read."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, (array.nbytes // page + 3) * page), np.uint8)
    for fence in memory[:page], memory[-page:]:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), page, 0)
    room = memory[page:-page].view(array.dtype)
    copy = (room[room.size - array.size :] if at_end else room[: array.size]).reshape(array.shape)
    copy[...] = array
    return copy


def assert_all_close(found, expected, tolerance):
    for position, (x, y) in enumerate(zip(found, expected, strict=True)):
        assert (x.shape, x.dtype) == (y.shape, y.dtype), position
        np.testing.assert_allclose(x, y, tolerance, tolerance, err_msg=f"result {position}")


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 1), "f8"),
        ((3, 5), "f8"),
        ((33, 1), "f4"),
        ((5, 67), "f8"),
        ((70, 3), "f8"),
        ((9, 64), "f4"),
    ],
)
def test_static_shapes(shape, dtype):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=shape).astype(dtype), rng.normal(size=shape[1]).astype(dtype)
    compiled = pir.jit(lambda a, b: everything(xp, a, b))
    for at_end in False, True:
        found = compiled(fenced(a, at_end), fenced(b, at_end))
        assert_all_close(found, everything(np, a, b), 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(3, 4, 5, 3), (2, 2, 1, 37)])
def test_trailing_axes_are_merged_under_views_of_the_leading_ones(shape):
    def function(np_, a, picks):
        return [
            np_.roll(a, 1, 0) * a,
            np_.sum(np_.swapaxes(a, 0, 1) + 1, axis=(2, 3)),
            a[picks[:, 0] % 2] - a[1],
            a[0, 0, 0][picks] * 2 + picks,
            a[:, :, None] * 2,
            np_.max(a[:, ::-1] * a[:1, :1], axis=0),
        ]

    rng = np.random.default_rng(0)
    a, picks = rng.normal(size=shape), rng.integers(-3, 3, (7, 9))
    found = pir.jit(lambda a, picks: function(xp, a, picks))(fenced(a, True), fenced(picks, True))
    assert_all_close(found, function(np, a, picks), 1e-13)


def test_sizes_that_broadcast_only_at_run_time():
    def function(np_, a, b):
        c = a * b + b
        return [c, np_.sum(a - b, axis=0), np_.max(np_.exp(a) * b), np_.roll(c, 2, 1), c[::-1, 1:]]

    program = pir.trace(lambda a, b: function(xp, a, b), np.ones((5, 7)), np.ones((5, 7)))
    executor = Executor(Opener(Builder()).run(program), optimize=False)
    rng = np.random.default_rng(0)
    for shapes in [(4, 19), (4, 19)], [(4, 1), (1, 19)], [(1, 19), (3, 1)], [(2, 2), (1, 1)]:
        a, b = (rng.normal(size=shape) for shape in shapes)
        found = executor.run({"a": fenced(a, True), "b": fenced(b, False)})
        assert_all_close(found.values(), function(np, a, b), 1e-13)
    with pytest.raises(pir.Error, match=r"broadcast, found \[4, 3\] and \[4, 2\]"):
        executor.run({"a": np.ones((4, 3)), "b": np.ones((4, 2))})


PRODUCTS = [
    ((3,), (3,)),
    ((3, 3), (3, 2)),
    ((37,), (37, 45)),
    ((45, 37), (37,)),
    ((7, 37), (37, 1)),
    ((7, 1), (1, 45)),
    ((5, 0), (0, 9)),
    ((13, 37), (37, 21)),
    ((2, 1, 9, 5), (3, 5, 11)),
    ((70, 300), (300, 83)),
    ((301,), (301, 403)),
    ((403, 301), (301,)),
    ((403, 301), (301, 9)),
    ((520, 530), (530, 510)),
]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_products_with_either_operand_transposed(dtype):
    def products(pairs):
        stored = lambda x: x.mT if x.ndim > 1 else x  # noqa: E731
        return [
            [a @ b, stored(at) @ b, a @ stored(bt), stored(at) @ stored(bt)]
            for a, b, at, bt in pairs
        ]

    rng = np.random.default_rng(0)
    sizes = PRODUCTS[:-1] if dtype == "i4" else PRODUCTS  # the last is for BLAS
    pairs = [[rng.integers(-4, 5, shape).astype(dtype) for shape in shapes] for shapes in sizes]
    pairs = [[a, b, *(x.mT.copy() if x.ndim > 1 else x for x in (a, b))] for a, b in pairs]
    pairs = [[fenced(x, True) for x in pair] for pair in pairs]
    for found, (a, b, *_) in zip(pir.jit(products)(pairs), pairs, strict=True):
        assert_all_close(found, [a @ b] * 4, 0)


def test_products_of_sizes_known_only_at_run_time():
    b = pir.Builder()
    b.output("y", b.input("a", (-1, -1, -1)) @ b.input("b", (-1, -1)))
    executor = Executor(b.finish(), optimize=False)
    rng = np.random.default_rng(0)
    for m, k, n in [(1, 1, 1), (5, 0, 3), (6, 7, 9), (70, 80, 90)]:
        left, right = rng.normal(size=(2, m, k)), rng.normal(size=(k, n))
        assert_all_close(executor.run({"a": left, "b": right}).values(), [left @ right], 1e-12)


def test_a_long_float32_sum_is_as_accurate_as_numpys():
    x = np.full(3_000_000, 0.1, np.float32)
    assert pir.jit(xp.sum)(x) == pytest.approx(x.astype(float).sum(), rel=1e-7)


@pytest.mark.parametrize(
    "cpu", ["x86-64", "x86-64-v3"] if platform.machine() == "x86_64" else ["generic"]
)
def test_a_machine_with_narrower_vectors_gives_the_same_results(monkeypatch, cpu):
    if cpu == "x86-64-v3" and "+avx2" not in host_target().features:
        pytest.skip("this processor has no AVX2")
    monkeypatch.setenv("PIR_CPU", cpu)

    def function(np_, a, b):
        smooth = np_.exp(a) + np_.sin(a * 1000) + np_.tanh(a) + np_.log(a * a) + (a * a) ** b
        return [*everything(np_, a, b), smooth, a @ b, np_.floor(a), a.astype(np.float16) * 3]

    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(6, 21)), rng.normal(size=21)
    assert_all_close(pir.jit(lambda a, b: function(xp, a, b))(a, b), function(np, a, b), 1e-13)


def test_a_long_program_is_split_into_functions():
    def chain(np_, x, v):
        kept = []
        for i in range(400):
            x = np_.where(x > 2, x * 0.5, x + v[i % 40])
            v = v * 0.999 + x if i % 20 == 0 else v
            kept += [v] * (i % 100 == 0)
        return [x, *kept]

    arguments = np.float64(1.0), np.linspace(0, 1, 40)
    found = pir.jit(lambda x, v: chain(xp, x, v))(*arguments)
    assert_all_close(found, map(np.asarray, chain(np, *arguments)), 0)


@pytest.mark.parametrize("spoiler", [0.0, np.nan])
def test_outer_products_summed_over_the_trips(spoiler, engine, monkeypatch):
    def loss(w, h, trips):
        def step(i, h):
            # Every third trip is thrown away, and a NaN in it must not reach the gradient.
            new = xp.tanh(h @ w) + 0.1 * xp.sin(h @ w.T)
            spoiled = xp.where(i % 3 == 2, spoiler, h) @ w
            return xp.where(i % 3 == 2, h, new + 0.01 * spoiled)

        return xp.sum(pir.fori_loop(0, trips, step, h) ** 2)

    rng = np.random.default_rng(0)
    w, h = rng.normal(size=(70, 70)) / 9, rng.normal(size=70)
    program = optimize(pir.trace(pir.grad(loss), w, h, 1))
    assert batch_outer_products(program) is not program
    compiled = pir.jit(pir.grad(loss), engine=engine)
    for trips in 0, 1, 32, 75:
        with monkeypatch.context() as patch:
            patch.setattr("pir.passes.outer_products._SMALLEST", np.inf)
            expected = pir.jit(pir.grad(loss), engine="interpreter")(w, h, trips)
        assert np.isfinite(expected).all()
        assert_all_close([compiled(w, h, trips)], [expected], 1e-10)


def test_outer_products_of_a_hessian_product(engine):
    def loss(w):
        return xp.sum(pir.fori_loop(0, 75, lambda i, h: xp.sin(h @ w) + 0.3, xp.ones(70)) ** 2)

    def product(w, way):
        return pir.jvp(pir.grad(loss), (w,), (way,))[1]

    w, way = np.random.default_rng(0).normal(size=(2, 70, 70)) / 20
    program = batch_outer_products(optimize(pir.trace(product, w, way)))
    in_loops = (op for top in program.block.ops if top.is_loop for op in top.regions[0].ops)
    assert not any(op.name == "tensor.scale" and op.result.shape == w.shape for op in in_loops)
    slope = pir.jit(pir.grad(loss))
    differences = (slope(w + 1e-6 * way) - slope(w - 1e-6 * way)) / 2e-6
    found = pir.jit(product, engine=engine)(w, way)
    np.testing.assert_allclose(found, differences, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 3, 4)])
def test_assignments_through_a_mask(shape):
    def f(x, y):
        x, m = x.copy(), y > 0
        x[m] = np.log(y[m]) * x[m] + y.sum()
        y = y.copy()
        y[~m] -= x[~m].sum() * y[~m]
        y[m] = x[m][::-1]
        return x, y

    x, y = np.random.default_rng(0).normal(size=(2, *shape))
    for sign in (y, -abs(y)):
        np.testing.assert_allclose(pir.jit(f, check_nans=True)(x, sign), f(x, sign), 1e-12)
        np.testing.assert_allclose(pir.jit(f)(x, sign), f(x, sign), 1e-12)
