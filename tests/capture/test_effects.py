"""Every effect on Python's state happens at every call, in order, and new objects are new."""

import collections
import contextlib
import copy
import dataclasses
import heapq
import threading
import types

import attrs
import numpy as np
import pandas as pd
import pytest

import pir
from pir.capture.exceptions import has_handlers
from tests.capture.scenarios import PLAIN, RETRACED, attempt, refusal, scenario

FLAG = False


@scenario
def test_a_store_is_made_at_every_call(jit):
    state, table, seen = types.SimpleNamespace(), {}, set()

    @jit
    def f(x):
        global FLAG
        FLAG = state.ready = table["ready"] = True
        seen.add("ready")
        table.pop("stale", None)
        return x

    for _ in range(3):
        globals().update(FLAG=False), vars(state).clear(), seen.clear(), table.update(stale=1)
        yield f(1.0), FLAG, vars(state), table, sorted(seen)


@scenario
def test_traced_values_are_stored_with_pythons_types(jit):
    state = types.SimpleNamespace(history=[], steps=0, total=0.0)

    @jit
    def f(x, v):
        while x > 1:
            x /= 2
            state.steps += 1
            state.total += x
            state.history.append((x, v.sum(), x > 2, v * x))
        state.text = f"x is {x:.2f}"
        return x

    for x in (9.0, 0.5, 3.0):
        yield f(x, np.ones(2)), repr(state)


def test_counters_and_logs_need_one_trace(monkeypatch):
    log, counts, traces = [], {"calls": 0}, []
    original = pir.api.compilation.stage
    monkeypatch.setattr(
        pir.api.compilation, "stage", lambda f, **k: traces.append(f) or original(f)
    )

    @pir.jit
    def f(x):
        counts["calls"] += 1
        while x > 1:
            log.append(x := x / 2)
        return x

    assert [f(4.0), f(2.0), f(3.0), counts, len(traces)] == [1, 1, 0.75, {"calls": 3}, 1]
    assert log == [2, 1, 1, 1.5, 0.75]


@scenario
def test_a_simulator_keeps_its_state(jit):
    class Simulator:
        def __init__(self):
            self.t, self.u, self.previous, self.peaks = 0.0, np.ones(2), None, []

        @jit
        def step(self, dt):
            self.previous, self.u = self.u, self.u * (1 - dt)
            self.t += dt
            if self.u.max() > 0.6:
                self.peaks.append(self.t)
            self.u[0] += 0.01
            return self.u.sum()

    simulator = Simulator()
    for _ in range(4):
        before = simulator.u
        yield simulator.step(0.2), vars(simulator), simulator.previous is before


@scenario
def test_what_a_call_makes_is_new(jit):
    @dataclasses.dataclass
    class Tally:
        sums: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(2))
        names: list = dataclasses.field(default_factory=list)

    @attrs.define
    class Other:
        sums: np.ndarray = attrs.field(factory=lambda: np.zeros(2))

    made, template, namespace = [], {"v": np.zeros(2)}, {"np": np}
    exec("def zeros(): return np.zeros(2)", namespace)

    @jit
    def f(x):
        tally, other, copied = Tally(), Other(), copy.deepcopy(template)
        made.append(tally)
        arrays = [
            tally.sums,
            other.sums,
            copied["v"],
            namespace["zeros"](),
            np.frombuffer(bytearray(16)),
        ]
        for array in arrays:
            array += x
        tally.names.append("seen")
        return sum(arrays)

    yield [f(1.0), f(2.0), f(3.0)], list(map(vars, made)), template
    yield len({id(x) for tally in made for x in (tally, tally.sums, tally.names)})


@scenario
def test_a_new_list_that_is_stored_and_then_filled(jit):
    solver = types.SimpleNamespace()

    @jit
    def f(x):
        solver.history = solver.alias = []
        while x > 1:
            x /= 2
            solver.history.append((x, 2 * x))
            if len(solver.history) > 4:
                raise ArithmeticError
        own = [y for y, _ in solver.history]
        solver.own = own
        return len(solver.history)

    for x in (9.0, 0.5, 99.0, 3.0):
        yield attempt(f, x), repr(solver), solver.history is solver.alias


@scenario
def test_the_containers_of_the_standard_library(jit):
    groups, recent = collections.defaultdict(list), collections.deque(maxlen=2)
    ordered, queue, counts = collections.OrderedDict(a=1, b=2), [3, 5], collections.Counter()

    @jit
    def f(x):
        groups["all"].append(x)
        recent.appendleft(2 * x)
        ordered.move_to_end(next(iter(ordered)))
        heapq.heappush(queue, len(queue))
        counts["calls"] += 1
        return x + len(groups["all"]) + queue[0]

    for x in (1.0, 2.0, 3.0):
        yield f(x), groups, list(recent), ordered, queue, counts


