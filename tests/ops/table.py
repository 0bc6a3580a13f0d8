"""A row for every op and every public function: an expression that pir and the reference both run.

Its one-letter names are the arguments, as `harness.SHAPES` and `harness.INDICES` describe them.
"""

from typing import NamedTuple

from pir.ir.dtypes import DTYPES

EVERY = tuple(dtype.name for dtype in DTYPES)
FLOATS = ("float16", "float32", "float64")
LAPACK = ("float32", "float64")
COMPLEX = ("complex64", "complex128")
INEXACT = (*LAPACK, *COMPLEX)
REAL = tuple(dtype for dtype in EVERY if dtype not in COMPLEX)
NUMBERS = EVERY[1:]


class Row(NamedTuple):
    expression: str
    dtypes: tuple[str, ...] = EVERY
    """Any other row is tried on complex128 too, where it may refuse instead of agreeing."""
    extremes: bool = True
    """Whether to try NaN, the infinities, both zeros and the ends of the integers."""
    zeros: bool = False
    """Whether the sign of a zero must match."""
    empty: bool = True
    """Whether the reference is to be followed on arrays with no elements."""
    dynamic: bool = True
    """Whether it takes dimensions of -1."""
    smooth: bool = True
    """Whether finite differences give its derivative."""


def rows(text, **options):
    lines = (line.strip() for line in text.replace(";", "\n").splitlines())
    return [Row(line, **options) for line in lines if line]


def calls(names, arguments, **options):
    return [Row(f"xp.{name}({arguments})", **options) for name in names.split()]


ELEMENTWISE = [
    *calls(
        """abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp floor
        imag isfinite isinf isnan log log10 log1p log2 logical_not negative positive real rint round
        sign signbit sin sinh sqrt square tan tanh trunc fabs exp2 cbrt deg2rad rad2deg
        nan_to_num isposinf isneginf""",
        "x",
        zeros=True,
    ),
    *calls(
        """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
        copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp
        logical_and logical_or logical_xor multiply nextafter not_equal pow remainder subtract
        fmod float_power""",
        "x, y",
        zeros=True,
    ),
    *calls("expm1", "x", zeros=True, dtypes=REAL),
    *calls("expm1", "x / 2", dtypes=COMPLEX, extremes=False),  # NumPy's of inf + 0j has a NaN
    *calls("angle iscomplex isreal", "x"),
    *rows("xp.angle(x, True); op('complex', x.real, y.imag)", dtypes=COMPLEX),
    *calls("maximum minimum fmax fmin divmod", "x, y"),
    *rows("xp.reciprocal(x); xp.heaviside(x, y); xp.isclose(x, y)", dtypes=(*FLOATS, *COMPLEX)),
    *rows(
        "xp.sinc(x); xp.sinc(x / 100); xp.round(x, 1); xp.round(x * 20, -1)",
        dtypes=INEXACT,
        extremes=False,
    ),
    *rows(
        """
        x * 0.1; 2 - x; x < 300; x ** 3; 2.5 ** x; m // 2; m % 3; m + r; m * c; c / r
        xp.where(x > 1, x, y); xp.where(m > 0, r, 0.5); xp.select([x > 1, y > 0], [x, y], 3)
        xp.clip(x, 0, 1); xp.clip(m, r, None); m.clip(max=1000); xp.allclose(x, x)
        xp.astype(x, "complex64"); x.astype(bool); op("positive", x)
        """,
    ),
    *rows('xp.astype(x, "float32")', dtypes=REAL),
    *rows('xp.astype(abs(x), "uint8"); x.real.astype("int64")', extremes=False),
    *rows('op("sech_squared", x)', dtypes=FLOATS),
    *rows("stop_gradient(x)", smooth=False),
]

SPECIAL = [
    *rows(
        """
        special.erf(x); special.erfc(x); special.erfinv(x); special.gammaln(x); special.expit(x)
        special.gamma(x)
        """,
        dtypes=(*FLOATS, "int64"),
    ),
    *rows('routine("erfcx", x)', dtypes=("float64",)),
    *rows(
        """
        special.logsumexp(m, 1); special.logsumexp(t, (0, 2), keepdims=True); special.softmax(m, 0)
        special.log_softmax(m, -1)
        """,
        dtypes=FLOATS,
        empty=False,
    ),
    *rows(
        "special.logsumexp(m, 0, b=r * r); special.softmax(x)",
        dtypes=LAPACK,
        extremes=False,
        empty=False,
    ),
]

