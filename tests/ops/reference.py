"""What the table's names mean: NumPy and SciPy, and plain loops where those have nothing."""

import math
from types import SimpleNamespace

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.special


class At:
    def __init__(self, x, key=...):
        self.x, self.key = x, key

    def __getitem__(self, key):
        return At(self.x, key)

    def get(self):
        return self.x[self.key]

    def set(self, values):
        x = self.x.copy()
        x[self.key] = values
        return x

    def apply(self, ufunc, *values):
        x = np.array(self.x)
        ufunc.at(x, self.key, *values)
        return x

    def __getattr__(self, name):
        ufunc = getattr(np, {"min": "minimum", "max": "maximum"}.get(name, name))
        return lambda values: self.apply(ufunc, values)


def in_float64(function):
    """The function computed as well as it can be, and rounded to its argument's dtype."""

    def rounded(x, *args, **kwargs):
        result = function(np.asarray(x, np.promote_types(x.dtype, float)), *args, **kwargs)
        return np.asarray(result).astype(x.dtype if x.dtype.kind in "fc" else float)

    return rounded


def pair(given):
    return tuple(given) if isinstance(given, tuple) else (given, given)


def patches(x, window, stride, padding, dilation=(1, 1), fill=0):
    """A list of rows of the patches of NCHW images."""
    spans = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    if padding == "same":
        axes = zip(x.shape[2:], stride, spans, strict=True)
        totals = [max((math.ceil(n / s) - 1) * s + span - n, 0) for n, s, span in axes]
        padding = tuple((total // 2, total - total // 2) for total in totals)
    x = np.pad(x, [(0, 0), (0, 0), *map(pair, pair(padding))], constant_values=fill)
    tops, lefts = (range(0, x.shape[2 + a] - spans[a] + 1, stride[a]) for a in range(2))
    if not tops or not lefts:
        raise ValueError("the window does not fit")
    return [
        [x[..., i : i + spans[0] : dilation[0], j : j + spans[1] : dilation[1]] for j in lefts]
        for i in tops
    ]


def pixels(function, rows):
    return np.array([[function(patch) for patch in row] for row in rows]).transpose(2, 3, 0, 1)


def conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    n, outputs, inputs = len(x), *weight.shape[:2]
    if x.shape[1] != inputs * groups:
        raise ValueError("the channels do not fit")

    def pixel(patch):
        by_group = patch.reshape(n, groups, *weight.shape[1:]).repeat(outputs // groups, 1)
        return (by_group * weight).sum((2, 3, 4)) + (0 if bias is None else bias)

    return pixels(pixel, patches(x, weight.shape[2:], pair(stride), padding, pair(dilation)))


def max_pool2d(x, size, stride=None, padding=0):
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    found = patches(x, pair(size), pair(stride or size), padding, fill=lowest)
    return pixels(lambda patch: patch.max((2, 3)), found)


def avg_pool2d(x, size, stride=None, padding=0, count_include_pad=True):
    found = patches(
        x, pair(size), pair(stride or size), padding, fill=0 if count_include_pad else np.nan
    )
    return pixels(lambda patch: np.nanmean(patch, (2, 3)), found)


def channels_first(function):
    def either(x, factor, data_format="NCHW"):
        if data_format == "NCHW":
            return function(x, factor)
        return function(x.transpose(0, 3, 1, 2), factor).transpose(0, 2, 3, 1)

    return either


@channels_first
def pixel_shuffle(x, r):
    n, c, h, w = x.shape
    if c % r**2:
        raise ValueError("the factor does not fit")
    y = np.zeros((n, c // r**2, h * r, w * r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[:, :, i::r, j::r] = x[:, i * r + j :: r * r]
    return y


@channels_first
def pixel_unshuffle(x, r):
    n, c, h, w = x.shape
    y = np.zeros((n, c * r**2, h // r, w // r), x.dtype)
    for i, j in np.ndindex(r, r):
        y[:, i * r + j :: r * r] = x[:, :, i::r, j::r]
    return y


def gelu(x, approximate=False):
    if approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x * scipy.special.ndtr(x)


def layer_norm(x, weight=1, bias=0, axis=-1, eps=1e-5):
    spread = np.sqrt(x.var(axis, keepdims=True) + eps)
    return (x - x.mean(axis, keepdims=True)) / spread * weight + bias


def threefry(key, counter):
    """Threefry-2x32-20 on Python's integers, after Salmon, Moraes, Dror and Shaw (2011)."""
    keys = [*divmod(int(key), 2**32)]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = divmod(int(counter), 2**32)
    for step in range(21):
        if step % 4 == 0:
            n = step // 4
            a, b = (a + keys[n % 3]) % 2**32, (b + keys[(n + 1) % 3] + n) % 2**32
        if step < 20:
            turn = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8]
            a = (a + b) % 2**32
            b = (b << turn | b >> 32 - turn) % 2**32 ^ a
    return a << 32 | b


def words(key, shape, first=0):
    size = int(np.prod(shape))
    return np.array([threefry(key, first + i) for i in range(size)], np.uint64).reshape(shape)


def uniform(key, shape, dtype, low=0, high=1):
    digits = np.finfo(dtype).nmant + 1
    return low + ((words(key, shape) >> 64 - digits) / 2**digits).astype(dtype) * (high - low)


def normal(key, shape, dtype):
    return scipy.special.ndtri(((words(key, shape) >> 12) + 0.5) / 2**52).astype(dtype)


def check(condition, message):
    assert np.all(condition), message


def solve_triangular(a, b, *args, **kwargs):
    if a.ndim == 2:
        return scipy.linalg.solve_triangular(a, b, *args, **kwargs)
    return np.stack([solve_triangular(*each, *args, **kwargs) for each in zip(a, b, strict=True)])


_OWN_OPS = {
    "complex": lambda re, im: np.stack([re, im], -1).view(np.result_type(re, 1j))[..., 0],
    "sech_squared": in_float64(lambda x: np.cosh(x) ** -2.0),
}
_SPECIAL = "erf erfc erfinv gamma gammaln expit logsumexp softmax log_softmax"

NAMES = {
    "xp": np,
    "at": At,
    "op": lambda name, *operands: (_OWN_OPS.get(name) or getattr(np, name))(*operands),
    "routine": lambda name, x: getattr(scipy.special, name)(x),
    "stop_gradient": lambda x: x,
    "linalg": SimpleNamespace(**vars(np.linalg), solve_triangular=solve_triangular),
    "scipy_fft": scipy.fft,
    "scipy_linalg": scipy.linalg,
    "special": SimpleNamespace(
        **{n: in_float64(getattr(scipy.special, n)) for n in _SPECIAL.split()}
    ),
    "nn": SimpleNamespace(
        relu=lambda x: np.maximum(x, x.dtype.type(0)),
        gelu=in_float64(gelu),
        layer_norm=in_float64(layer_norm),
        conv2d=in_float64(conv2d),
        avg_pool2d=in_float64(avg_pool2d),
        max_pool2d=max_pool2d,
        pixel_shuffle=pixel_shuffle,
        pixel_unshuffle=pixel_unshuffle,
    ),
    "random": SimpleNamespace(
        key=lambda seed: int(seed) % 2**64,
        split=lambda key, n: words(key, n, 1 << 62),
        fold_in=lambda key, data: np.uint64(threefry(threefry(key, 2 << 62), data)),
        uniform=uniform,
        normal=normal,
        integers=lambda key, shape, low, high: (words(key, shape) % (high - low)).astype(int) + low,
    ),
    "debug": SimpleNamespace(print=lambda message: None, check=check),
}
