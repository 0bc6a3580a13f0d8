"""Traced values answer as real ones do: their types, their precision and their exceptions."""

import abc
import collections.abc
import contextlib
import dataclasses
import functools
import itertools
import math
import numbers
import types

import attrs
import numpy as np
import pytest
import scipy.special

import pir
from tests.capture.scenarios import attempt, refusal, scenario

VALUES = [2.5, 3, np.float64(1.5), np.float32(0.5), np.int32(2), np.array(2.0), np.ones(2)]


@scenario
def test_type_tests(jit):
    kinds = [float, int, np.ndarray, np.floating, numbers.Real, numbers.Integral, int | np.generic]
    kinds += [collections.abc.Iterable, collections.abc.Sized, collections.abc.Hashable]

    @jit
    def f(x):
        has = [hasattr(x, name) for name in ("__len__", "shape", "is_integer", "__iter__", "at_")]
        others = [np.isscalar(x), np.iterable(x), callable(x), getattr(x, "ndim", -1)]
        return (
            [isinstance(x, kind) for kind in kinds],
            has,
            others,
            x.__class__.__name__,
            type(x) is int,
        )

    yield from map(f, VALUES)


@scenario
def test_match_and_dispatch(jit):
    @dataclasses.dataclass
    class Point:
        x: float
        y: float

    @functools.singledispatch
    def weight(x):
        return 0

    weight.register(float, lambda x: 1 if x > 0 else 2)
    weight.register(np.ndarray, lambda x: 3)

    def describe(subject):
        match subject:
            case Point(x=0 | 3, y=y):
                return y
            case Point(float(x), _) if x > 2:
                return -x
            case [first, *rest] if rest:
                return describe(first) + len(rest)
            case {"value": int() | np.integer(), **others}:
                return 7 + len(others)
            case np.ndarray() | None:
                return 8
        return 9

    f = jit(lambda x: [weight(x), describe(x), describe({"value": x}), describe([x, 1])])
    yield from map(f, VALUES)
    yield from map(jit(lambda x: describe(Point(x, 5))), [0.0, 3.0, 2.5, 1.0, 3, 4])


@scenario
def test_asking_for_forgiveness(jit):
    def tried(function, x, *kinds):
        try:
            function(x)
        except kinds:
            return False
        return True

    @jit
    def f(x):
        errors = TypeError, IndexError, AttributeError
        probes = [
            len,
            iter,
            lambda y: y[0],
            lambda y: y.shape,
            lambda y: y + "a",
            lambda y: y.nothing,
        ]
        return [tried(probe, x, *errors) for probe in probes]

    yield from map(f, VALUES)


@scenario
def test_merging_narrows_no_number(jit):
    @jit
    def f(p, k):
        tiny = p.max() if p.max() > 0 else 1e-60
        large = k[0] if p.max() > 0 else 2**40
        total = 0.1
        for x in p:
            total += x
        return np.log(tiny) < -100, large, max(p[0] - 1, 1e-60) > 0, total, (p * tiny).dtype.name

    for p in (np.zeros(9, np.float32), np.full(9, 0.3, np.float32)):
        yield f(p, np.ones(1, np.int8))


@scenario
def test_a_fault_in_a_try_reaches_its_handler(jit):
    log = []

    @jit
    def f(v, i, x):
        log.append(i)
        try:
            v[i]
            np.linalg.inv(np.diag(v))
            return math.sqrt(x) + 1 / x
        except IndexError:
            return -1.0
        except np.linalg.LinAlgError:
            return -2.0
        except (ValueError, ZeroDivisionError):
            return -3.0

    for args in [
        (np.ones(2), 5, 1.0),
        (np.zeros(2), 0, 1.0),
        *((np.ones(2), 0, x) for x in (-1.0, 0.0, 4.0)),
    ]:
        yield f(*args), log


@scenario
def test_an_exception_holds_real_values(jit):
    class Diverged(Exception):
        def __init__(self, x):
            super().__init__(f"at {x:.1f}", x)
            self.x = x

    def f(x):
        raise Diverged(2 * x)

    try:
        jit(f)(1.5)
    except Diverged as error:
        yield repr(error.args), repr(error.x)


@scenario
def test_an_error_on_a_path_that_is_not_taken(jit):
    options = {}
    f = jit(lambda x: x if x > 0 else options["fallback"] if x > -1 else options.nothing)
    yield [attempt(f, x) for x in (1.0, -0.5, -2.0)]


