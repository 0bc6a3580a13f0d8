"""`pir.callback`, alone and under every transform. `Noise` shows any call that is repeated."""

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir.dialects.cf.callbacks import call_back

X = np.array([0.3, -0.7, 1.1])


class Noise:
    """Gives 2, 3, 4 and so on, and notes what it was given."""

    def __init__(self):
        self.seen = []

    def __call__(self, *given):
        self.seen.append(given)
        return len(self.seen) + 1.0


def run(function, engine, *args):
    return pir.jit(function, engine=engine, capture=False)(*args)


def test_pytrees_in_and_out(engine):
    seen, marker = [], object()

    def python(tree, word):
        seen.append((tree, word))
        return {"sum": tree["x"].sum() * tree["n"], "pair": ([1, 2], True)}

    def f(x, n):
        like = {"sum": 0.0, "pair": (np.zeros(2, int), False)}
        out = pir.callback(python, like, {"x": x, "n": n, "marker": marker}, "word")
        return out["sum"] * np.float32(2), out["pair"]

    for total, (pair, flag) in (run(f, engine, X, 3), f(X, 3)):
        assert total == pytest.approx(X.sum() * 6) and pair.tolist() == [1, 2] and flag
    for tree, word in seen:
        assert list(tree) == ["x", "n", "marker"] and tree["marker"] is marker and word == "word"
        assert type(tree["x"]) is np.ndarray and type(tree["n"]) is int
    assert len(seen) == 2


def test_mistakes_name_the_line():
    for call in (
        lambda: pir.callback(lambda: 1.0, (0.0, 0.0)),
        lambda: pir.callback(lambda: X, 0.0),
        lambda: pir.callback(lambda: 1.0, "float"),
        lambda: pir.callback(3, None),
    ):
        with pytest.raises(pir.Error, match=r"test_callback.py:\d+: "):
            call()


def test_a_call_that_is_traced_again_gives_the_same_program():
    noise = Noise()
    first, second = (pir.trace(lambda x: pir.callback(noise.__call__, x, x), 1.0) for _ in range(2))
    assert str(first) == str(second)


def test_dead_and_equal_calls_all_run_in_order_for_each_lane(engine):
    noise = Noise()

    def f(x):
        pir.callback(noise, 0.0, "a", x)
        pir.callback(noise, 0.0, "a", x)
        return pir.fori_loop(0, 2, lambda i, y: (pir.callback(noise, 0.0, "b", 1), y * x)[1], x)

    np.testing.assert_allclose(run(pir.vmap(pir.grad(f)), engine, X), 3 * X**2)
    assert noise.seen == [call for x in X for call in [("a", x)] * 2 + [("b", 1)] * 2]


def test_a_failing_lane_repeats_nothing(engine):
    noise = Noise()

    def f(x):
        pir.debug.check(pir.callback(noise, 0.0, x) * x > 0, "negative")

    with pytest.raises(AssertionError, match="negative"):
        run(pir.vmap(f), engine, X)
    assert noise.seen == [(X[0],), (X[1],)]


def along_ones(f):
    return lambda x: pir.jvp(f, (x,), (xp.ones_like(x),))[1]


def summed(f):
    return pir.grad(lambda x: f(x).sum())


def diagonal(jacobian):
    return lambda f: lambda x: xp.diag(jacobian(f)(x))


FIRST = {
    "grad": summed,
    "jvp": along_ones,
    "jacfwd": diagonal(pir.jacfwd),
    "jacrev": diagonal(pir.jacrev),
}
SECOND = {
    "hessian": lambda f: diagonal(pir.hessian)(lambda x: f(x).sum()),
    "grad of jacfwd": lambda f: summed(FIRST["jacfwd"](f)),
    "jacfwd of jacfwd": lambda f: FIRST["jacfwd"](FIRST["jacfwd"](f)),
}
"""Each gives the derivative of an elementwise function."""


@pytest.mark.parametrize("mode", FIRST)
def test_no_derivative_passes_through(mode):
    with pytest.raises(pir.Error, match=r"test_callback.py:\d+: .*'sin'.*custom_jvp"):
        FIRST[mode](lambda x: pir.callback(np.sin, x, x))(X)


def noisy(noise, **options):
    """24 x**4, if its callbacks give 2, 3 and 4."""

    def trip(i, y, x):
        return y * x * pir.stop_gradient(pir.callback(noise, 0.0, i, y))

    return lambda x: pir.fori_loop(0, 3, lambda i, y: trip(i, y, x), x, **options)


@pytest.mark.parametrize("mode", FIRST | SECOND)
def test_a_derivative_uses_the_results_of_the_one_run(mode, engine):
    noise = Noise()
    found = run((FIRST | SECOND)[mode](noisy(noise)), engine, X)
    np.testing.assert_allclose(found, 96 * X**3 if mode in FIRST else 288 * X**2)
    assert [i for i, _ in noise.seen] == [0, 1, 2]


