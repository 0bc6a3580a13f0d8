"""SciPy's interpolators, built from traced arrays or beforehand, against SciPy's own results."""

import numpy as np
import pytest
from scipy import interpolate

import pir
from tests.ops.harness import THOROUGH
from tests.sources import function_of

RANDOM = np.random.default_rng(0)
X = np.array([0.0, 0.7, 1.1, 2.0, 2.6, 3.5, 4.1, 5.0])
Y = RANDOM.normal(size=(8, 2, 8))
Q = np.array([[-0.8, 0.2, 1.7], [3.0, 4.8, 6.3]])
NAMES = {name: getattr(interpolate, name) for name in interpolate.__all__}
NAMES |= {"np": np, "X": X, "closed": lambda y: np.concatenate([y[:-1], y[:1]])}

# How the object `f` is built from `x` and `y`, of which `v` is one column; then how it is used on
# the points `q`, of which `p` lie within the range.
CASES = """
    CubicSpline(x, v) | f(q), f(q[0, 1]), f(q, 1), f(q, 3), f(q, 4), f(q, extrapolate=False)
    CubicSpline(x, y, 2, "natural") | f(q), f.derivative(2)(q), f.antiderivative(2)(q)
    CubicSpline(x, v, bc_type="clamped", extrapolate=False) | f(q), f.integrate(*p[0, 1:])
    CubicSpline(x, y, bc_type=((1, y[0]), (2, y[1]))) | f(q), f.integrate(q[1, 2], q[0, 0])
    CubicSpline(x, v, bc_type=((2, 0.5), "not-a-knot")) | f(q), f.c
    CubicSpline(x, closed(y), bc_type="periodic") | f(3 * q), f.integrate(q[0, 0], 3 * q[1, 2])
    CubicSpline(x[:3], closed(v[:3]), bc_type="periodic") | f(q), f.antiderivative()(q)
    CubicSpline(x[:2], closed(v[:2]), bc_type="periodic") | f(q)
    CubicSpline(x[:3], v[:3]) | f(q)
    CubicSpline(x[:3], v[:3], bc_type=("not-a-knot", "natural")) | f(q)
    CubicSpline(x[:2], v[:2]) | f(q)
    CubicSpline(x, v + 1j * x) | abs(f(q))
    CubicHermiteSpline(x, y, y * y, axis=-1) | f(q)
    PchipInterpolator(x, y) | f(q), f.derivative()(q)
    PchipInterpolator(x[:2], v[:2], extrapolate=False) | f(q), pchip_interpolate(x, v, p[0], 1)
    Akima1DInterpolator(x, y) | f(q)
    Akima1DInterpolator(x, v, method="makima", extrapolate=True) | f(q)
    PPoly(y[:2, :, :7], x, axis=1) | f(q), f.derivative(3)(q)
    BSpline(x, v, 2) | f(q), f(q, 1), f(q, 3), f(q, 0, "periodic"), f(q, extrapolate=False)
    BSpline(x, y, 1, False, 2) | f(q), f.antiderivative()(q), f.integrate(q[0, 0], q[1, 0])
    BSpline(x[[0, 0, 0, 2, 2, 4, 7, 7, 7]], v, 2) | f(q), f.derivative()(q)
    make_interp_spline(x, y, axis=2) | f(q), f.derivative(2)(q), f.integrate(q[0, 0], q[1, 0])
    make_interp_spline(x, v, k=0) | f(q)
    make_interp_spline(x, v, k=1) | f(q)
    make_interp_spline(x, v, k=2) | f(q), splev(q, f, 1)
    make_interp_spline(x, v, k=5) | f(q), f.t, f.c
    make_interp_spline(x, y, bc_type="natural") | f(q)
    make_interp_spline(x, v, 2, bc_type=(None, [(1, v[2])])) | f(q)
    make_interp_spline(x, v, 5, bc_type=([(1, 0.0), (2, 1.0)], [(1, v[0]), (2, 0.0)])) | f(q)
    make_interp_spline(x, v, 1, t=np.concatenate([x[:1] - 1, x, x[-1:]])) | f(q)
    make_interp_spline(x, closed(y), bc_type="periodic") | f(2 * q), f.integrate(q[0, 0], 9.0)
    make_interp_spline(x, closed(v), 4, bc_type="periodic") | f(2 * q)
    splrep(x, v) | splev(q, f), splev(q, f, 2, 1), splev(q, f, ext=3), splint(q[0, 0], 3.0, f)
    splrep(x, v, k=2, s=0) | splev(q, f), splev(q[0], (f[0], [f[1], 2 * f[1]], 2))
    InterpolatedUnivariateSpline(x, v, k=4, ext="const") | f(q), f(q, 1), f.derivative()(q)
    UnivariateSpline(x, v, s=0) | f(q), f.integral(q[0, 1], 9.0), f.antiderivative()(p)
    RectBivariateSpline(x, x[:6], y[:, 0, :6], ky=2) | f(q[0], q[1]), f.ev(p, p / 2, dx=1)
    interp1d(x, v) | f(p), f(p[0, 0])
    interp1d(x[::-1], y, axis=0, fill_value="extrapolate") | f(q)
    interp1d(x, y, bounds_error=False, fill_value=(y[..., 0], 2.0)) | f(q)
    interp1d(x, y, "cubic", bounds_error=False) | f(q)
    interp1d(x, v, "quadratic", fill_value="extrapolate", assume_sorted=True) | f(q)
    interp1d(x, v, "zero", bounds_error=False, fill_value=0.0) | f(q)
    interp1d(x, v, "nearest", fill_value="extrapolate") | f(q)
    interp1d(x, v, "nearest-up") | f(p)
    interp1d(x, y, "previous", fill_value="extrapolate") | f(q)
    interp1d(x, v, "next", fill_value="extrapolate") | f(q)
    RegularGridInterpolator((x, x[::-1]), y[:, 0]) | f((p, p[0])), f(p[:, 0]), f((p[0, 0], 1))
    RegularGridInterpolator((x, x[:2]), y, bounds_error=False) | f(q.T / 7), f(q.T / 7, "nearest")
    RegularGridInterpolator((x, x[:2], x), y, "linear", False, None) | f(q)
    RegularGridInterpolator([x], v, "nearest", False, 3.0) | f(q[0]), interpn([x], v, p[0])
    RegularGridInterpolator((x, x), y[:, 1], "cubic") | f(p.T), f(p.T, nu=(1, 0))
"""
LINES = [line.strip() for line in CASES.strip().splitlines()]


