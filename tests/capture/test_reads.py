"""A compilation is reused only while all that it read is unchanged, however it was read."""

import collections
import contextvars
import dataclasses
import functools
import math
import operator
import os
import sys
import threading
import types

import numpy as np
import pandas as pd
import scipy.interpolate
import scipy.optimize
import scipy.sparse

import pir
from tests.capture.scenarios import attempt, scenario

GAIN = 1.0


def after_each(f, *changes, x=1.5):
    yield f(x)
    for change in changes:
        change()
        yield f(x)


@scenario
def test_attributes_by_any_route(jit):
    class Base:
        rate = 1.0

    class Model(Base):
        __slots__ = ("size",)

        def __getattr__(self, name):
            return extras[name] if name in extras else object.__getattribute__(self, name)

    model, extras, names = Model(), {"bias": 1.0}, ["gain"]
    model.size = 2

    def f(x):
        y = getattr(model, names[0], 1.0) * x + model.rate * model.size + model.bias
        return y + hasattr(model, "flag") + len(vars(model)) + operator.attrgetter("rate")(Model)

    yield from after_each(
        jit(f),
        lambda: setattr(model, "gain", 2.0),
        lambda: setattr(Base, "rate", 3.0),
        lambda: setattr(Model, "rate", 4.0),
        lambda: setattr(model, "rate", 5.0),
        lambda: setattr(model, "size", 6),
        lambda: extras.update(bias=7.0),
        lambda: extras.update(flag=True),
        lambda: names.insert(0, "other"),
        lambda: delattr(model, "rate"),
        lambda: setattr(model, "__class__", type("Other", (Model,), {"__slots__": (), "rate": 8})),
    )


@scenario
def test_imports_globals_and_builtins(jit):
    module = sys.modules["settings_of_a_test"] = types.ModuleType("settings_of_a_test")
    module.step = module.start = 1.0

    def f(x):
        import settings_of_a_test as settings
        from settings_of_a_test import start

        return settings.step * x + start + globals()["GAIN"] + abs(-x)

    yield from after_each(
        jit(f),
        lambda: setattr(module, "step", 2.0),
        lambda: setattr(module, "start", 3.0),
        lambda: globals().update(GAIN=4.0),
        lambda: globals().update(abs=math.floor),
    )
    globals().update(GAIN=1.0)
    del sys.modules["settings_of_a_test"], globals()["abs"]


@scenario
def test_context_environment_and_thread(jit):
    scale, own = contextvars.ContextVar("scale", default=1.0), threading.local()
    own.shift = 0.0
    f = jit(lambda x: scale.get() * x + float(os.environ.get("A_TEST_SETTING", "0")) + own.shift)
    yield from after_each(
        f,
        lambda: scale.set(2.0),
        lambda: os.environ.update(A_TEST_SETTING="3"),
        lambda: os.environ.pop("A_TEST_SETTING"),
    )
    seen = []
    worker = threading.Thread(target=lambda: (setattr(own, "shift", 9.0), seen.append(f(1.0))))
    worker.start(), worker.join()
    yield seen, f(1.0)


@scenario
def test_containers_and_their_order(jit):
    layers, tags, recent = {"a": 0.5, "b": 2.0}, {1, 2}, collections.deque([1.0], 2)
    nested, counts = ([1.0], {"k": (2.0, [3.0])}), collections.Counter("aab")

    def f(x):
        for weight in layers.values():
            x = weight * x + 1
        first, *_ = nested[0]
        return x + (3 in tags) + sum(recent) + first + max(*nested[1]["k"][1], 0) + counts["b"]

    yield from after_each(
        jit(f),
        lambda: layers.update(a=layers.pop("a")),
        lambda: tags.add(3),
        lambda: recent.append(4.0),
        lambda: nested[0].insert(0, 5.0),
        lambda: nested[1]["k"][1].append(6.0),
        lambda: counts.update("b"),
    )


@scenario
def test_an_array_is_an_input_on_every_route(jit):
    a, b = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    table, pair = {"a": a, "b": b}, collections.namedtuple("Pair", "a b")(a, b)
    scaled = functools.partial(np.multiply, b)

    def f(x, default=a):
        total = sum(table.values()) + functools.reduce(operator.mul, [*pair]) + default
        total = total + np.stack(list(table.values())).sum(0) + np.add(*pair) + scaled(2.0)
        return x * total + max(map(np.sum, pair)) + sorted(a)[0] + math.fsum(b) + np.array(pair)[0]

    yield from after_each(jit(f), lambda: a.fill(5), lambda: b.fill(6))


