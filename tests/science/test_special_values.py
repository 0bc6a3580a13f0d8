"""Each of pir's versions of `scipy.special` against SciPy's own, at the edges of its domain."""

import ctypes
import itertools
import warnings

import numpy as np
import pytest
import scipy.special as sp

import pir
import pir.scipy
from executor.native.llvm.foreign import ScipyFunction
from pir.system import HOST
from tests.ops.harness import THOROUGH
from tests.sources import function_of

EDGES = [-np.inf, -2.5, -1, 0, 0.3, 1, 2, 7.5, np.inf, np.nan]
FINITE = EDGES[1:-2]
DEGREES = [0, 1, 2, 5]
ENGINES = ["interpreter", *["native"] * THOROUGH]
VERSIONS = pir.scipy.versions("scipy.special")
UFUNCS = sorted(name for name in VERSIONS if isinstance(getattr(sp, name, None), np.ufunc))
OTHERS = {
    "comb": (FINITE, FINITE),
    "perm": (FINITE, FINITE),
    "factorial": (EDGES[1:],),
    "softplus": (EDGES,),
    "zeta": (FINITE, [x for x in FINITE if x]),
    "polygamma": (DEGREES, [-2.3, -1, 0, 0.3, 7.5, np.inf, np.nan]),
    "lambertw": ([*FINITE, -0.2, -0.36, 1e-300, 1e300, 2 - 3j, -0.3 + 0.01j, -0.5j], [-1, 0, 1, 3]),
    "sph_harm_y": (DEGREES, [-2, -1, 0, 1, 3], [0, 0.4, 2, np.pi], [0.7]),
    **dict.fromkeys(("hankel1", "hankel2", "h1vp", "h2vp"), (FINITE, FINITE)),
    "wofz": (EDGES,),
    **{f"{k}vp": (FINITE, FINITE[3:]) for k in "jyik"},
    **{f"spherical_{k}n": (DEGREES, EDGES[1:]) for k in "jyik"},
}


def grid(name):
    if name in OTHERS:
        choices = OTHERS[name]
    else:
        ufunc = getattr(sp, name)
        loop = next(x for x in ufunc.types if x.endswith("d")).split("->")[0]
        floats = EDGES if ufunc.nin == 1 or name.startswith("xlog") else FINITE
        choices = [floats if code == "d" else DEGREES for code in loop]
    return [np.array(x) for x in zip(*itertools.product(*choices), strict=True)]


def sample(names, step):
    return names if THOROUGH else names[::step]


def batches(names):
    return [pytest.param(names[i : i + 12], id=names[i]) for i in range(0, len(names), 12)]