def evaluate(expression, x, y, q, f=None):
    function = function_of("x, y, v, q, p, f", expression, **NAMES)
    return lambda x=x, y=y, q=q, f=f: function(x, y, y[:, 0, 0], q, 0.5 * q + 0.63, f)


def assert_close(found, wanted, tolerance):
    for a, b in zip(found, wanted, strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("line", LINES if THOROUGH else LINES[1::12])
def test_built_inside_and_outside(line):
    making, using = line.split(" | ")
    build, use = evaluate(making, X, Y, Q), evaluate(f"[{using}]", X, Y, Q)
    made, is_iterative = build(), '"cubic")' in making  # SciPy solves that one to about 1e-6

    def whole(x, y, q):
        return use(x, y, q, build(x, y, q))

    def total(*arguments):
        return sum(np.sum(np.sin(np.where(np.isnan(y), 0, y))) for y in whole(*arguments))

    assert_close(
        pir.jit(lambda q: use(q=q, f=made), engine="interpreter")(Q), whole(X, Y, Q), 1e-12
    )
    both = pir.jit(lambda *xs: (whole(*xs), pir.grad(total, (0, 1, 2))(*xs)), engine="interpreter")
    values, gradients = both(X, Y, Q)
    assert_close(values, whole(X, Y, Q), 1e-3 if is_iterative else 1e-10)
    if not is_iterative:
        moves = [np.random.default_rng(1).normal(size=x.shape) for x in (X, Y, Q)]
        moved = lambda h: [x + h * d for x, d in zip((X, Y, Q), moves, strict=True)]  # noqa: E731
        slope = (total(*moved(1e-7)) - total(*moved(-1e-7))) / 2e-7
        assert sum(map(np.vdot, gradients, moves)) == pytest.approx(slope, 1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("interp1d(x, v)(q)", "is below the interpolation range: found -0.8,"),
        ("interp1d(X, X)(q + 1)", "is above the interpolation range: found 7.3, and it ends at 5"),
        ("RegularGridInterpolator((X, X), y[:, 0])((p, q))", "out of bounds in dimension 1"),
        ("splev(q, splrep(x, v), ext=2)", "within the knots"),
        ("CubicSpline(v, x)(q)", "strictly increasing"),
        ("CubicSpline(x, v / 0)(q)", "finite values in `y`"),
        ("CubicSpline(x, v, bc_type='periodic')(q)", "first and last"),
        ("PchipInterpolator(x, v[1:])(q)", "one size, found 8 and 7"),
        ("CubicSpline(x, v, bc_type='loose')(q)", "bc_type"),
    ],
)
def test_errors_are_scipys(expression, message):
    function = evaluate(expression, X, Y, Q)
    with pytest.raises(ValueError), np.errstate(all="ignore"):
        function()
    with pytest.raises(ValueError, match=message):
        pir.jit(function, engine="interpreter")(X, Y, Q)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("CubicSpline(x, v).roots()", r"CubicSpline.roots cannot be traced.*pir.callback"),
        ("UnivariateSpline(x, v)(q)", "UnivariateSpline cannot be traced with smoothing"),
        ("splrep(x, v, per=True)", "splrep cannot be traced with `per`"),
        ("interpn([x], v, p[0], 'pchip')", "method"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises(pir.Error, match=message):
        pir.trace(evaluate(expression, X, Y, Q), X, Y, Q)


def test_a_spline_is_carried_by_a_loop_and_returned(engine):
    def smoothed(v):
        f = interpolate.CubicSpline(X, v)
        while np.max(abs(f(X, 2))) > 1:
            f = interpolate.CubicSpline(X, (f(X - 0.3) + f(X + 0.3)) / 2.2)
        assert isinstance(f, interpolate.CubicSpline)
        return f

    found, wanted = pir.jit(smoothed, engine=engine)(Y[0, 0]), smoothed(Y[0, 0])
    assert type(found) is interpolate.CubicSpline
    np.testing.assert_allclose(found(Q), wanted(Q), rtol=1e-9)


def test_a_handler_catches_a_bounds_error():
    table = interpolate.interp1d(X, X * X)

    def function(x):
        try:
            return float(table(x))
        except ValueError:
            return -x

    both = pir.jit(pir.value_and_grad(function), engine="interpreter")
    assert [*both(0.5), *both(6.0)] == pytest.approx([0.35, 0.7, -6, -1])


def test_a_table_that_has_changed_is_read_again():
    table = interpolate.RegularGridInterpolator([X], X.copy())
    function = pir.jit(lambda q: table(q), engine="interpreter")
    assert function(np.array([1.5])) == pytest.approx(1.5)
    table.values[:] *= 2
    assert function(np.array([1.5])) == pytest.approx(3)


def test_second_derivatives_under_vmap():
    def function(v):
        return interpolate.CubicSpline(X + v / 20, v)(v[0] + 2) ** 2

    rows, gradient = Y[:2, 0], pir.jit(pir.grad(function), engine="interpreter")
    hessians = pir.jit(pir.vmap(pir.hessian(function)), engine="interpreter")(rows)
    for v, hessian in zip(rows, hessians, strict=True):
        wanted = (gradient(v + 1e-6 * X) - gradient(v - 1e-6 * X)) / 2e-6
        np.testing.assert_allclose(hessian @ X, wanted, rtol=1e-5, atol=1e-7)


def test_a_derivative_has_the_class_of_its_spline():
    slope = pir.jit(lambda v: interpolate.CubicSpline(X, v).derivative(), engine="interpreter")
    assert type(slope(X * X)) is interpolate.CubicSpline
