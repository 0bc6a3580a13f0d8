"""Dataclasses, attrs classes and namespaces as pytrees, and derivatives that compile once."""

import warnings
from dataclasses import dataclass, field
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import pir
from pir.api.compilation import Compilation


@dataclass
class Spring:
    k: float
    x: float
    power: int = 2
    name: str = "steel"


@dataclass(frozen=True, slots=True)
class FrozenSpring:
    k: float
    x: float
    power: int = 2
    name: str = "steel"


@attrs.define
class AttrsSpring:
    k: float
    x: float
    power: int = 2
    name: str = "steel"


def namespace(k, x):
    return SimpleNamespace(k=k, x=x, power=2.0, name="steel")


def energy(s):
    return s.k * s.x**s.power if s.name == "steel" else 0.0


KINDS = pytest.mark.parametrize("make", [Spring, FrozenSpring, AttrsSpring, namespace])


@pytest.fixture
def traces(monkeypatch):
    """Gets an entry each time that a call is traced to be compiled."""
    seen, stage = [], Compilation._stage
    monkeypatch.setattr(Compilation, "_stage", lambda *args: seen.append(1) or stage(*args))
    return seen


@KINDS
@pytest.mark.parametrize("wrap", [lambda f: f, pir.jit])
def test_gradient_by_a_record_is_a_record_and_compiles_once(make, wrap, traces):
    slope = wrap(pir.grad(energy))
    for k, x in [(3.0, 2.0), (5.0, 7.0)]:
        g = slope(make(k, x))
        assert type(g) is type(make(k, x))
        assert (g.k, g.x, g.name) == (x * x, 2 * k * x, "steel")
    assert len(traces) == 1


def test_an_int_in_a_field_is_what_the_class_declares():
    g = pir.grad(lambda s: s.k * s.x * np.ones(s.power).sum())(Spring(3, 2.0, 4))
    assert (g.k, g.x, g.power) == (8.0, 12.0, 0)
    pir.check_grads(energy, [Spring(3.0, 2.0)])
    with pytest.raises(pir.Error, match=r"`s\.k` to hold floats"):
        pir.grad(energy)(namespace(3, 2.0))


def test_records_as_tangents_cotangents_and_results():
    def swap(s):
        return Spring(s.x, s.k * s.x)

    _, change = pir.jvp(swap, [Spring(3.0, 2.0)], [Spring(1.0, 0.0, 0)])
    (back,) = pir.vjp(swap, Spring(3.0, 2.0))[1](Spring(0.0, 1.0, 0))
    assert (change.k, change.x, back.k, back.x) == (0.0, 2.0, 2.0, 3.0)


def test_records_in_vmap_and_functional_control_flow():
    springs = FrozenSpring(np.array([1.0, 2.0]), np.array([3.0, 4.0]), np.array([1, 2]))
    assert pir.vmap(energy)(springs).tolist() == [3.0, 32.0]
    assert pir.vmap(lambda k: namespace(k, 2 * k))(np.ones(2)).x.tolist() == [2.0, 2.0]
    last = pir.fori_loop(0, 3, lambda i, s: Spring(s.k, s.x * s.k), Spring(2.0, 1.0))
    assert pir.cond(True, lambda s: s, lambda s: Spring(0.0, 0.0), last).x == 8.0


def test_gradient_by_a_record_that_a_jitted_function_closes_over():
    model = SimpleNamespace(spring=Spring(3.0, 2.0), scales=[1.0])
    f = pir.jit(lambda: pir.grad(lambda m: m.scales[0] * energy(m.spring))(model).spring.k)
    assert f() == 4.0
    model.spring.x = 3.0
    assert f() == 9.0
    model.scales[0] = 2.0
    assert f() == 18.0


def test_jit_follows_static_fields_and_sizes():
    f = pir.jit(lambda s: np.full(s.power, energy(s)) * [1.0, 2.0, 3.0, 4.0][s.power])
    assert f(Spring(3.0, 2.0)).tolist() == [36.0] * 2
    assert f(Spring(3.0, 2.0, 3)).tolist() == [96.0] * 3
    assert f(Spring(3.0, 2.0, 3, "air")).tolist() == [0.0] * 3


@dataclass
class Body:
    position: np.ndarray
    time: float = 0.0
    log: list = field(default_factory=list)

    @pir.jit
    def push(self, dx):
        self.position[0] += dx

    @pir.jit
    def tick(self, dt):
        self.time += dt
        self.log.append(self.time)


def test_a_jitted_method_changes_its_object():
    for body in Body(np.zeros(2)), Body(np.zeros(2)):
        for _ in range(2):
            body.push(1.5)
            body.tick(0.25)
        assert (body.position.tolist(), body.time, body.log) == ([3.0, 0.0], 0.5, [0.25, 0.5])


def test_a_record_keeps_its_identity():
    usual, other, kept = Spring(1.0, 2.0), Spring(1.0, 2.0), []
    is_usual, are_one = pir.jit(lambda s: s is usual), pir.jit(lambda a, b: a is b)
    assert [is_usual(other), is_usual(usual), is_usual(other)] == [False, True, False]
    assert [are_one(usual, other), are_one(usual, usual)] == [False, True]
    assert pir.jit(lambda s: (s.k, s))(usual)[1] is usual
    assert pir.jit(lambda s: id(s))(usual) == id(usual)
    pir.jit(lambda s: kept.append(s))(usual)
    assert len(kept) == 1 and kept[0] is usual


def test_fields_that_python_needs_are_still_constants():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pir.jit(lambda s: f"{s}")(Spring(1.0, 2.0)) == str(Spring(1.0, 2.0))
        assert pir.jit(lambda s: len(s.k.hex()))(Spring(1.0, 2.0)) == len((1.0).hex())
        assert pir.jit(lambda s: s.power * s.power % 7)(Spring(1.0, 2.0, 2**40)) == 2**80 % 7


@pytest.mark.parametrize("wrap", [lambda f: f, pir.jit])
def test_an_int_in_a_start_point_is_a_float(wrap):
    assert wrap(pir.grad(lambda p: p[0] ** 2 * p[1]))([3, 2.0]) == [12.0, 9.0]
    assert wrap(pir.grad(lambda p: p[0] * p[1], allow_int=True))([3, 2.0]) == [0, 3.0]


def test_a_derivative_without_jit_is_traced_once_and_guarded(traces):
    settings, seen, data = {"scale": 2.0}, [], np.ones(2)

    def f(x, y, t):
        seen.append(x)
        y[0] = 5.0
        return settings["scale"] * x * x * y.sum() * t

    slope = pir.grad(f)
    assert [slope(1.0, data, 1.0), slope(2.0, data, 0.5)] == [24.0, 24.0]
    assert (len(traces), seen, data.tolist()) == (1, [1.0, 2.0], [1.0, 1.0])
    settings["scale"], data[1] = 1.0, 2.0
    assert slope(1.0, data, 1.0) == 14.0


def test_a_derivative_without_jit_has_each_effect_once(capsys):
    def f(x, n, log):
        log.append(n.bit_length())
        print("called")
        return x * n

    for slope in pir.grad(f), pir.jacfwd(f), pir.grad(pir.no_capture(f)):
        log = []
        assert [slope(1.0, 4, log), slope(1.0, 4, log)] == [4.0, 4.0]
        assert (log, capsys.readouterr().out) == ([3, 3], "called\n" * 2)