@pytest.mark.parametrize("names", batches(sample(sorted({*UFUNCS, *OTHERS}), 12)))
def test_values(names, engine):
    functions, arguments = [getattr(sp, name) for name in names], [*map(grid, names)]
    found = pir.jit(lambda xs: [f(*x) for f, x in zip(functions, xs, strict=True)], engine=engine)
    wrong = []
    for name, f, xs, ys in zip(names, functions, arguments, found(arguments), strict=True):
        with warnings.catch_warnings(action="ignore"):
            wanted = f(*xs)
        is_close = np.isclose(ys, wanted, rtol=1e-12, atol=4e-15, equal_nan=True)
        rows = np.flatnonzero(~is_close.reshape(-1, len(xs[0])).all(0))[:3]
        wrong += [(name, *(np.array(x)[..., i].tolist() for x in (*xs, ys, wanted))) for i in rows]
    assert not wrong, str(wrong)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sp.jv(1, x),
        lambda x: sp.eval_legendre(3, x),
        lambda x: sp.xlogy(2.0, x),
        lambda x: sp.sici(x)[1],
        lambda x: sp.zeta(2.0, x),
        lambda x: sp.polygamma(1, x),
        lambda x: sp.spherical_jn(1, x, derivative=True),
        lambda x: sp.comb(x, 2, repetition=True),
        lambda x: sp.multigammaln(x + 2, 3),
        lambda x: sp.legendre(3)(x),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_dtypes_are_scipys(function, dtype):
    x = np.array([1, 3], dtype)
    found, wanted = pir.jit(function, engine="interpreter")(x), function(x)
    np.testing.assert_allclose(found, wanted, rtol=1e-6)
    assert found.dtype == wanted.dtype


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (sp.j1, 0.0, 0.5),
        (sp.i1e, 0.0, 0.5),
        (lambda x: sp.spherical_jn(1, x), 0.0, 1 / 3),
        (sp.rgamma, -2.0, 2.0),
        (lambda x: sp.binom(x, 3), 1.0, -1 / 6),
        (sp.ellipk, 0.0, np.pi / 8),
        (lambda x: sp.xlogy(0.0, x), 0.0, 0.0),
        (lambda x: sp.xlogy(x, 2.0), 0.0, np.log(2)),
        (lambda x: sp.gammainc(x, 0.0) + sp.betainc(x, 2, 1.0), 2.0, 0.0),
        (lambda x: sp.gammainc(1, x), 0.0, 1.0),
        (lambda x: sp.eval_legendre(4, x), 1.0, 10.0),
        (lambda x: sp.boxcox(3.0, x), 0.0, np.log(3) ** 2 / 2),
        (lambda x: sp.lambertw(x).real, 0.0, 1.0),
    ],
)
def test_slopes_where_the_usual_formula_is_singular(function, x, slope):
    assert pir.jit(pir.grad(function), engine="interpreter")(x) == pytest.approx(slope, 1e-13)


def test_mixed_derivatives_of_students_distribution_agree_at_its_centre():
    hessian = pir.jit(pir.hessian(lambda p: sp.stdtr(*p)), engine="interpreter")(np.array([3.0, 0]))
    assert hessian[0, 1] == pytest.approx(hessian[1, 0], 1e-12)


def test_lambertw_stays_on_its_branch():
    z = np.random.default_rng(0).normal(size=(2000, 2)).view(complex) * [0.3, 2] - 0.3
    k = np.arange(-2, 3)[:, None, None]
    found = pir.jit(lambda z: sp.lambertw(z, k), engine="interpreter")(z)
    np.testing.assert_allclose(found, sp.lambertw(z, k), rtol=1e-10)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ([1.0], {"function": "ndtrr"}, "unknown function 'ndtrr'.*ndtr"),
        ([1.0], {"function": "jv"}, "expected 2 operands, found 1"),
        ([1.0], {"function": "sici", "result": 2}, "from 0 to 1, found 2"),
        ([1], {"function": "j0"}, "expected `x` as float64, found int64"),
    ],
)
def test_the_op_is_verified(operands, attributes, message):
    with pytest.raises(pir.Error, match=message):
        pir.Builder().op("tensor.special", *operands, **attributes)


@pytest.mark.parametrize("name", ENGINES)
def test_shape_derivatives_inside_a_loop(name):
    def function(p):
        total = 0.0
        while total < 2:
            total += sp.gammainc(p[0], 1 + total) * sp.betainc(p[1], p[0], 0.6) + sp.kv(p[1], 3.0)
        return total

    p, v = np.array([1.3, 2.2]), np.array([0.6, -0.8])
    slope = pir.jit(pir.value_and_grad(lambda p: pir.jvp(function, (p,), (v,))[1]), engine=name)
    first, second = slope(p)
    ahead, here, behind = (function(p + h * v) for h in (1e-4, 0, -1e-4))
    assert first == pytest.approx((ahead - behind) / 2e-4, 1e-6)
    assert second @ v == pytest.approx((ahead - 2 * here + behind) / 1e-8, 1e-5)