@scenario
def test_the_state_of_a_librarys_object(jit):
    matrix = scipy.sparse.csr_array(np.eye(2))
    frame = pd.DataFrame({"y": [1.0, 2.0]})
    spline = scipy.interpolate.CubicSpline([0, 1, 2], [0.0, 1.0, 4.0])
    masked, roots = np.ma.masked_equal([1.0, 9.0], 9.0), np.array([1j, 2j])

    def f(x):
        parts = matrix.sum() + (matrix @ np.ones(2))[0] + frame["y"].mean() + spline(0.5)
        return x * parts + masked.mean() + abs(roots).sum() + matrix.data[0]

    yield from after_each(
        jit(f),
        lambda: matrix.data.fill(2),
        lambda: frame.__setitem__("y", [5.0, 7.0]),
        lambda: spline.c.fill(1),
        lambda: setattr(masked, "mask", False),
        lambda: roots.fill(3j),
    )


@scenario
def test_what_special_methods_read(jit):
    limits = {"most": 1.0}

    class Level:
        def __init__(self, value):
            self.value = value

        def __rmul__(self, factor):
            return min(factor * self.value, limits["most"])

        def __lt__(self, other):
            return self.value * limits["most"] < other.value

        def __len__(self):
            return int(limits["most"])

        def __float__(self):
            return limits["most"]

        def __iter__(self):
            yield limits["most"]

    low, high = Level(1.0), Level(2.0)
    f = jit(lambda x: [x * high, min(high, low).value, len(low), math.sqrt(low), *low, bool(low)])
    yield from after_each(f, lambda: limits.update(most=9.0), lambda: limits.update(most=0.25))


@scenario
def test_what_uncaptured_code_reads(jit):
    namespace = {"rate": 1.0}
    exec("def grow(x): return rate * x", namespace)
    target = types.SimpleNamespace(value=2.0)

    def f(x):
        root = scipy.optimize.brentq(lambda y: y * y - target.value, 0, 9)
        return namespace["grow"](x) + root + eval("GAIN * x")

    yield from after_each(
        jit(f),
        lambda: namespace.update(rate=2.0),
        lambda: setattr(target, "value", 3.0),
        lambda: globals().update(GAIN=4.0),
    )
    globals().update(GAIN=1.0)


@scenario
def test_caches(jit):
    @functools.cache
    def weights(n):
        calls.append(n)
        return np.arange(float(n))

    class Grid:
        size = 2

        @functools.cached_property
        def points(self):
            return np.linspace(0, 1, self.size)

    calls, grid = [], Grid()
    yield from after_each(
        jit(lambda x: x * weights(3).sum() + grid.points.sum()),
        lambda: weights(3).fill(2),
        weights.cache_clear,
        lambda: setattr(grid, "size", 5),
        lambda: delattr(grid, "points"),
    )
    yield calls, vars(grid)


@scenario
def test_a_static_argument_is_read_afresh(jit):
    @dataclasses.dataclass(unsafe_hash=True)
    class Run:
        name: str
        rate: float = dataclasses.field(compare=False)
        steps: int = dataclasses.field(default=0, compare=False)

    def f(run, x):
        run.steps += 1
        return run.rate * x

    f, runs = jit(f), [Run("a", 1.0), Run("a", 2.0), Run("a", 2.0)]
    yield [f(run, 1.0) for run in runs * 2], [run.steps for run in runs]


@scenario
def test_a_function_that_is_edited(jit):
    def inner(x, by=1.0, *, then=2.0):
        return x * by + then

    bound = functools.partial(inner, then=0.0)
    yield from after_each(
        jit(lambda x: inner(x) + bound(x)),
        lambda: bound.keywords.update(then=9.0),
        lambda: setattr(inner, "__defaults__", (3.0,)),
        lambda: inner.__kwdefaults__.update(then=4.0),
        lambda: setattr(inner, "__code__", (lambda x, by=1, *, then=2: x - by).__code__),
    )


@scenario
def test_a_name_that_is_missing_at_first(jit):
    table = {}
    f = jit(lambda x: x * table["k"])
    yield attempt(f, 1.0)
    table["k"] = 2.0
    yield f(1.0)


def test_what_is_not_read_is_not_guarded(monkeypatch):
    class Costly:
        def __reduce__(self):
            raise AssertionError

        __eq__ = __iter__ = __reduce__

    settings, traces = {"gain": 2.0, "log": Costly(), "count": 0}, []
    original = pir.api.compilation.stage
    monkeypatch.setattr(
        pir.api.compilation, "stage", lambda f, **k: traces.append(f) or original(f)
    )
    f = pir.jit(lambda x: settings["gain"] * x, engine="interpreter")
    for i in range(3):
        settings["count"], settings[i] = i, i
        assert f(1.0) == 2
    assert len(traces) == 1
