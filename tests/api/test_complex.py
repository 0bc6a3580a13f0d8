"""Complex numbers in Python's own terms, under each transform, and at the edges of a program."""

import cmath
import json
import math
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import pir
from executor import Executor
from executor.cli import main

Z = np.array([0.5 + 1j, -2 + 0.25j, 0.3 - 0.7j])
HOLOMORPHIC = [
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "reciprocal", "sin", "cos", "tan", "sinh"),
    *("cosh", "tanh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
]


def interpreted(function):
    return pir.jit(function, engine="interpreter")


def grid(values, dtype):
    z = np.empty((len(values),) * 2, dtype)
    z.real, z.imag = values[:, None], values
    return z


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions_follow_numpy_on_cuts_and_at_the_ends_of_the_range(dtype, engine):
    limits = np.finfo(dtype)
    sizes = [0, limits.tiny, 1e-5, 0.6, 0.8, 1, 1 + limits.eps, 3, 30, 1e9, limits.max * 0.9]
    sizes = np.array([*sizes, np.log(limits.max) + 0.1])
    z = grid(np.r_[sizes, -sizes], dtype)
    # NumPy's own `log1p`, `expm1` and `reciprocal` lose digits, or overflow early.
    functions = [getattr(np, n) for n in HOLOMORPHIC if n not in ("log1p", "expm1", "reciprocal")]
    found = pir.jit(lambda z: [f(z) for f in functions], engine=engine)(z)
    for f, w in zip(functions, found, strict=True):
        with np.errstate(all="ignore"):
            wanted = f(z)
        size = np.nan_to_num(np.maximum(abs(wanted.real), abs(wanted.imag)), posinf=0)
        for a, b in ((w.real, wanted.real), (w.imag, wanted.imag)):
            is_close = np.isclose(a, b, 8 * limits.eps, 8 * limits.eps * size + limits.tiny)
            assert is_close.all(), (f, z[~is_close])
            assert (np.signbit(a) == np.signbit(b))[b == 0].all(), f


def test_a_quotient_overflows_only_if_it_must(engine):
    a, b = np.array([1e300 + 2e300j, 3e-300j]), np.array([4e300 - 1e300j, 1e-300 + 1e-300j])
    found = pir.jit(lambda a, b: (a / b, abs(a)), engine=engine)(a, b)
    np.testing.assert_allclose(found, (a / b, abs(a)), 1e-15)


@pytest.mark.parametrize("name", HOLOMORPHIC)
def test_derivatives_on_the_axes_and_on_each_side_of_a_cut(name):
    f, step = getattr(np, name), 1e-6
    on_real = [complex(x, y) for x in (-2.5, 0.5, 2.5) for y in (0.0, -0.0)]
    z = np.array([*on_real, *(complex(w.imag, w.real) for w in on_real), *Z])
    moved = [z.copy(), z.copy()]
    for w, h in zip(moved, (step, -step), strict=True):  # along the axis that it is on
        w.real[z.real != 0] += h
        w.imag[z.real == 0] += h
    slope = pir.grad(lambda z: f(z).sum(), holomorphic=True)
    wanted = (f(moved[0]) - f(moved[1])) / (moved[0] - moved[1])
    np.testing.assert_allclose(interpreted(slope)(z), wanted, 1e-7)


@pytest.mark.parametrize("name", HOLOMORPHIC)
def test_a_complex_step_has_the_second_derivative_as_its_gradient(name):
    f, x = getattr(np, name), 1.7 if name == "arccosh" else 0.7

    def both(x):
        step = pir.value_and_grad(lambda x: f(x + 1e-30j).imag * 1e30)
        return step(x), pir.value_and_grad(pir.grad(f))(x)

    np.testing.assert_allclose(*interpreted(both)(x), 1e-13)


def test_the_gradient_by_a_complex_value_is_that_of_jax():
    assert pir.grad(lambda z: 2 * z.real + 3 * z.imag)(1j) == 2 - 3j
    np.testing.assert_allclose(pir.vjp(lambda z: z * z, Z)[1](1j * Z)[0], 2j * Z * Z)
    np.testing.assert_allclose(pir.jvp(np.conj, (Z,), (1j * Z,))[1], np.conj(1j * Z))


def test_a_squared_modulus_is_smooth_at_zero():
    assert pir.grad(abs)(0j) == 0
    for f in (lambda z: abs(z) ** 2, lambda z: np.linalg.norm(z[None]) ** 2):
        hessian = pir.hessian(lambda v, f=f: f(v[0] + 1j * v[1]))(np.zeros(2))
        np.testing.assert_array_equal(hessian, 2 * np.eye(2))


def test_jacobians():
    for jacobian in (pir.jacfwd, pir.jacrev):
        np.testing.assert_allclose(jacobian(np.sin, holomorphic=True)(Z), np.diag(np.cos(Z)))
    assert pir.hessian(lambda z: z**3, holomorphic=True)(2j) == 12j
    assert pir.jacfwd(lambda x: x * 1j)(2.0) == 1j


def polynomial(z, n):
    return z**n


