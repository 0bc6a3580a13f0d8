"""The less usual arguments that JAX's functions take."""

import dataclasses

import numpy as np
import pytest

import pir

V = np.array([1.0, 2.0])


def test_integers_get_zeros():
    assert pir.grad(lambda n: 2.0 * n, 0, False, False, True)(3) == 0
    assert pir.jvp(lambda n: 2.0 * n, [3], [0]) == (6, 0)
    by_n, by_x = pir.jacrev(lambda n, x: n * x, (0, 1), allow_int=True)(3, V)
    assert (by_n.tolist(), by_x.tolist()) == ([0, 0], [[3, 0], [0, 3]])


def test_axes_may_be_numpy_integers():
    one = np.int64(1)
    assert pir.vmap(lambda x: x, one, one, "i", one + 1)(V[None]).tolist() == [[1, 2]]


def test_operand_by_keyword():
    assert pir.cond(False, lambda x: 1, lambda x: 2 if x is None else 3, operand=None) == 2


@pytest.mark.parametrize(
    "bounds", [(np.int8(0), 300), (-2, np.uint8(3)), (np.int8(-2), np.uint64(3))]
)
def test_bounds_of_two_dtypes_count_as_in_range(bounds, engine):
    total = pir.jit(
        lambda a, b: pir.fori_loop(a, b, lambda i, s: s + i * i, np.float32(0)), engine=engine
    )
    assert total(*bounds) == sum(i * i for i in range(*bounds))


def test_fixed_arguments_by_name():
    f = pir.custom_jvp(lambda x, word: x, nondiff_argnames=["word"])
    f.defjvp(lambda word, xs, ts: (xs[0], len(word) * ts[0]), symbolic_zeros=True)
    assert pir.grad(f)(1.0, word="four") == 4


def too_many_rules():
    f = pir.custom_jvp(lambda x: x)
    f.defjvps(None, None)
    f(1.0)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: pir.grad(abs, holomorphic=True)(1.0), "to be complex, since holomorphic"),
        (lambda: pir.hessian(abs, holomorphic=True)(1j), "the result to be complex"),
        (lambda: pir.vjp(lambda n: n, 3), "`n` to hold floats"),
        (lambda: pir.cond(True, abs, abs, 1, operand=1), "found both"),
        (lambda: pir.custom_vjp(lambda x: x, nondiff_argnames=["y"]), r"among \['x'\], found 'y'"),
        (lambda: pir.custom_vjp(abs).defvjp(abs, abs, symbolic_zeros=True), "symbolic_zeros=False"),
        (lambda: pir.custom_jvp(pow, [1]).defjvps(None), "takes no nondiff_argnums"),
        (too_many_rules, "expected 1 rule, found 2"),
    ],
)
def test_mistakes(action, message):
    with pytest.raises(pir.Error, match=rf"test_arguments.py:\d+: .*{message}"):
        action()


def test_the_order_and_types_of_keys_are_part_of_a_call():
    def digits(first, **others):
        total = 0.0
        for key, x in [*first.items(), *others.items()]:
            total = 10 * total + x + isinstance(key, bool)
        return total

    jitted = pir.jit(digits, engine="interpreter")
    for first in ({0: 1.0, 1: 2.0}, {1: 2.0, 0: 1.0}, {True: 2.0, False: 1.0}):
        for others in ({"a": 3.0, "b": 4.0}, {"b": 4.0, "a": 3.0}):
            assert jitted(first, **others) == digits(first, **others)


@dataclasses.dataclass(frozen=True)
class Setting:
    value: object


@pytest.mark.parametrize("hold", [Setting, lambda x: (x,), lambda x: frozenset([x]), slice])
def test_static_arguments_that_are_equal_may_differ(hold):
    jitted = pir.jit(lambda x, s: x + len(repr(s)), engine="interpreter", static_argnums=1)
    for value in (1, 1.0, True, 0.0, -0.0):
        assert jitted(0, hold(value)) == len(repr(hold(value)))
