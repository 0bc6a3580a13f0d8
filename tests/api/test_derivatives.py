"""The forms in which derivatives take and give their arguments."""

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp


def power(x):
    return pir.while_loop(lambda y: y < 10, lambda y: y * x, x)


def test_on_plain_values():
    assert pir.value_and_grad(power)(1.5) == pir.jvp(power, (1.5,), (1.0,)) == (11.390625, 45.5625)
    assert pir.hessian(power)(1.5) == 151.875
    assert pir.vmap(power)(np.array([4.0, 11.0])).tolist() == [16, 11]
    (_, first), (_, second) = pir.vjp(power, 1.5), pir.vjp(power, 2.0)
    assert (second(1.0), first(1.0), first(2.0)) == ((32,), (45.5625,), (91.125,))
    assert pir.vmap(first)(np.array([1.0, 2.0]))[0].tolist() == [45.5625, 91.125]
    assert pir.grad(lambda seed: first(seed * seed)[0])(1.0) == 91.125


def test_on_another_library_s_arrays():
    x = strict.asarray([0.0, 0.0], device=strict.Device("device1"))
    (cotangent,), tangent = pir.vjp(xp.sin, x)[1](x + 2), pir.jvp(xp.sin, [x], [x + 2])[1]
    assert cotangent.device == tangent.device == x.device
    assert strict.all(cotangent == 2) and strict.all(tangent == 2)


def test_integers_among_the_primals_stay_fixed():
    f = lambda p: p["x"] ** p["n"]  # noqa: E731
    p = {"n": np.int32(3), "x": 2.0}
    assert pir.vjp(f, p)[1](1.0)[0] == pir.grad(f, allow_int=True)(p) == {"n": 0, "x": 12}
    assert pir.jvp(f, [p], [{"n": 0, "x": 1.0}]) == (8, 12)
    for mistake in (lambda: pir.jvp(f, [p], [{"n": 1, "x": 1.0}]), lambda: pir.grad(f)(p)):
        with pytest.raises(TypeError, match=r"`p\['n'\]` to hold floats"):
            mistake()


def test_jvp_of_trees_with_aux(engine):
    def f(p, k):
        return {"y": p["a"] * p["b"] * k, "count": (p["a"] > 0).sum()}, k + 1

    def run(p, k):
        return pir.jvp(f, (p, k), ({"a": xp.ones(2), "b": 0.0}, 1.0), has_aux=True)

    value, tangent, aux = pir.jit(run, engine=engine)({"a": np.array([1.0, -2]), "b": 3.0}, 2.0)
    assert (value["y"].tolist(), value["count"], aux) == ([6, -12], 1, 3)
    assert (tangent["y"].tolist(), tangent["count"]) == ([9, 0], 0)


@pytest.mark.parametrize("jacobian", [pir.jacfwd, pir.jacrev])
def test_jacobian_of_trees_with_aux(jacobian, engine):
    def f(m, v, n):
        return [m @ v, {"s": (v * v).sum() * n}], v[0]

    m, v = np.arange(6.0).reshape(2, 3), np.array([1, 2, 3], "float32")
    (by_product, rest), aux = pir.jit(jacobian(f, (0, 1), True), engine=engine)(m, v, 2)
    assert_allclose(by_product[0], np.eye(2)[:, :, None] * v, strict=True)
    assert_allclose(by_product[1], m)
    assert_allclose(rest["s"][0], np.zeros((2, 3)))
    assert_allclose(rest["s"][1], 4 * v)
    assert aux.shape == () and aux == 1


def test_hessian_through_a_state_that_grows(engine):
    def f(v):
        grow = lambda s: xp.concat([s, s[-1:] * s[-2:-1]])  # noqa: E731
        return pir.while_loop(lambda s: s.shape[0] < 4, grow, v)[-1], v * 2  # a b^2

    hessian, aux = pir.jit(pir.hessian(f, has_aux=True), engine=engine)(np.array([2.0, 3.0]))
    assert (hessian.tolist(), aux.tolist()) == ([[0, 6], [6, 4]], [4, 6])


@pytest.mark.parametrize("inner", [pir.grad, pir.jacfwd])
@pytest.mark.parametrize("outer", [pir.grad, pir.jacfwd])
def test_perturbations_are_not_confused(outer, inner, engine):
    def descend(rate):
        """Three steps take y from 0 to rate * (1 - (1 - 2 rate)^3)."""
        slope = inner(lambda y: (y - rate) ** 2)
        return pir.fori_loop(0, 3, lambda _, y: y - rate * slope(y), 0.0)

    def both(x):
        return outer(lambda x: x * inner(lambda y: x + y)(x))(x), outer(descend)(x)

    assert_allclose(pir.jit(both, engine=engine)(0.25), [1, 1 - 0.5**3 + 6 * 0.25 * 0.5**2])