def test_a_traced_whole_exponent_is_exact(engine):
    f = pir.jit(pir.value_and_grad(polynomial, holomorphic=True), engine=engine)
    for z, n in [(1j, 7), (-1 + 0j, -3), (0j, 1), (0j, 0), (0j, 2)]:
        assert f(z, n) == (z**n, n and n * z ** (n - 1))


def stored(x):
    out = np.zeros(3)
    out[0] = x
    return out


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: pir.grad(lambda z: z * z)(1j), "the result to be real"),
        (lambda: pir.jacfwd(lambda z: z.real)(1j), "`z` to be real"),
        (lambda: pir.jvp(np.sin, (1.0,), (1j,)), "found a complex one"),
        (lambda: interpreted(lambda z: z < 1)(1j), "expected a real number"),
        (lambda: interpreted(lambda z: float(z))(1j), "expected a real number"),
        (lambda: interpreted(lambda z: int(z))(1j), "expected a real number"),
        (lambda: interpreted(lambda z: math.sqrt(z))(1j), "expected a real number"),
        (lambda: interpreted(stored)(1j), "to be real"),
        (lambda: interpreted(lambda z: np.add(z, 1, out=np.zeros(3)))(Z), "cannot write"),
        (lambda: pir.numpy.astype(Z, float), "to be real"),
    ],
)
def test_an_imaginary_part_is_never_dropped_silently(action, message):
    with pytest.raises(pir.errors.TypeMismatchError, match=message):
        action()


@pytest.mark.parametrize("f", [lambda z: stored(z[0]), lambda z: z.astype(float)])
def test_numpys_casts_to_real_warn(f):
    with warnings.catch_warnings(action="ignore"):
        wanted = f(Z)
    with pytest.warns(np.exceptions.ComplexWarning):
        np.testing.assert_array_equal(interpreted(f)(Z), wanted)


def pythons_numbers(z, x):
    w = complex(x, -0.0), complex(z, z), complex(x), complex(imag=x), z.conjugate(), z**0.5, 2**z
    tests = isinstance(z, complex), bool(z), z == x, cmath.isclose(z, z + 1e-12), cmath.isnan(z)
    tests += ({0j: 1, 3 - 4j: 2}[z],)
    scaled = np.ones(2, "float32") * z, np.ones(2, "float32") * z.imag
    return *w, *tests, *scaled, cmath.sqrt(w[0]), cmath.log(z, 2), *cmath.polar(z), sum([z, x])


def test_pythons_numbers(engine):
    found = pir.jit(pythons_numbers, engine=engine)(3 - 4j, -4.0)
    for a, b in zip(found, pythons_numbers(3 - 4j, -4.0), strict=True):
        np.testing.assert_allclose(a, np.asarray(b), 1e-15, strict=True)


@pytest.mark.parametrize(
    ("f", "z"),
    [(cmath.log, 0j), (cmath.atan, 1j), (cmath.exp, 1e3 + 1j), (cmath.cos, complex("inf"))],
)
def test_cmath_raises_what_python_does(f, z):
    with pytest.raises((ValueError, OverflowError)) as wanted:
        f(z)
    with pytest.raises(wanted.type, match=str(wanted.value)):
        interpreted(lambda z: f(z))(z)


def through_views(z):
    before = z.real
    z.imag[1:] = before[:2]
    z.real *= 2
    for i in range(len(z)):
        z.imag[i] += z[i].real
    z.view(float)[1::4] -= 1
    return before, z.imag, np.r_[z.imag, z.real].view(complex)


def test_parts_are_views(engine):
    mine, theirs = Z.copy(), Z.copy()
    np.testing.assert_array_equal(
        pir.jit(through_views, engine=engine)(mine), through_views(theirs)
    )
    np.testing.assert_array_equal(mine, theirs)


def roots(x, n):
    """On the first trip `-x` is real, and so lies on the upper side of the cut."""
    orbit, v = [], np.ones(2) * x
    for _ in range(n):
        x = cmath.sqrt(-x)
        v = v * x
        orbit.append(x)
    return x, v, sum(orbit)


def test_state_that_starts_real(engine):
    f = pir.jit(roots, engine=engine)
    for n in (0, 1, 5):
        for a, b in zip(f(4.0, n), roots(4.0, n), strict=True):
            np.testing.assert_allclose(a, b, 1e-14)
    assert pir.fori_loop(0, 3, lambda i, v: v * 1j, np.ones(1)) == -1j


@pir.custom_vjp
def cube(z):
    return pir.callback(lambda z: z**3, z, z)


cube.defvjp(lambda z: (cube(z), z), lambda z, g: (g * 3 * z * z,))


@pir.custom_jvp
def mirrored(z):
    return pir.callback(np.conj, z, z)


mirrored.defjvp(lambda primals, tangents: (mirrored(*primals), tangents[0].conj()))