@pytest.mark.parametrize("transform", [pir.grad, pir.jacfwd])
def test_a_missing_derivative_is_refused_by_name(transform):
    with pytest.raises(NotImplementedError, match=r"py:\d+.*scipy.special.hyp2f1 by `b`"):
        transform(lambda b: sp.hyp2f1(1.0, b, 3.0, 0.5))(2.0)


COMPLEX = """
    jv(2, z); spherical_jn(2, z); erf(z); gamma(z); hankel1(v, z); yv(v, z); hankel2(1, z)
    iv(v, z); kv(v, z); erfc(z); erfi(z); erfcx(z); wofz(z); wofz(9 * z); loggamma(z); psi(z)
    expi(z); exp1(z); spherical_yn(1, z, True); spherical_in(1, z, True); spherical_kn(2, z)
    jvp(v, z, 2); lambertw(z, 1)
"""


@pytest.mark.parametrize("expression", sample(COMPLEX.strip().replace("\n", ";").split(";"), 99))
@pytest.mark.parametrize("name", ENGINES)
def test_complex_arguments(expression, name):
    names = {each: getattr(sp, each) for each in sp.__all__}
    inner = function_of("v, z", expression.strip(), **names)

    def function(p):
        z = np.array([p[1] + 1j * p[2], 1j * p[2] - 2 * p[1]])
        return np.sum(np.log(inner(p[0], z)) * (1 + 2j)).real

    def everything(p, v):
        return pir.jvp(pir.value_and_grad(function), (p,), (v,))

    p, v = np.array([1.3, 0.9, 0.6]), np.array([0.3, 0.6, -0.8])
    (value, gradient), (slope, curvature) = pir.jit(everything, engine=name)(p, v)
    ahead, here, behind = (function(p + h * v) for h in (1e-4, 0, -1e-4))
    assert value == pytest.approx(here, 1e-12)
    assert [slope, gradient @ v] == pytest.approx([(ahead - behind) / 2e-4] * 2, 1e-6)
    assert curvature @ v == pytest.approx((ahead - 2 * here + behind) / 1e-8, 1e-4)


def test_complex_routines_on_a_system_that_passes_them_by_pointer(monkeypatch):
    """A stand-in for SciPy's routine has the parameters that Windows gives it."""
    pair = ctypes.POINTER(ctypes.c_double * 2)

    @ctypes.CFUNCTYPE(None, pair, ctypes.c_double, pair, ctypes.c_int)
    def bessel(result, order, z, dispatch):
        w = sp.jv(order, complex(*z.contents))
        result.contents[:] = w.real, w.imag

    address, own = ctypes.cast(bessel, ctypes.c_void_p).value, ScipyFunction.address
    monkeypatch.setattr(HOST, "passes_complex_by_pointer", True)
    monkeypatch.setattr(ScipyFunction, "address", lambda f: address if "jv" in f.name else own(f))
    z = np.array([0.3 + 1j, -2 + 0.5j])
    found = pir.jit(lambda z: sp.jv(1.5, z), engine="native")(z)
    np.testing.assert_array_equal(found, sp.jv(1.5, z))


def test_the_sign_of_a_sum_of_exponentials():
    def signed(a, b):
        return sp.logsumexp(a, axis=1, b=b, return_sign=True)

    a = np.array([[700.0, 701], [1, 2], [3, 3], [np.nan, 0]])
    b = np.array([[1.0, -2], [-1, 2], [1, -1], [1, 1]])
    np.testing.assert_allclose(pir.jit(signed, engine="interpreter")(a, b), signed(a, b))
    slope = pir.grad(lambda a: signed(a, b[:2])[0].sum())(a[:2])
    terms = b[:2] * [1, np.e]
    np.testing.assert_allclose(slope, terms / terms.sum(1, keepdims=True))


def test_other_complex_arguments_are_refused_by_name():
    with pytest.raises(NotImplementedError, match="xlogy cannot be traced with complex arguments"):
        pir.trace(lambda x: sp.xlogy(1, x * 1j), 2.0)