CREATION = rows(
    """
    xp.asarray(x); xp.copy(x); xp.from_dlpack(x); xp.asarray([v.real, w.imag], "float64")
    xp.zeros(m.shape, m.dtype); xp.ones((2, k)); xp.full((k, 2), s); xp.empty(m.shape).shape
    xp.zeros_like(x); xp.ones_like(x, "int8"); xp.full_like(x, 1); xp.empty_like(x).shape
    xp.eye(2, 3, dtype=s.dtype); xp.eye(k, k + 1, dtype=s.dtype); xp.eye(3, k=k); xp.identity(k)
    xp.tril(m); xp.triu(t, 1); xp.tril(v, -k); xp.diag(v, -1); xp.diag(m, 1)
    xp.diagonal(t, -1, 2, 0); xp.meshgrid(v, r); xp.meshgrid(v, r, w, indexing="ij", sparse=True)
    xp.arange(5); xp.arange(k); xp.arange(7, k, -2); xp.arange(0.5, k, 0.25)
    xp.arange(1, 1.3, 0.1); xp.arange(4, dtype="float32"); xp.arange(k, 0)
    xp.linspace(0, 1, k + 3); xp.linspace(0, 10, 4, dtype=int); xp.logspace(0, 2, 3)
    xp.array(x, ndmin=3); xp.ascontiguousarray(x); xp.tri(3, k, -1); xp.eye(2, M=3)
    xp.arange(stop=k); xp.indices((2, k)); xp.ix_(i, i > 0); xp.diag_indices(k); xp.tril_indices(k)
    xp.triu_indices(3, 1, k); xp.unravel_index(abs(i), (2, k)); xp.unravel_index(i, (2, k))
    xp.size(x); xp.size(m, 1); xp.shape(t); xp.ndim(t); xp.broadcast_shapes(c.shape, r.shape)
    """
) + rows(
    "xp.linspace(s, 3, 5); xp.linspace(v, w, 3, False, True, axis=1); xp.linspace(s, 2, 1)",
    dtypes=INEXACT,
    extremes=False,
    empty=False,
)

MANIPULATION = [
    *rows(
        """
        xp.reshape(m, -1); t.reshape(-1, 2); xp.reshape(m, (2, -1), order="F"); xp.ravel(x)
        xp.broadcast_to(r, m.shape); xp.broadcast_arrays(c, r, s); xp.expand_dims(x, (0, -1))
        xp.squeeze(c, 1); xp.atleast_1d(x); xp.atleast_2d(x, v); xp.permute_dims(t, (2, 0, 1)); t.T
        xp.matrix_transpose(x); xp.moveaxis(t, (0, 1), (-1, 0)); xp.swapaxes(t, 0, -1)
        xp.flip(x); xp.flipud(m); xp.fliplr(m); xp.roll(x, k); xp.roll(m, (1, -6), (0, 1))
        xp.repeat(x, 2); xp.repeat(m, k, 1); xp.repeat(m, [2, 0, 1], 0); xp.repeat(r, abs(i))
        xp.tile(x, (2, k)); xp.concat([m, r[None]]); xp.concat([x, v], None); xp.stack([x, x], -1)
        xp.hstack([v, s]); xp.vstack([m, r]); xp.column_stack([v, w]); xp.append(m, v)
        xp.block([[m, c], [r, s]]); xp.split(m, 2, 1); xp.split(v, [1, k]); xp.array_split(v, 3)
        xp.dstack([m, m]); xp.rot90(m); xp.rot90(t, -1, (2, 0)); xp.compress(r > 0, m, 1)
        xp.delete(m, -1, 1); xp.delete(m, k); xp.delete(v, i); xp.insert(v, k, s)
        xp.insert(m, 1, c[:, 0], 1); xp.insert(v, i, r); xp.insert(m, [4, -1], c, 1)
        xp.pad(m, 1); xp.pad(m, ((0, k), (2, 0)), constant_values=1)
        xp.pad(m, (1, 2), constant_values=((1, 0), (0, 1)))
        """,
        zeros=True,
    ),
    *rows(
        """
        xp.pad(m, (1, 2), "edge"); xp.pad(m, (5, k), "reflect"); xp.pad(v, 7, "symmetric")
        xp.pad(m, ((1, 0), (2, 5)), "wrap")
        """,
        empty=False,
    ),
    *rows("xp.squeeze(c); xp.unstack(m, axis=1)", dynamic=False),
]

