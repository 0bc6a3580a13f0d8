"""The transforms of `numpy.fft`, `scipy.fft` and `scipy.fftpack`, against those libraries."""

import itertools

import numpy as np
import pytest
import scipy.fft
import scipy.fftpack

import pir
from executor.native.ops import fourier
from tests.ops.harness import THOROUGH
from tests.ops.routines import (
    ENGINES,
    assert_same,
    check_transforms,
    check_unknown_sizes,
    check_values,
    each,
    point,
)

X = point((2, 3, 6, 5))


def z(x):
    return x[0] + 1j * x[1]


CALLS = [
    lambda x: np.fft.fft(z(x)),
    lambda x: np.fft.ifft(x, 9, 2, "ortho"),
    lambda x: np.fft.fft2(z(x), (4, 7), norm="forward"),
    lambda x: np.fft.ifftn(z(x)),
    lambda x: np.fft.rfft(x, axis=2),
    lambda x: np.fft.rfftn(x, (4, 5, 2), (3, 1, 2)),
    lambda x: np.fft.irfft(z(x)),
    lambda x: np.fft.irfft2(z(x), (5, 7), (2, 1)),
    lambda x: np.fft.irfftn(x[0], norm="ortho"),
    lambda x: (np.fft.hfft(z(x), 7), np.fft.ihfft(x, norm="forward")),
    lambda x: (np.fft.fftshift(x), np.fft.ifftshift(z(x), (0, 2))),
    lambda x: (np.fft.fftfreq(x.shape[2], x[0, 0, 0, 0]), scipy.fft.rfftfreq(5, x[1, 1, 1, 1])),
    lambda x: (scipy.fft.hfft2(z(x)), scipy.fft.ihfftn(x, axes=(2, 0))),
    lambda x: scipy.fft.fftn(z(x), (-1, 4), workers=-1),
    lambda x: scipy.fft.rfft(x[..., :1]),
    lambda x: [scipy.fft.dct(x, type) for type in (1, 2, 3, 4)],
    lambda x: [scipy.fft.idstn(x, type, axes=(2, 1), norm="ortho") for type in (1, 2, 3, 4)],
    lambda x: scipy.fft.idct(z(x), 1, 8, 1),
    lambda x: (scipy.fftpack.ifft2(z(x), (3, 3)), scipy.fftpack.fft(x, 4)),
    lambda x: (scipy.fftpack.rfft(x), scipy.fftpack.rfft(x, 4, 1), scipy.fftpack.fft(x)),
    lambda x: (scipy.fftpack.irfft(x), scipy.fftpack.irfft(x, axis=2)),
    lambda x: [
        scipy.fftpack.diff(y, n, 3) for y in (z(x)[0, 0], x[0, 0, :, 0]) for n in (-1, 2, 3)
    ],
    lambda x: (scipy.fftpack.idct(x), scipy.fftpack.dstn(x, 3, norm="ortho")),
]


@each(CALLS)
def test_values(function):
    check_values(function, X, "interpreter")


def test_native_values_in_both_precisions():
    for x in (X, X.astype("float32")):
        check_values(lambda x: [CALLS[i](x) for i in (0, 1, 5, 7, 14, 16)], x, "native")


@each(CALLS, every=9)
def test_transforms(function):
    check_transforms(function, X, ENGINES[-1])
    check_unknown_sizes(function, X, ENGINES[-1])


@pytest.mark.parametrize("name", ["dctn", "idctn", "dstn", "idstn"])
def test_every_type_and_scaling(name):
    transform = getattr(scipy.fft, name)
    options = [*itertools.product((1, 2, 3, 4), (None, "ortho", "forward"), (None, True, False))]

    def everything(x):
        return [transform(x, t, norm=n, orthogonalize=o) for t, n, o in chosen]

    chosen = options if THOROUGH else options[::5]
    check_values(everything, X[0, 0], "interpreter")


def test_a_length_may_depend_on_the_data(engine):
    def smooth(x):
        n = int(abs(x[0]) * 10) + 7
        return np.fft.irfft(np.fft.rfft(x, n) * np.exp(-np.fft.rfftfreq(n)), n)

    compiled = pir.jit(smooth, engine=engine)
    for x in np.linspace([0.11, 1, 2, -3], [0.31, 2, 0, 5], 3):
        assert_same(compiled(x), smooth(x))


def test_a_fast_length_is_found_while_tracing():
    def padded(x, n):
        return scipy.fft.rfft(x, scipy.fft.next_fast_len(n + len(x), real=True))

    assert_same(pir.jit(padded, engine="interpreter")(X, 11), padded(X, 11))


def test_native_code_does_without_the_private_module(monkeypatch):
    monkeypatch.setattr(fourier, "_library", lambda: None)
    check_values(lambda x: np.fft.irfft(np.fft.fft(x), 4), X[0, 0], "native")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, n: np.fft.fft(x, 0), "at least 1 for the transform, found 0"),
        (lambda x, n: np.fft.fft(x[:n]), r"at least 1 along each axis .* found shape \[0\]"),
        (lambda x, n: scipy.fft.dct(x[: n + 1], 1), "at least 2 along each axis"),
        (lambda x, n: np.fft.irfft(x, n), "at least 1 for the transform"),
        (lambda x, n: scipy.fft.fht(x, 0.1, 0), "scipy.fft.fht cannot be traced"),
        (lambda x, n: np.fft.rfft(x * 1j), "expected a real array"),
        (lambda x, n: np.fft.fft(x, norm="unit"), "expected norm to be one of"),
        (lambda x, n: scipy.fft.fftn(x, (2, 3), (0,)), "as many sizes in s as axes"),
    ],
)
def test_bad_input(function, message, engine):
    with pytest.raises(pir.Error, match=message):
        pir.jit(function, engine=engine)(np.ones(4), 0)