@scenario
def test_closures_properties_and_classes(jit):
    def counter():
        count = 0

        def step(by):
            nonlocal count
            count += by
            return count

        return step

    class Tank:
        made = 0

        def __init__(self):
            type(self).made += 1

        @property
        def level(self):
            return self._level

        @level.setter
        def level(self, value):
            self._level = value if value > 0 else 0.0

    outer, tank = counter(), Tank()

    @jit
    def f(x):
        inner = counter()
        while inner(1) < x:
            tank.level = x - 3
            Tank()
        return outer(1) + inner(0)

    for x in (2.5, 4.5, 0.0):
        yield f(x), Tank.made, vars(tank)


@scenario
def test_effects_before_an_exception_stay(jit):
    log = []

    @contextlib.contextmanager
    def section():
        log.append("in")
        try:
            yield
        finally:
            log.append("out")

    def f(x, always):
        log.append(x)
        with section():
            if always or x < 0:
                raise ValueError(x)
        log.append("after")

    f = jit(f)
    for x, always in [(1.0, False), (-1.0, False), (2.0, True), (3.0, False)]:
        yield attempt(f, x, always), log


@scenario(slow=PLAIN)
def test_a_list_that_was_given_is_changed(jit):
    f, given = jit(lambda items, x: items.append(x) or len(items)), [1.0]
    yield f(given, 2.0), f(given, 3.0), given


@scenario(slow=PLAIN)
def test_an_array_is_stored_in_a_loop_and_then_written(jit):
    log = []

    @jit
    def f(x):
        while x.sum() < 9:
            x = x * 2
            log.append(x)
            x += 1
        return x.sum()

    yield f(np.ones(2)), log


@pytest.mark.parametrize(
    "transform",
    [
        pir.grad,
        pir.jacfwd,
        pir.hessian,
        lambda f: pir.jit(pir.grad(f)),
        lambda f: lambda x: pir.vjp(f, x),
    ],
)
def test_effects_under_a_derivative_happen_once(transform):
    state = types.SimpleNamespace(calls=0, history=[])

    def f(x):
        state.calls += 1
        while x > 1:
            x = x / 2
            state.history.append(float(x))
        state.last = x * 1
        return x**3

    transformed = transform(f)
    transformed(4.0), transformed(3.0)
    assert vars(state) == {"calls": 2, "history": [2, 1, 1.5, 0.75], "last": 0.75}


def test_the_body_of_a_functional_loop():
    log, state = [], {"n": 0}
    assert pir.fori_loop(0, 3, lambda i, x: log.append(x) or 2 * x, 1.0) == 8
    assert log == [1, 2, 4]

    def body(i, x):
        state["n"] = state["n"] + 1
        return x + state["n"]

    with refusal("state that this function cannot carry"):
        pir.fori_loop(0, 3, body, 1.0)


def test_another_threads_changes_are_kept():
    shared, done = {"functions": [np.tanh, np.sin] * 4, "ticks": 0, "calls": 0}, threading.Event()

    def f(x):
        shared["calls"] += 1
        for i in range(8):
            x = shared["functions"][i](x)
        return x

    def tick():
        count = 0
        while not done.wait(1e-4):
            shared["ticks"] += 1
            count += 1
        shared["count"] = count

    worker = threading.Thread(target=tick)
    worker.start()
    try:
        for _ in range(5):
            pir.jit(f, engine="interpreter")(1.0)
    finally:
        done.set(), worker.join()
    assert (shared["ticks"], shared["calls"]) == (shared["count"], 5)


@scenario(slow=RETRACED)
def test_a_write_through_a_librarys_object(jit):
    table, frame = np.zeros(1, [("a", float), ("b", int)]), pd.DataFrame({"a": [1.0, 2.0]})

    @jit
    def f(x):
        frame.loc[0, "a"] = x
        total = frame["a"].sum()
        table["a"][0] = total
        return total

    yield f(1.0), f(5.0), table, frame.to_numpy()


@scenario
def test_an_array_of_objects(jit):
    cells = np.empty(2, object)
    cells[:] = np.ones(2), types.SimpleNamespace(n=0)

    @jit
    def f(x):
        state, array = cells[1], cells[0]
        state.n += 1
        array[0] += x
        return array.sum()

    yield f(1.0), f(2.0), cells[0], cells[1].n


@scenario
def test_a_stored_array_is_the_callers_own(jit):
    class Settings(dict):
        __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__

    kept, state = np.zeros(2), Settings()

    @jit
    def f(a, b):
        state.best = a if a.sum() > 0 else kept
        return a is b, a is kept

    a = np.ones(2)
    yield f(a, a), state.best is a, f(-a, a), state.best is kept, f(kept, a), list(state)