INDEXING = rows(
    """
    x[...]; x[None]; m[-1]; m[k, 1]; m[1:, ::-2]; m[:k, k:]; v[::k]; v[k::-1]; v[9:]; m[7]; v[i * 2]
    m[:, i]; m[[0, 2], [1, 1]]; t[[1, 0, 1, 1], :, i]; t[0, :, i]; t[..., None, i]; v[[]]
    m[i[:, None] % 3, i]; x[x > 0]; m[m[:, 0] > 0, 1:]; t[:, m > 0]; x[True]; m[:, k > 5, 0]
    m[v > 0]; xp.take(m, i); xp.take(m, i, 1); xp.take(v, 3 * i, mode="wrap")
    xp.take(v, 3 * i, mode="clip"); xp.take_along_axis(m, i[None], 1)
    at(m)[k].set(r); at(m)[1:, ::-2].set(s); at(v)[i].set(r); at(m)[:, i].set(c); at(v)[:k].set(0)
    at(v)[9].set(s); at(r)[:].set(v); at(x)[...].set(s); at(x)[x > 0].set(s); at(m)[:, i].get()
    at(m)[m > 0].set(m[m > 0][::-1]); at(m)[k > 0].set(r); at(m)[m[:, 0] > 0].set(r)
    at(m)[k].add(r); at(v)[i].add(r); at(t)[0, :, i].add(m.T); at(x)[x > 0].add(s)
    at(v)[i].multiply(r); at(m)[1:].multiply(r); at(v)[i].max(r); at(m)[:, i].min(c)
    at(x)[x > 0].min(s)
    """,
) + rows(
    """
    at(v)[i].subtract(r); at(v)[i].divide(r); at(v)[1:].power(2); at(v)[i].apply(xp.sin)
    """,
    dtypes=INEXACT,
    extremes=False,
)

REDUCTIONS = [
    *calls("sum prod max min all any count_nonzero argmax argmin nansum nanmax nanmin", "x"),
    *calls("sum prod max min all any", "t, (0, 2), keepdims=True"),
    *calls("sum prod max argmax argmin ptp cumsum cumprod", "m, 0"),
    *rows(
        """
        xp.argmax(u); xp.argmin(u[:, None] * r, 0); xp.argmax(u * r[:, None], 1)
        xp.argmax(m, keepdims=True); xp.argmin(t, -1, keepdims=True); xp.cumsum(x)
        xp.cumulative_sum(m, axis=1, include_initial=True); xp.cumulative_prod(v)
        xp.cumulative_prod(t, axis=1, include_initial=True); xp.sum(m, 1, where=r > 0, initial=1)
        xp.max(m, 0, initial=1); xp.min(m, 1, where=m > 0, initial=1); xp.sum(m, 2)
        xp.diff(m); xp.diff(m, 2, 0, prepend=s); xp.array_equal(x, y); xp.array_equal(v, r)
        xp.array_equal(m, m)
        """
    ),
    *calls("mean nanmean", "x", dtypes=(*FLOATS, *COMPLEX, "int32", "bool")),
    *rows(
        """
        xp.mean(t, (0, 2), keepdims=True); xp.var(x); xp.std(m, 1, ddof=1); xp.var(m, correction=1)
        xp.mean(m, 1, where=r > 0); xp.trapezoid(m, r); xp.trapezoid(m, dx=0.5, axis=0)
        """,
        extremes=False,
    ),
    *rows(
        """
        xp.average(m, 1, r * r + 1); xp.median(x); xp.median(m, 1, keepdims=True)
        xp.gradient(m); xp.gradient(t, 0.5, axis=1); xp.gradient(v, xp.cumsum(w * w + 1))
        xp.cov(m); xp.cov(v); xp.cov(m, c, False, True); xp.corrcoef(v, w); xp.vander(r, 3)
        xp.histogram(u.real, 4); xp.histogram(v.real, [-1, 0, 2], weights=w)
        xp.histogram(u.real, k, (-1, 1))
        xp.digitize(x, xp.sort(v)); xp.digitize(x, xp.sort(v)[::-1], True)
        xp.quantile(t, [0, 0.3, 1], (0, 2)); xp.percentile(v, 30)
        """,
        dtypes=(*INEXACT, "int64"),
        extremes=False,
        empty=False,
    ),
]

