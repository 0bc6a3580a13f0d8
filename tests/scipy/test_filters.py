"""The filters of `scipy.signal` and `scipy.ndimage`, against SciPy and finite differences."""

import inspect

import numpy as np
import pytest
from scipy import ndimage as nd
from scipy import signal as sg

import pir
from tests.ops.harness import THOROUGH

RANDOM = np.random.default_rng(0)
IMAGE, KERNEL = RANDOM.normal(size=(7, 9)), RANDOM.normal(size=(4, 3))
BOUNDARIES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap", "grid-mirror"]
MODES = ["full", "same", "valid"]
B, A = sg.butter(3, 0.3)
SOS = sg.butter(3, 0.3, output="sos")
CROSS = [[0, 1, 0], [1, -4, 1], [0, 1, 0]]


def into_an_array(x, w, mode):
    out = np.zeros_like(x)
    nd.gaussian_filter(x, 1.0, output=out, mode=mode)
    return out


IMAGE_CASES = [
    lambda x, w, m: (nd.correlate(x, w, mode=m, cval=w[0, 0]), nd.convolve(x, w, mode=m)),
    lambda x, w, m: (nd.convolve(x, w, None, m, 1.5, (1, -1)), nd.correlate(x, w, None, m, 0, -1)),
    lambda x, w, m: (nd.convolve(w, x, mode=m), nd.convolve(x, CROSS, mode=m)),
    lambda x, w, m: (nd.correlate1d(x, w[:, 0], 0, None, m), nd.convolve1d(x, w[:, 1], mode=m)),
    lambda x, w, m: (nd.convolve(x, w[0], mode=m, axes=0), nd.correlate(x, w + 1j * w**2, mode=m)),
    lambda x, w, m: (nd.gaussian_filter(x, 1.3, mode=m), nd.gaussian_filter(x, (0, 5), (0, 2))),
    lambda x, w, m: (nd.gaussian_filter1d(x, 0.8, 0, 3, None, m, 2.0, 2.5), into_an_array(x, w, m)),
    lambda x, w, m: nd.gaussian_filter(x, abs(w[0, :2]) + 0.6, 1, mode=m),
    lambda x, w, m: nd.gaussian_filter(x, w[0, 0] ** 2 + 1, mode=m, radius=2, axes=(1, 0)),
    lambda x, w, m: (nd.laplace(x, mode=m), nd.sobel(x, 0, mode=m), nd.prewitt(x, mode=m, cval=1)),
    lambda x, w, m: (nd.gaussian_laplace(x, 1, mode=m), nd.gaussian_gradient_magnitude(x, 0.7)),
    lambda x, w, m: (nd.uniform_filter(x, (2, 3), mode=m), nd.uniform_filter1d(x, 4, 0, origin=1)),
    lambda x, w, m: (nd.maximum_filter(x, 3, mode=m), nd.minimum_filter1d(x, 4, mode=m, origin=1)),
    lambda x, w, m: (nd.median_filter(x, (2, 3), mode=m), nd.minimum_filter(x, footprint=CROSS)),
    lambda x, w, m: (nd.convolve((x > 0).astype(int), np.ones((3, 3)), mode=m) * w[0, 0]),
]  # fmt: skip
SIGNAL_CASES = [
    lambda x, w, m: (sg.convolve(x, w, m), sg.convolve(w, x, m), sg.convolve(x[0], w[:, 0], m)),
    lambda x, w, m: (sg.correlate(x, w, m), sg.correlate(w, x, m), sg.correlate(w[0], x[0, 1:], m)),
    lambda x, w, m: (sg.correlate(x, w * 1j + 1, m, "fft"), sg.convolve(x, x, m, "direct")),
    lambda x, w, m: (sg.oaconvolve(w, x, m), sg.fftconvolve(w[:1], x, m, 1)),
    lambda x, w, m: (sg.convolve2d(x, w, m), sg.convolve2d(w, x, m, "symm")),
    lambda x, w, m: (sg.convolve2d(x, w, m, "wrap"), sg.convolve2d(x, w, m, fillvalue=w[0, 0])),
    lambda x, w, m: (sg.correlate2d(x, w, m, "symm"), sg.correlate2d(w, x * 1j, m, "wrap")),
    lambda x, w, m: sg.convolve(x[x > 0], w[w > 0], m).sum(),
    lambda x, w, m: (sg.lfilter(B, A, x), sg.lfilter(w[0], [2, w[1, 0]], x, 0)),
    lambda x, w, m: sg.lfilter(w[0], 2, x),
    lambda x, w, m: (sg.lfilter(B, A, x[0], zi=w[0]), sg.lfilter(w[:, 0], [3], x, -1, w[:1])),
    lambda x, w, m: (sg.lfilter_zi(w[0], A), sg.lfilter([1j], [1, -0.5], x[x > 0]).sum()),
    lambda x, w, m: (sg.sosfilt(SOS, x, 0), sg.sosfilt(SOS, x[0], zi=w[:2, :2])),
    lambda x, w, m: (sg.filtfilt(B, A, x.ravel()), sg.filtfilt(w[0], A, x, 0, "even", 3)),
    lambda x, w, m: (sg.sosfiltfilt(SOS, x.ravel()), sg.sosfiltfilt(SOS, x, 1, "constant", 4)),
    lambda x, w, m: sg.filtfilt(B, A, x, padtype=None),
    lambda x, w, m: sg.lfilter(*sg.butter(2, 0.3 + w[0, 0] / 20), x),
    lambda x, w, m: sg.lfilter(*sg.cheby1(2, 1, [0.2 + w[0, 0] / 50, 0.6], "bandpass"), x),
]  # fmt: skip
CASES = [(x, BOUNDARIES) for x in IMAGE_CASES] + [(x, MODES) for x in SIGNAL_CASES]