def test_a_jacobian_through_recursion_and_branches(engine):
    noise, b, vector = Noise(), pir.Builder(), ((3,), "float64")
    power = b.function("power", [vector, ((), "int64")], [vector])

    def deeper(x, n):
        (c,) = call_back(b, lambda n: [noise(n)], [n], [b.constant(0.0).tensor])
        return [b.call(power, x, n - 1)[0] * x * c]

    b.define(power, lambda x, n: b.branch(n > 0, lambda: deeper(x, n), lambda: [x]))
    b.output("y", *b.call(power, b.input("x", *vector), 3))
    program = b.finish()
    jacobian, y = run(pir.jacfwd(lambda x: (program(x),) * 2, has_aux=True), engine, X)
    np.testing.assert_allclose([np.diag(jacobian), y], [96 * X**3, 24 * X**4])
    assert noise.seen == [(3,), (2,), (1,)]


@pytest.mark.parametrize("kind", ["loop", "function"])
def test_a_checkpoint_gives_way_to_a_result_that_it_needs(kind, engine):
    noise = Noise()
    f = noisy(noise, checkpoints=1) if kind == "loop" else pir.checkpoint(noisy(noise))
    with pytest.warns(pir.PerformanceWarning, match="ignores the checkpoint") as caught:
        np.testing.assert_allclose(run(summed(f), engine, X), 96 * X**3)
    assert len(noise.seen) == 3 and caught[0].filename == __file__


def test_a_checkpoint_replays_without_the_calls_that_it_does_not_need(engine):
    noise = Noise()

    def trip(i, y):
        pir.debug.check(pir.callback(noise, 0.0, i) > 0, "never")
        return y * y

    f = pir.checkpoint(lambda x: pir.fori_loop(0, 3, trip, x, checkpoints=1))
    np.testing.assert_allclose(run(summed(f), engine, X), 8 * X**7)
    assert noise.seen == [(0,), (1,), (2,)]


def sine(kind, calls):
    """NumPy's sine, with a rule of one of several kinds."""

    def python(name, *args):
        def function(x, t=1):
            calls.append(name)
            both = np.sin(x), np.cos(x) * t
            return both if name == "both" else both[name != "sin"]

        return pir.callback(function, (X, X) if name == "both" else X, *args)

    if kind.startswith("vjp"):
        f = pir.custom_vjp(lambda x: python("sin", x))
        rules = {
            "vjp by a factor": lambda x, g: (python("cos", x) * g,),
            "vjp in Python": lambda x, g: (python("linear", x, g),),
        }
        f.defvjp(lambda x: (f(x), x), rules[kind])
    else:
        f = pir.custom_jvp(lambda x: python("sin", x))
        rules = {
            "jvp by a factor": lambda x, t: (f(*x), python("cos", *x) * t[0]),
            "jvp in Python": lambda x, t: (f(*x), python("linear", *x, *t)),
            "jvp of both": lambda x, t: python("both", *x, *t),
        }
        f.defjvp(rules[kind])
    return f


@pytest.mark.parametrize("mode", FIRST)
@pytest.mark.parametrize(
    "kind", ["jvp by a factor", "jvp in Python", "jvp of both", "vjp by a factor", "vjp in Python"]
)
def test_a_rule_gives_a_callback_its_derivative(kind, mode):
    calls = []
    f = sine(kind, calls)
    found = run(FIRST[mode](lambda x: pir.fori_loop(0, 2, lambda i, y: f(y), x)), "interpreter", X)
    np.testing.assert_allclose(found, np.cos(np.sin(X)) * np.cos(X))
    assert calls.count("sin") == (0 if "both" in kind else 2)
    pullbacks = len(X) if (kind[:3], mode) == ("vjp", "jacrev") else 1
    assert calls.count("cos") == (2 * pullbacks if "factor" in kind else 0)
    if (kind, mode) in [("jvp in Python", "jvp"), ("vjp in Python", "grad")]:
        assert calls.count("linear") == 2


@pytest.mark.parametrize("mode", SECOND)
def test_rules_that_call_each_other_give_every_order(mode, engine):
    sin, cos = (
        pir.custom_jvp(lambda x, f=f: pir.callback(f, x, x), (1,)) for f in (np.sin, np.cos)
    )
    sin.defjvp(lambda f, x, t: (sin(*x), cos(*x) * t[0]))
    cos.defjvp(lambda f, x, t: (cos(*x), -sin(*x) * t[0]))
    found = run(pir.vmap(SECOND[mode](sin)), engine, np.stack([X, 2 * X]))
    np.testing.assert_allclose(found, -np.sin([X, 2 * X]))


@pytest.mark.parametrize("mode", ["grad", "jvp"])
def test_a_closure_that_needs_a_second_call_is_refused(mode):
    def f(w):
        inner = pir.custom_jvp(lambda x: pir.callback(np.sin, x, x) * w)
        inner.defjvp(lambda x, t: (inner(*x), t[0]))
        return inner(X)

    with pytest.raises(pir.Error, match=r"'sin' would have to run a second time.*as an argument"):
        FIRST[mode](f)(X)


@pytest.mark.parametrize("mode", ["grad", "jacfwd"])
def test_a_solver_may_call_back(mode):
    f = sine("jvp by a factor", [])
    found = run(FIRST[mode](lambda a: pir.root(lambda y: f(y) - a, 0 * X)), "interpreter", X / 2)
    np.testing.assert_allclose(found, 1 / np.sqrt(1 - X**2 / 4))


def test_on_another_device():
    torch = pytest.importorskip("torch")
    y = pir.jit(lambda x: 2 * pir.callback(np.sort, x, x))(torch.tensor(X))
    assert isinstance(y, torch.Tensor) and y.tolist() == sorted(2 * X)