SEARCHING = [
    *rows(
        """
        xp.sort(m); xp.sort(x, None); xp.argsort(t, 1, stable=True); xp.argsort(u, stable=True)
        xp.searchsorted(xp.sort(u), x); xp.searchsorted(u, y, "right", xp.argsort(u))
        xp.nonzero(x); xp.flatnonzero(x); xp.argwhere(x); xp.where(t > 0); xp.isin(x, v)
        xp.unique_all(x); xp.unique_inverse(x[x == x]); xp.unique_counts(x)
        xp.sort(xp.unique_values(x))
        xp.unique(x, True, True, True); xp.bincount(abs(i)); xp.bincount(i)
        """
    ),
    *rows("xp.sort(xp.tile(u, 111), stable=True)[::111]", zeros=True, smooth=False),
    *rows("xp.interp(x.real, xp.sort(v.real), w)", dtypes=COMPLEX, extremes=False, empty=False),
    *rows("xp.bincount(abs(i), r, 6)", dtypes=LAPACK, extremes=False),
    *rows(
        """
        xp.interp(x, xp.sort(v), w); xp.interp(x, v, w, period=1.5)
        xp.interp(2 * m, xp.sort(v), w, -1, s); xp.interp(x, v[:1], w[:1])
        """,
        dtypes=LAPACK,
        extremes=False,
        empty=False,  # with no knots and no points, NumPy raises before 2.5 and not since
    ),
]

PRODUCTS = [
    *rows(
        """
    m @ r; xp.matmul(t, m.T); v @ w; m @ m; xp.dot(m, r); xp.dot(s, x); xp.dot(m, t.mT)
    xp.vdot(m, m); xp.inner(t, m); xp.outer(v, r); xp.vecdot(t, r); xp.vecdot(m, c, axis=0)
    xp.vecdot(m, c); xp.tensordot(t, m); xp.tensordot(m, t, ([1, 0], [2, 1])); xp.tensordot(v, c, 0)
    xp.tensordot(t, m.T); xp.trace(t, 1, 1, 2); xp.kron(m, v); xp.convolve(v, r)
    xp.correlate(r, u, "same"); xp.correlate(u, r, "same"); xp.correlate(r, v)
    xp.convolve(r, u, "same"); xp.convolve(v, r, "valid"); xp.einsum("ij,kj", m, m)
    xp.einsum("bij,ij,j->b", t, m, r); xp.einsum("...j,...j->...", t, m); xp.einsum("ii", a[0])
    xp.einsum("bii->ib", a); xp.einsum("i,j->ji", v, r); xp.einsum("ij,ij->", m, c)
    xp.einsum("...->...", x); xp.einsum("ij,j", m, v)
    """,
        extremes=False,
    ),
    *rows("xp.cross(m.T, c[:, 0])", dtypes=NUMBERS, extremes=False),
    *rows("xp.polyval(r, x)", dtypes=INEXACT, extremes=False, dynamic=False),
]

LINALG = [
    *rows(
        """
        linalg.solve(a, c[:, 0]); linalg.solve(a[0], t); linalg.solve(m, c); linalg.inv(a)
        linalg.inv(0 * a); linalg.det(a); linalg.slogdet(a); linalg.slogdet(0 * a)
        linalg.cholesky(spd(a)); linalg.cholesky(spd(a), upper=True); linalg.cholesky(-spd(a))
        linalg.qr(m); linalg.qr(t.mT); linalg.qr(m, "r"); linalg.eigvalsh(a, "U")
        linalg.svdvals(t); linalg.pinv(m); linalg.pinv(t.mT); linalg.matrix_power(a, 3)
        linalg.matrix_power(a, -2); linalg.matrix_power(a, 0)
        [abs(part) for part in linalg.eigh(a)]; [abs(part) for part in linalg.svd(m, False)]
        [abs(part) for part in linalg.svd(t.mT)]; linalg.qr(m.T, "complete")
        """,
        dtypes=(*FLOATS, "int64"),
        extremes=False,
    ),
    *rows(
        """
        linalg.solve_triangular(a[0], m); linalg.solve_triangular(a[0], c[:, 0], "T", True)
        linalg.solve_triangular(a, t, lower=True, unit_diagonal=True)
        linalg.solve_triangular(0 * a[0], m)
        """,
        dtypes=LAPACK,
        extremes=False,
        empty=False,
    ),
    *rows(
        """
        linalg.norm(x); linalg.norm(m, axis=1, keepdims=True); linalg.norm(v, 1); linalg.norm(v, 3)
        linalg.norm(v, 0); linalg.norm(v, xp.inf); linalg.norm(v, -xp.inf); linalg.norm(m, 1)
        linalg.norm(m, -xp.inf); linalg.norm(m, 2); linalg.norm(t, "nuc", (2, 0), True)
        linalg.cond(a); linalg.cond(a, 1); linalg.matrix_rank(m); linalg.matrix_rank(c * r)
        linalg.lstsq(m.T, r); linalg.lstsq(m, c); linalg.lstsq(m.T * [1, 1, 0], m.T)[:3]
        linalg.multi_dot([m, m.T, c]); linalg.trace(t, offset=1); linalg.diagonal(t)
        linalg.vector_norm(t, axis=(0, 2), ord=1); linalg.matrix_norm(t); linalg.norm(t, 1)
        """,
        dtypes=(*LAPACK, "int64"),
        extremes=False,
        empty=False,
    ),
]