def name_of(number):
    return " ".join(inspect.getsource(CASES[number][0]).split()).partition(": ")[2][:50]


def leaves(x):
    return [y for part in x for y in leaves(part)] if isinstance(x, tuple) else [x]


@pytest.mark.parametrize("number", range(0, len(CASES), 1 if THOROUGH else 3), ids=name_of)
def test_against_scipy(number):
    case, modes = CASES[number]
    for mode in modes if THOROUGH else [modes[number // 3 % len(modes)]]:
        found = pir.jit(case, engine="interpreter")(IMAGE, KERNEL, mode)
        for x, y in zip(leaves(found), leaves(case(IMAGE, KERNEL, mode)), strict=True):
            np.testing.assert_allclose(x, y, 1e-11, 1e-12, strict=True)


@pytest.mark.parametrize("number", range(0, len(CASES), 1 if THOROUGH else 13), ids=name_of)
def test_derivatives(number):
    case, modes = CASES[number]

    def loss(t):
        parts = leaves(case(IMAGE + t * np.cos(IMAGE), KERNEL + t * KERNEL**2, modes[0]))
        return sum(np.sum(np.sin(np.real(x))) for x in parts)

    def slope(t):
        return pir.jvp(loss, (t,), (1.0,))[1]

    h = 1e-4
    ahead, here, behind = loss(h), loss(0.0), loss(-h)
    first, second = pir.jit(pir.value_and_grad(slope), engine="interpreter")(0.0)
    assert first == pytest.approx((ahead - behind) / (2 * h), rel=1e-3)
    assert second == pytest.approx((ahead - 2 * here + behind) / h**2, rel=1e-3)
    if THOROUGH:
        lanes = pir.jit(pir.vmap(pir.value_and_grad(loss)))(np.array([0.0, h]))
        np.testing.assert_allclose([*lanes[0], lanes[1][0]], [here, ahead, first], 1e-9)


def test_a_weight_of_zero_leaves_out_a_nan():
    x = IMAGE.copy()
    x[3, 3] = np.nan
    found = pir.jit(nd.convolve, engine="interpreter")(x, np.array(CROSS, float))
    np.testing.assert_allclose(found, nd.convolve(x, CROSS))


def test_a_long_kernel_goes_through_transforms():
    x = np.sin(np.arange(4000.0))
    assert "fft" in str(pir.trace(lambda x: sg.convolve(x, x), x))
    found = pir.jit(lambda x: sg.convolve(x, x, "same"), engine="interpreter")(x)
    np.testing.assert_allclose(found, np.convolve(x, x, "same"), atol=1e-9)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: nd.gaussian_filter(x.astype(int), 1.0), "convert to floats"),
        (lambda x: nd.convolve(x, x[0]), "weights with 2 axes"),
        (lambda x: nd.convolve(x, KERNEL, origin=3), "`origin`"),
        (lambda x: nd.laplace(x, mode="periodic"), "mode"),
        (lambda x: sg.convolve(x, x.T, "valid"), "at least as large"),
        (lambda x: sg.lfilter(B, A, x, zi=x[0]), "`zi` of shape"),
        (lambda x: sg.filtfilt(B, A, x, method="gust"), "`method`"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(pir.Error, match=message):
        pir.trace(function, IMAGE)
