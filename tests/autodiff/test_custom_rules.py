"""Rules of the user's own, in the mode that they were written for and in every other."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp
from executor import Executor

MODES = [pir.jacfwd, pir.grad]


def halted_exp(x):
    """The exponential series, of which only a rule can give the derivative."""

    def step(state):
        total, term, n = state
        return total + term, term * pir.stop_gradient(x) / n, n + 1

    return pir.while_loop(lambda s: abs(s[1]) > 1e-18, step, (0.0, 1.0, 1.0))[0]


by_jvp = pir.custom_jvp(halted_exp)
by_jvp.defjvp(lambda xs, ts: (y := by_jvp(*xs), y * ts[0]))
by_vjp = pir.custom_vjp(halted_exp)
by_vjp.defvjp(lambda x: (y := by_vjp(x), y), lambda y, g: (y * g,))
both_kinds = pytest.mark.parametrize("exp", [by_jvp, by_vjp], ids=["jvp", "vjp"])


@both_kinds
def test_mixed_modes_to_third_order(exp, engine):
    def derivatives(x):
        f = lambda x: exp(2 * x)  # noqa: E731
        return [a(b(c(f)))(x) for a, b, c in (MODES + MODES[:1], MODES[1:] + MODES)]

    assert_allclose(pir.jit(derivatives, engine=engine)(0.3), 8 * np.exp(0.6))


@cache
def in_a_loop_and_in_lanes(exp, checkpoints, engine):
    def f(x):
        step = lambda y: exp(y / 2) * x  # noqa: E731
        return pir.while_loop(lambda y: y < 3, step, x, checkpoints=checkpoints)

    def derivatives(xs):
        total = lambda xs: pir.vmap(f)(xs).sum()  # noqa: E731
        return pir.vmap(pir.hessian(f))(xs), pir.grad(total)(xs)

    return pir.jit(derivatives, engine=engine)(np.array([1.0, 1.7, 4.0]))


@both_kinds
def test_in_a_loop_and_in_lanes(exp, engine):
    found = in_a_loop_and_in_lanes(exp, 2 if exp is by_vjp else None, engine)
    assert_allclose(found, in_a_loop_and_in_lanes(xp.exp, None, "interpreter"))


@both_kinds
def test_rule_survives_text_until_its_depth_runs_out(exp):
    program = pir.trace(exp, 0.5)
    for _ in range(3):
        program = pir.differentiate(pir.parse(str(program)), "x", of=list(program.outputs)[-1])
    assert_allclose(list(Executor(program, "interpreter").run({"x": 0.5}).values()), np.exp(0.5))
    with pytest.raises(pir.Error, match=r"halted_exp was not traced to so high an order"):
        pir.differentiate(program, "x", of="grad_x_3")


def test_rules_that_call_each_other_go_as_deep_as_needed():
    sin, cos = pir.custom_jvp(xp.sin), pir.custom_jvp(xp.cos)
    sin.defjvps(lambda t, y, x: 2 * cos(x) * t)
    cos.defjvp(lambda xs, ts: (cos(*xs), -sin(*xs) * ts[0]))
    f = sin
    for _ in range(4):
        f = pir.grad(f)
    assert_allclose(pir.jit(f, engine="interpreter")(0.5), 4 * np.sin(0.5))


def test_rule_that_differentiates_another_custom_function():
    f = pir.custom_jvp(lambda x: by_vjp(3 * x))
    f.defjvp(lambda xs, ts: (f(*xs), pir.grad(lambda x: by_vjp(3 * x))(*xs) * ts[0]))
    assert_allclose(pir.jit(pir.hessian(f), engine="interpreter")(0.1), 9 * np.exp(0.3))


def test_trees_integers_and_fixed_arguments(engine):
    @partial(pir.custom_vjp, nondiff_argnums=(0,))
    def f(label, pair, n, scale=2.0):
        return {"y": pair[0] * pair[1] * n * scale, "n": n + 1}

    def bwd(label, kept, g):
        assert label == "word"
        return (g["y"] * kept["n"] * 10, None), None, g["y"].sum()

    f.defvjp(lambda *args: (f(*args), {"n": args[2]}), bwd)

    def loss(a, b, scale):
        result = f("word", (a, b), n=3, scale=scale)
        return result["y"].sum() * result["n"]

    for mode in MODES:
        found = pir.jit(mode(loss, (0, 1, 2)), engine=engine)(np.ones(2), np.ones(2), 1.0)
        assert [x.tolist() for x in found] == [[120, 120], [0, 0], 8]


@pytest.mark.parametrize("mode", MODES)
def test_what_a_function_closes_over_is_differentiated_too(mode, engine):
    def f(x):
        g, h = pir.custom_jvp(lambda y: y * x), pir.custom_vjp(lambda y: y * x)
        g.defjvp(lambda ys, ts: (g(*ys), 10 * x * ts[0]))
        h.defvjp(lambda y: (h(y), None), lambda _, t: (100 * x * t,))
        return g(x) + h(x)

    assert pir.jit(mode(f), engine=engine)(2.0) == 224


def neumann(a, b):
    """Solves x = a x + b, for as many trips as `b` needs."""
    step = lambda s: (s[0] + s[1], a @ s[1])  # noqa: E731
    return pir.while_loop(lambda s: abs(s[1]).max() > 1e-14, step, (0 * b, b))[0]


@pytest.mark.parametrize("kind", ["jvp", "vjp"])
def test_rule_that_iterates_on_its_tangent(kind, engine):
    if kind == "jvp":
        solve = pir.custom_jvp(neumann)
        solve.defjvp(lambda xs, ts: (x := solve(*xs), solve(xs[0], ts[0] @ x + ts[1])))
    else:
        solve = pir.custom_vjp(neumann)
        solve.defvjp(
            lambda a, b: (x := solve(a, b), (a, x)),
            lambda kept, g: ((w := solve(kept[0].T, g))[:, None] * kept[1], w),
        )
    a = np.array([[0.1, 0.03], [-0.2, 0.04]])
    inverse, b = np.linalg.inv(np.eye(2) - a), np.array([1.0, 0.0])
    for mode in (pir.jacfwd, pir.jacrev):
        by_a, by_b = pir.jit(mode(solve, (0, 1)), engine=engine)(a, b)
        assert_allclose(by_a, inverse[:, :, None] * (inverse @ b))
        assert_allclose(by_b, inverse)


def test_residuals_need_not_be_arrays():
    f = pir.custom_vjp(xp.sin)
    f.defvjp(lambda x: (xp.sin(x), (x.shape, "word")), lambda kept, g: (g * xp.full(kept[0], 42),))
    assert pir.grad(f)(1.0) == pir.jacfwd(f)(1.0) == 42


def test_pullback_as_a_residual_and_as_a_result(engine):
    def power(x):
        return pir.while_loop(lambda y: y < 10, lambda y: y * x, x)

    f = pir.custom_vjp(power)
    f.defvjp(lambda x: pir.vjp(power, x), lambda pullback, g: pullback(2 * g))
    assert pir.jit(pir.grad(f), engine=engine)(1.5) == 2 * 45.5625
    assert pir.jit(pir.hessian(f), engine=engine)(1.5) == 2 * 151.875
    _, pullback = pir.jit(lambda x: pir.vjp(power, x), engine=engine)(1.5)
    assert pullback(1.0) == pir.jit(lambda p: p(1.0), engine=engine)(pullback) == (45.5625,)


def with_rule(change):
    """The identity twice: with `change(t, x)` as its reverse rule, and as its forward rule."""
    f, g = pir.custom_vjp(lambda x: x), pir.custom_jvp(lambda x: x)
    f.defvjp(lambda x: (x, x), lambda x, t: (change(t, x),))
    g.defjvp(lambda xs, ts: (xs[0], change(ts[0], xs[0])))
    return f, g


def doubled(t):
    return neumann(np.array([[0.5]]), xp.ravel(t))[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda t, x: xp.clip(t, -1, 1),
        lambda t, x: xp.sign(t),
        lambda t, x: t * t,
        lambda t, x: 42 + t,
        lambda t, x: 42.0,
        lambda t, x: t * x - x,
        lambda t, x: xp.where(x > 0, x, t),
        lambda t, x: xp.stack([t, x]).sum(),
        lambda t, x: pir.cond(x > 0, lambda: x, lambda: t),
        lambda t, x: pir.fori_loop(0, 3, lambda i, total: total + t, x),
        lambda t, x: doubled(t) + 42,
        lambda t, x: doubled(xp.clip(t, -2, 2)),
    ],
)
def test_rule_that_is_not_linear_serves_its_own_mode_only(change, engine):
    (f, g), jit = with_rule(change), partial(pir.jit, engine=engine)
    own = jit(lambda x: (pir.grad(lambda x: 5 * f(x))(x), pir.jvp(g, [x], [5.0])[1]))
    assert own(1.0) == (change(5.0, 1.0),) * 2
    for other, name in (pir.jacfwd(f), "forward"), (pir.grad(g), "reverse"):
        with pytest.raises(pir.Error, match=rf"rules\.py:\d+: .*for {name} mode.*must be linear"):
            jit(other)(1.0)


@pytest.mark.parametrize(
    ("change", "wanted"), [(lambda t, x: 0 * x, 0), (lambda t, x: 0 * x + t / (x - 1), np.inf)]
)
def test_rule_that_is_linear_only_by_its_values(change, wanted, engine):
    f, g = with_rule(change)
    assert (
        pir.jit(lambda x: (pir.jacfwd(f)(x), pir.grad(g)(x)), engine=engine)(1.0) == (wanted,) * 2
    )


def test_rule_that_writes_at_an_array_of_indices_serves_forward_mode(engine):
    def plain(x):
        return xp.sin(x).at[np.array([2, 0, 2])].set(x[1:] ** 2)

    f, x = pir.custom_vjp(plain), np.arange(4.0)
    f.defvjp(lambda x: (plain(x), x), lambda x, g: pir.vjp(plain, x)[1](g))
    wanted = [[0, 0, 4, 0], [0, np.cos(1), 0, 0], [0, 0, 0, 6], [0, 0, 0, np.cos(3)]]
    assert_allclose(pir.jit(pir.jacfwd(f), engine=engine)(x), wanted)


@both_kinds
@pytest.mark.parametrize("mode", MODES)
def test_rule_that_is_plainly_linear_is_not_checked_as_it_runs(exp, mode):
    assert "cf.assert" not in str(pir.trace(mode(exp), 1.0))


@pytest.mark.parametrize(
    ("message", "rules"),
    [
        ("defvjp before", None),
        (r"a pair \(result, residuals\)", (lambda x: x, lambda _, g: (g,))),
        ("a result with the structure", (lambda x: ((x, x), None), lambda _, g: (g,))),
        (r"a result of shape \[\]", (lambda x: (x[None], None), lambda _, g: (g,))),
        ("a tuple with 1 cotangent", (lambda x: (x, None), lambda _, g: g)),
        (r"a derivative of shape \[\]", (lambda x: (x, None), lambda _, g: (g[None],))),
    ],
)
def test_faults(message, rules):
    f = pir.custom_vjp(xp.sin)
    if rules:
        f.defvjp(*rules)
    with pytest.raises(pir.Error, match=rf"rules\.py:\d+: .*{message}"):
        pir.grad(f)(1.0)


@pytest.mark.parametrize("change", [lambda g: g + 42, lambda g: g * g])
def test_rule_of_a_new_op_is_transposed_only_if_linear(change, engine):
    op = pir.define_op("rules.same")(lambda x: x)
    op.kernel(np.copy)
    op.vjp(lambda g, y, x: change(g))
    assert pir.jit(pir.grad(op), engine=engine)(1.0) == change(1)
    with pytest.raises(pir.Error, match=r"rules\.py:\d+: .*for forward mode.*must be linear"):
        pir.jit(pir.jacfwd(op), engine=engine)(1.0)