@scenario(slow=PLAIN)
def test_a_list_that_the_data_chooses_is_changed(jit):
    logs = {"low": [], "high": [1.0]}

    @jit
    def f(x):
        (logs["high"] if x > 0 else logs["low"]).append(x)
        return x

    yield f(1.0), f(-1.0), logs


@scenario
def test_a_generator_that_is_left_open(jit):
    log = []

    def numbers():
        try:
            yield from (1.0, 2.0)
        finally:
            log.append("closed")

    f = jit(lambda x: x * next(numbers()))
    yield f(1.0), f(2.0), log


@scenario
def test_a_loop_that_raises_has_its_effects_once(jit):
    log = []

    @jit
    def f(n):
        for i in range(n):
            log.append(["first", "second"][:i])
            raise KeyError

    yield attempt(f, 2), log


@pytest.mark.parametrize("depth", [1, 2])
def test_a_closure_stored_under_a_derivative_gets_real_values(depth):
    kept = []

    def f(x):
        total, rows = 0.0, [x * np.ones(2)]
        twice = lambda: 2 * x  # noqa: E731
        kept.append(lambda: (total, rows[0].tolist(), twice()))
        total = x**3
        return total

    slope = pir.grad(f) if depth == 1 else pir.grad(pir.grad(f))
    assert slope(3.0) == [27, 18][depth - 1]
    assert [closure() for closure in kept] == [(27, [3, 3], 6)]


def test_a_mapped_or_repeated_function_can_store_a_closure():
    box = types.SimpleNamespace()

    def f(x):
        box.double, box.last = (lambda y: 2 * y), (lambda: x + 1)
        return box.double(x)

    assert pir.vmap(f)(np.arange(3.0)).tolist() == [0, 2, 4] and box.double(4) == 8
    assert pir.grad(lambda x: pir.fori_loop(0, 3, lambda i, y: f(y), x))(1.0) == 8
    with pytest.raises(pir.Error, match="after the function that made it had returned"):
        box.last()


def test_a_stored_closure_is_not_changed_after_a_fault():
    kept = []

    def f(x):
        count = 0

        def bump():
            nonlocal count
            count += 1
            return count

        kept.append(bump)
        assert x < 0
        return x * bump()

    with pytest.raises(AssertionError):
        pir.grad(f)(1.0)
    assert kept[0]() == 1
    assert pir.grad(f)(-1.0) == 1 and kept[1]() == 2


def test_cleanup_runs_under_a_derivative():
    log = []

    class Section:
        def __enter__(self):
            log.append("in")

        def __exit__(self, *error):
            log.append("out")

    def f(x):
        try:
            with Section():
                if x > 0:
                    raise KeyError
                return x * x
        finally:
            log.append("done")

    assert attempt(pir.grad(f), 1.0) == "KeyError" and pir.grad(f)(-1.0) == -2
    assert log == ["in", "out", "done"] * 2


@pytest.mark.parametrize("outer", [lambda f: f, pir.jit])
def test_a_generators_cleanup_runs_under_a_derivative(outer):
    settings = types.SimpleNamespace(level=1)

    @contextlib.contextmanager
    def level(new):
        old, settings.level = settings.level, new
        try:
            yield
        finally:
            settings.level = old

    def f(x):
        with level(3), level(5):
            if x > 0:
                raise KeyError
            return settings.level * x * x

    slope = outer(pir.grad(f))
    assert attempt(slope, 1.0) == "KeyError" and settings.level == 1
    assert slope(-1.0) == -10 and settings.level == 1


@pytest.mark.filterwarnings("ignore::pir.PerformanceWarning")
def test_cleanup_runs_in_a_function_that_later_acts_while_tracing(tmp_path):
    settings = types.SimpleNamespace(level=1)

    @pir.jit
    def f(x):
        settings.level = 3
        try:
            if x > 0:
                raise KeyError
        finally:
            settings.level = 1
        (tmp_path / "log").write_text("passed")
        return 2 * x

    assert attempt(f, 1.0) == "KeyError" and settings.level == 1 and not any(tmp_path.iterdir())
    assert f(-1.0) == -2 and (tmp_path / "log").read_text() == "passed"


@pytest.mark.filterwarnings("ignore::pir.PerformanceWarning")
@pytest.mark.parametrize("transform", [pir.jit, pir.grad])
def test_only_the_blocks_that_a_call_has_entered_clean_up(transform, tmp_path):
    log = []

    @contextlib.contextmanager
    def section(name):
        try:
            yield
        finally:
            log.append(name)

    def f(x):
        with section("outer"):
            assert x < 1
            try:
                with section("inner"):
                    (tmp_path / "log").write_text("passed")
            finally:
                log.append("final")
        return x

    assert attempt(transform(f), 2.0) == "AssertionError" and log == ["outer"]
    assert not has_handlers()
    transform(f)(0.0)
    assert log == ["outer", "inner", "final", "outer"]