def test_custom_rules_and_callbacks(engine):
    def f(z, cube=cube, mirrored=mirrored):
        return (cube(z) * (1 + 2j) + mirrored(z) * z * z).imag.sum()

    def derivatives(f):
        return lambda z: (pir.grad(f)(z), pir.jvp(f, (z,), (Z * Z,))[1], pir.vmap(pir.grad(f))(z))

    found = pir.jit(derivatives(f), engine=engine)(Z)
    wanted = interpreted(derivatives(lambda z: f(z, lambda z: z**3, np.conj)))(Z)
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a, b, 1e-13)


def orbit(c):
    z = c
    while abs(z) < 5:
        z = z * z / (1 + 0.1 * z.conjugate()) + np.exp(c)
    return z


def test_second_derivatives_and_lanes_of_a_loop():
    pir.check_grads(orbit, [0.1 + 0.2j], order=2, engine="interpreter")
    np.testing.assert_allclose(pir.vmap(orbit)(Z), [orbit(c) for c in Z], 1e-13)


def test_a_pullback_keeps_complex_records():
    def f(z):
        while abs(z).sum() < 20:
            z = z * np.roll(z, 1) + 1
        return z

    wanted = pir.grad(lambda z: (f(z) * Z).real.sum())(Z)
    np.testing.assert_allclose(pir.vjp(f, Z)[1](Z)[0], wanted, 1e-13)


def test_a_complex_root():
    def root(a):
        return pir.root(lambda z: z * z - a, 1 + 1j)

    value, slope = interpreted(pir.value_and_grad(root, holomorphic=True))(3 + 4j)
    np.testing.assert_allclose([value, slope], [2 + 1j, 0.5 / (2 + 1j)], 1e-12)


def test_only_a_nan_in_a_result_is_reported(engine):
    f = pir.jit(lambda z, w: np.sqrt(z) / w, engine=engine, check_nans=True)
    assert f(0j, 1j) == 0
    assert np.isnan(f(complex("nan"), 1j))
    with pytest.raises(pir.Error, match="made a NaN"):
        f(0j, 0j)


def test_results_that_fold_to_constants(engine):
    found = pir.jit(
        lambda z: (z.shape[0] * pir.numpy.exp(0j), np.eye(2, dtype=z.dtype)), engine=engine
    )(Z)
    np.testing.assert_equal(found, (3, np.eye(2)))


def test_a_wrong_size_that_shows_late(engine):
    builder = pir.Builder()
    builder.output("z", builder.op("tensor.complex", *(builder.input(x, [-1]) for x in "xy")))
    with pytest.raises(pir.errors.ShapeError, match="expected one shape"):
        Executor(builder.finish(), engine).run({"x": np.ones(2), "y": np.ones(3)})


def test_on_shards(engine):
    def f(z):
        return abs(np.exp(z) @ np.roll(z, 1).conj() + np.sqrt(z).sum())

    run = pir.jit(pir.value_and_grad(f), engine=engine)
    for a, b in zip(run(pir.distributed.shard(Z, pir.Mesh([2]), [0])), run(Z), strict=True):
        np.testing.assert_allclose(np.asarray(a), b, 1e-13)


def test_prints(engine, capsys):
    pir.jit(lambda z: print(z, f"{z[0]:.1f}"), engine=engine)(Z)
    assert capsys.readouterr().out == f"{Z} {Z[0]:.1f}\n"


def test_constants_survive_text():
    numbers = grid(np.array([0.1, -0.0, 1e-30, -np.inf, np.nan]), "complex64")
    builder = pir.Builder()
    builder.output("z", builder.constant(numbers))
    assert pir.parse(str(builder.finish()))().tobytes() == numbers.tobytes()


LISTS = """{
    (%zs) = "builtin.input" () {name:"zs"} -> cf.list[tensor<c128>]
    (%rest, %z) = "cf.split_last" (%zs)
    (%w) = "tensor.multiply" (%z, %z)
    (%ws) = "cf.append" (%rest, %w)
    () = "builtin.output" (%ws) {name:"ws"}
}"""


def test_a_list_of_complex_numbers_as_a_port(engine):
    found = Executor(pir.parse(LISTS), engine).run({"zs": [(1j,), (2j,)]})
    assert found == {"ws": [(1j,), (-4,)]}


def test_the_command_reads_and_writes_complex_numbers():
    text = str(pir.trace(lambda z: (z.imag.sum(), z * 2), np.zeros(3, complex)))
    options = ["--input", "z=[1e-1-2j, -j3]", "--grad", "z", "--json", "--engine", "interpreter"]
    assert CliRunner().invoke(main, ["run", "-", *options], input=text).exit_code
    options[1] = 'z=[1e-1 - 2j, 3, "-0.5j"]'
    found = json.loads(CliRunner().invoke(main, ["run", "-", *options], input=text).stdout)
    assert list(map(complex, found["out1"])) == [0.2 - 4j, 6, -1j]
    assert found["grad_z"] == ["0.0-1.0j"] * 3


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:DeprecationWarning")
def test_pytorch_gets_its_own_convention():
    torch = pytest.importorskip("torch")
    f = pir.interop.to_torch(lambda z: z * z.conj() * np.exp(z), engine="interpreter")
    assert torch.autograd.gradcheck(f, torch.tensor(Z, requires_grad=True), check_forward_ad=True)