def bare(x):
    try:
        return x[x.argpartition(1)[1]]
    except:  # noqa: E722
        return x[0]


def suppressed(x):
    with contextlib.suppress(Exception):
        return np.fft.fft(x).real
    return x


def by_class(x):
    try:
        return {0.5: 1}[x[0]] + hash(x[1])
    except (TypeError, KeyError):
        return 0


def in_a_default(x):
    class Lazy:
        @property
        def value(self):
            return x.tobytes()

    return getattr(Lazy(), "value", 0)


@pytest.mark.parametrize("function", [bare, suppressed, by_class, in_a_default])
def test_no_handler_hides_a_refusal(function):
    with refusal("test_types.py"):
        pir.grad(function)(np.arange(3.0))


class Cube:
    def __call__(self, x):
        return (x**3).sum()


@pytest.mark.parametrize(
    ("function", "gradient"),
    [
        (np.linalg.norm, lambda x: x / np.linalg.norm(x)),
        (scipy.special.logsumexp, scipy.special.softmax),
        (functools.partial(np.dot, np.ones(2)), np.ones_like),
        (sum, np.ones_like),
        (math.prod, lambda x: x[::-1]),
        (Cube(), lambda x: 3 * x**2),
    ],
)
def test_a_transform_of_any_callable(function, gradient):
    x, jit = np.array([3.0, 4.0]), functools.partial(pir.jit, engine="interpreter")
    for transformed in (
        jit(pir.grad(function)),
        jit(lambda x: pir.jacfwd(jit(function))(x)),
        lambda x: jit(pir.vmap(jit(pir.grad(function))))(x[None])[0],
    ):
        np.testing.assert_allclose(transformed(x), gradient(x))


@scenario
def test_pythons_arithmetic_errors_where_they_are_awaited(jit):
    @jit
    def f(x, y):
        try:
            return x**y, (x, 1) < (2.0, 0), [x, y] == [1.0, 2.0]
        except OverflowError:
            return -1.0
        except ZeroDivisionError:
            return -2.0

    yield f(10.0, 2000.0), f(0.0, -1.0), f(1.0, 2.0), f(2.0, 2.0)


@scenario
def test_a_class_that_an_object_joins(jit):
    class Marked(abc.ABC):  # noqa: B024
        pass

    x = type("Plain", (), {})()
    f = jit(lambda: isinstance(x, Marked))
    yield f(), Marked.register(type(x)) and f()


@scenario
def test_records_are_checked_and_shown(jit):
    @attrs.define
    class Rod:
        length: float = attrs.field(validator=attrs.validators.instance_of(float))

    @jit
    def f(x, v):
        rod = attrs.evolve(Rod(x), length=2 * x)
        print(rod, types.SimpleNamespace(first=v[0]))
        return rod.length

    yield f(1.5, np.ones(2))


@scenario
def test_a_constant_divisor_under_a_handler(jit):
    @jit
    def f(n, by):
        try:
            return n % 7 + n // len(by)
        except Exception:
            return -1

    yield f(9, "ab"), f(9, "")


@pytest.mark.filterwarnings("error::pir.PerformanceWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.zeros(2, device="cpu") + np.ones(2, order="f"),
        lambda x: x * len(np.full(3, "left")) * (np.full(3, None)[0] is None),
        lambda x: x + np.ones(2, [("a", float)])["a"],
        lambda x: sum(x for _ in itertools.product(range(3), repeat=0)),
        lambda x: sum(x for _ in np.ndindex()),
        lambda x: sum(i * y for i, y in enumerate(iterable=x)),
        lambda x: "%-05d|%+ d|%u|%ld" % (x[0], x[0], x[1], x[1]),  # noqa: UP031
        lambda x: "%5.f|%s|%a|%#06.1f" % (x[0], 1, x[1], x[1]),  # noqa: UP031
    ],
)
def test_rare_forms_of_a_call(function):
    x = np.array([2.5, 7.0])
    np.testing.assert_array_equal(pir.jit(function, engine="interpreter")(x), function(x))


def test_a_strict_zip_notices_an_endless_sequence():
    def function(x):
        return sum(i * y for i, y in zip(itertools.count(), x, strict=True))

    with pytest.raises(ValueError, match="shorter"):
        pir.jit(function, engine="interpreter")(np.ones(6))