LINALG += rows(
    """
    xp.sort(abs(linalg.eigvals(a))); xp.sort(abs(linalg.eig(a)[1]))[..., 0, :].sum(-1)
    scipy_linalg.lu_factor(m); scipy_linalg.solve_banded((1, 1), m, r)
    scipy_linalg.solveh_banded(xp.stack([r / 4, 2 + abs(r)]), m.T); scipy_linalg.sqrtm(spd(a))
    scipy_linalg.solve_sylvester(spd(a[0]), spd(a[1]), m[:, 1:])
    """,
    dtypes=("float64",),
    extremes=False,
    empty=False,
)

FOURIER = rows(
    """
    abs(xp.fft.fft(m)); xp.fft.irfft(xp.fft.rfft(t, axis=1), 5, 1); scipy_fft.dctn(m)
    """,
    dtypes=LAPACK,
    extremes=False,
    empty=False,
)

NN = [
    *rows(
        """
        nn.relu(x); nn.pixel_shuffle(g, 2); nn.pixel_shuffle(g.transpose(0, 2, 3, 1), 2, "NHWC")
        nn.pixel_shuffle(g, 3); nn.pixel_unshuffle(g[..., :4], 2)
        nn.pixel_unshuffle(g[..., 1:], 2, "NHWC")
        """,
        empty=False,
    ),
    *rows("nn.max_pool2d(g, 2); nn.max_pool2d(g, (3, 2), 1, 1)", dtypes=REAL[1:], empty=False),
    *rows(
        """
        nn.gelu(x); nn.gelu(x, approximate=True); nn.layer_norm(m, r, r)
        nn.layer_norm(t, axis=(1, 2), eps=0.1); nn.avg_pool2d(g, 3, 2, 1); nn.avg_pool2d(g[:0], 2)
        nn.avg_pool2d(g, 2, 1, "same", count_include_pad=False); nn.conv2d(g, f)
        nn.conv2d(g[:0], f)
        nn.conv2d(g, f, f[:, 0, 0, 0], (2, 1), (1, 2), (1, 2)); nn.conv2d(g, f[..., :1, :1])
        nn.conv2d(g, f[:, :2], None, 2, "same", 1, 2); nn.conv2d(g, f[:, :1], padding=1, groups=4)
        nn.conv2d(g, f, padding=((0, 1), (2, 0))); nn.conv2d(g, f[:, :3])
        nn.conv2d(g, f, dilation=3)
        """,
        dtypes=FLOATS,
        extremes=False,
        empty=False,
    ),
]

EFFECTS = rows(
    """
    random.split(random.key(k), 3); random.fold_in(random.key(-1), k)
    random.uniform(random.key(k), x.shape, x.dtype); random.normal(random.key(7), x.shape, x.dtype)
    random.uniform(random.key(1), 3, s.dtype, s, s + 2)
    random.integers(random.key(k), x.shape, -3, 4)
    debug.print("") or x; debug.check(x == x, "no NaN") or x; debug.check(k < 0, "no") or x
    """,
    dtypes=LAPACK,
    extremes=False,
)

ROWS = [
    *(ELEMENTWISE + SPECIAL + CREATION + MANIPULATION + INDEXING + REDUCTIONS + SEARCHING),
    *(PRODUCTS + LINALG + FOURIER + NN + EFFECTS),
]