def test_inner_gradient_of_a_loop_in_an_outer_one(engine):
    def descend(x):
        return pir.while_loop(lambda y: y > 1.3, lambda y: y - 1e-3 * pir.grad(power)(y), x)

    pir.check_grads(descend, [1.53], engine=engine)


def test_ops_know_whether_they_are_on_the_way_back():
    exp = pir.custom_vjp(xp.exp)
    exp.defvjp(lambda x: (xp.expm1(x) + 1, x), lambda x, g: (xp.exp(x) * g,))

    def ways(function):
        ops = pir.trace(function, 1.5).block.walk()
        return {(op.name, op.location.is_backward) for op in ops}

    found = ways(pir.grad(lambda x: exp(xp.sin(power(x))) ** 2))
    assert {("cf.while", False), ("tensor.sin", False), ("tensor.expm1", False)} < found
    assert {("cf.while", True), ("tensor.cos", True), ("tensor.exp", True)} < found
    assert not any(is_backward for _, is_backward in ways(pir.jacfwd(xp.sin)))


def test_scan_ends_early(engine):
    def f(v, reverse=False):
        return pir.scan(lambda s, x: (s + x * x, s), 0.0, v, reverse=reverse, until=lambda s: s > 9)

    def everything(v):
        return f(v), f(v, True), f(v / 9)[1], pir.grad(lambda v: f(v)[0] + f(v)[1].sum())(v)

    early, backward, whole, gradient = pir.jit(everything, engine=engine)(np.arange(1.0, 6))
    assert (early[0], early[1].tolist()) == (14, [0, 1, 5])
    assert (backward[0], backward[1].tolist()) == (25, [0])
    assert whole.shape == (5,)
    assert gradient.tolist() == [6, 8, 6, 0, 0]


@pytest.mark.parametrize("budget", [None, 2])
def test_while_loop_collects_a_row_for_each_trip(budget, engine):
    def path(x):
        step = lambda y: (y * x, {"y": xp.stack([y, -y]), "big": y > 3})  # noqa: E731
        return pir.while_loop(lambda y: y < 10, step, x, collect=True, checkpoints=budget)[1]

    both = pir.jit(lambda x: (path(x), pir.jacrev(lambda x: path(x)["y"])(x)), engine=engine)
    rows, slopes = both(2.0)
    assert rows["y"].tolist() == [[2, -2], [4, -4], [8, -8]]
    assert rows["big"].tolist() == [False, True, True]
    assert slopes.tolist() == [[1, -1], [4, -4], [12, -12]]
    assert both(11.0)[0]["y"].shape == (0, 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_check_grads_names_the_element(dtype):
    def f(n, p):
        wrong = p["m"].at[17, 3].set(pir.stop_gradient(p["m"][17, 3]))
        return xp.sin(wrong) * p["k"] * n

    p = {"k": np.array(2, dtype), "m": np.ones((20, 5), dtype)}
    with pytest.raises(
        AssertionError, match=r"order 1, forward mode gives 0 by `p\['m'\]\[17, 3\]`"
    ):
        pir.check_grads(f, (2, p), engine="interpreter")
    pir.check_grads(lambda p: xp.sin(p["m"]) * p["k"], (p,), order=2, engine="interpreter")


def test_check_grads_finds_a_fault_of_higher_order():
    square = pir.custom_jvp(lambda x: x * x)
    square.defjvp(lambda xs, ts: (square(*xs), 2 * pir.stop_gradient(xs[0]) * ts[0]))
    pir.check_grads(square, (3.0,), engine="interpreter")
    with pytest.raises(pir.Error, match=r"order 2, reverse over reverse mode gives 0 by `x`"):
        pir.check_grads(square, (3.0,), order=2, modes=["rev"], engine="interpreter")


def test_check_grads_takes_a_finer_step_at_a_sharp_bend():
    pir.check_grads(lambda x: 1 / x, [1e-3], engine="interpreter")
    with pytest.raises(pir.DerivativeError, match="gives -999000 by `x`"):
        pir.check_grads(lambda x: 1 / x + 1000 * (x - pir.stop_gradient(x)), [1e-3])
