"""eye, size, erfinv and pixel_shuffle, each as an op of the IR."""

import numpy as np
import pytest
import scipy.special

import pir
from executor import Executor
from pir import numpy as xp
from tests.ops.reference import pixel_shuffle, pixel_unshuffle
from tests.ops.table import EVERY


def test_eye_takes_its_sizes_at_run_time(engine):
    dtypes = "float16", "float32", "float64", "int32", "int64"
    function = pir.jit(lambda m, n: [xp.eye(m, n, dtype=dtype) for dtype in dtypes], engine=engine)
    for sizes in [(3, 3), (2, 5), (40, 1), (0, 4), (0, 0)]:
        for found, dtype in zip(function(*sizes), dtypes, strict=True):
            np.testing.assert_array_equal(found, np.eye(*sizes, dtype=dtype), strict=True)
    with pytest.raises(ValueError, match="not negative, found -2"):
        function(3, -2)
    assert "tensor.eye" in str(pir.trace(xp.eye, 2))


def test_size_is_an_int64_for_every_dtype_and_shape(engine):
    b = pir.Builder()
    for dtype in EVERY:
        b.output(f"size of {dtype}", b.op("tensor.size", b.input(dtype, (-1, 3), dtype)))
    executor = Executor(b.finish(), engine, optimize=False)
    for rows in (0, 5):
        for size in executor.run({dtype: np.ones((rows, 3), dtype) for dtype in EVERY}).values():
            np.testing.assert_array_equal(size, np.array(3 * rows), strict=True)
    assert (xp.size(1.5), xp.size(1.5).dtype) == (1, np.int64)


def test_size_reads_no_element(engine):
    vast = pir.jit(lambda n: xp.size(xp.broadcast_to(1.0, (n, n))), engine=engine)
    assert vast(10**7) == 10**14


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-6), ("float64", 1e-14)])
def test_erfinv_is_accurate_up_to_the_ends(dtype, rtol, engine):
    info = np.finfo(dtype)
    near = np.geomspace(info.epsneg, 0.5, 200)
    x = np.concatenate([np.linspace(-1, 1, 999), 1 - near, near - 1, near, [info.tiny]]).astype(
        dtype
    )
    function = pir.jit(pir.special.erfinv, engine=engine)
    assert function(x).dtype == dtype
    np.testing.assert_allclose(function(x), scipy.special.erfinv(x.astype(float)), rtol)
    edges = function(np.array([1, -1, 1 + info.eps, -7, np.nan, np.inf], dtype))
    np.testing.assert_array_equal(edges, [np.inf, -np.inf, *[np.nan] * 4])


def test_erfinv_has_the_inverse_of_erfs_slope(engine):
    y = np.array([-3, -0.5, 0, 1, 2.5])
    slope = pir.jit(pir.grad(lambda x: pir.special.erfinv(x).sum()), engine=engine)
    np.testing.assert_allclose(slope(scipy.special.erf(y)), np.pi**0.5 / 2 * np.exp(y * y), 1e-10)


@pytest.mark.parametrize(("layout", "shape"), [("NCHW", (2, 18, 3, 4)), ("NHWC", (2, 3, 4, 18))])
def test_pixel_shuffle_and_its_gradient(layout, shape, engine):
    x = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    wanted = pixel_shuffle(x, 3, layout)

    def both(x, g):
        y, pullback = pir.vjp(lambda x: pir.nn.pixel_shuffle(x, 3, data_format=layout), x)
        return y, *pullback(g)

    y, gradient = pir.jit(both, engine=engine)(x, -wanted)
    np.testing.assert_array_equal(y, wanted, strict=True)
    np.testing.assert_array_equal(gradient, pixel_unshuffle(-wanted, 3, layout), strict=True)


@pytest.mark.parametrize("cut", [lambda x, n: x, lambda x, n: x[:, :n]], ids=["known", "run time"])
def test_pixel_shuffle_names_the_channels_and_the_square(cut, engine):
    function = pir.jit(lambda x, n: pir.nn.pixel_shuffle(cut(x, n), 3), engine=engine)
    with pytest.raises(ValueError, match=r"channels that 9 .* divides, found 10"):
        function(np.ones((1, 10, 2, 2)), 10)
