"""What a jitted call takes from the world around it, and what it leaves there."""

import dataclasses
import importlib.util
import math
import subprocess
import sys
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import pir
from executor import native

RATE, TABLE, SETTINGS, CALLS = 2.0, np.ones(3), {"sizes": [2]}, 0


@pytest.fixture
def compilations(monkeypatch):
    made, compile_program = [], native.compile_program

    def counted(program, *options):
        made.append(program)
        return compile_program(program, *options)

    monkeypatch.setattr(native, "compile_program", counted)
    return made


def shift(x):
    return x + RATE


@pytest.mark.parametrize("capture", [True, False])
def test_no_change_is_missed(capture, monkeypatch):
    class Model:
        bias = 1

        def __call__(self, x, default=[1]):  # noqa: B006
            return x * self.weight + self.bias + default[0]

    model, scale, options = Model(), 0.0, SimpleNamespace(on=True)
    model.weight = 3

    def f(x):
        y = model(shift(x)) + (TABLE * 2).sum() + TABLE[0] + math.copysign(1, scale)
        return y * SETTINGS["sizes"][0] if options.on else y

    def change_scale():
        nonlocal scale
        scale = -0.0

    compiled = pir.jit(pir.value_and_grad(f), engine="interpreter", capture=capture)
    monkeypatch.setitem(globals(), "TABLE", np.ones(3))
    monkeypatch.setitem(SETTINGS, "sizes", [2])
    for change in [
        lambda: monkeypatch.setitem(globals(), "RATE", 5.0),
        lambda: TABLE.fill(4),
        lambda: monkeypatch.setitem(globals(), "TABLE", np.arange(3.0)),
        lambda: monkeypatch.setitem(globals(), "TABLE", np.arange(4.0)),
        lambda: SETTINGS["sizes"].insert(0, 7),
        lambda: setattr(model, "weight", 4),
        lambda: setattr(Model, "bias", 2),
        lambda: setattr(model, "bias", 3),
        lambda: Model.__call__.__defaults__[0].insert(0, 6),
        lambda: monkeypatch.setitem(globals(), "shift", lambda x: -x),
        lambda: setattr(options, "on", False),
        change_scale,
    ]:
        before = compiled(1.0)[0]
        change()
        assert before != compiled(1.0)[0] == f(1.0)


def test_new_data_needs_no_compilation(compilations):
    weights = np.ones(3)

    @pir.jit
    def f(x, n):
        for _ in range(n):
            x += weights.sum()
        return x

    assert f(0.0, 2) == 6
    weights[0] = 2
    assert f(0.0, 3) == 12
    weights = np.full(3, 2.0)
    assert f(1.0, 1000) == 6001
    assert len(compilations) == 1


def test_values_that_python_needed_are_checked():
    which = np.array([0])
    f = pir.jit(lambda x, n: [np.sin, np.cos][which[0]](x) + np.zeros(n), engine="interpreter")
    np.testing.assert_equal(f(0.0, 2), [0, 0])
    which[0] = 1
    np.testing.assert_equal(f(0.0, 2), [1, 1])
    np.testing.assert_equal(f(0.0, 3), [1, 1, 1])


def test_recursion_on_an_int_argument():
    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    f = pir.jit(power, engine="interpreter")
    assert [f(2.0, n) for n in (3, 0, 5)] == [8, 1, 32]


def test_effects_on_python_happen_at_each_call(compilations, monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)

    @pir.jit
    def f(x):
        global CALLS
        CALLS += 1
        return x * 2

    assert [f(1.0), f(2.0), f(3.0), CALLS, len(compilations)] == [2, 4, 6, 3, 1]


def test_static_arguments():
    def f(x, axis, mode="sum", then=abs, *, times=(1,)):
        assert type(axis) is int and type(times[0]) is int
        return then(getattr(x, mode)(axis)) * times[0]

    m = -np.arange(6.0).reshape(2, 3)
    compiled = pir.jit(static_argnums=1, static_argnames="times", engine="interpreter")(f)
    for args, kwargs in [((0,), {}), ((), {"axis": 1}), ((1, "max", np.cos), {"times": [2]})]:
        np.testing.assert_allclose(compiled(m, *args, **kwargs), f(m, *args, **kwargs))
    for options in ({"static_argnums": 4}, {"static_argnames": ["time"]}):
        with pytest.raises(pir.Error, match="there is no parameter"):
            pir.jit(f, **options)


@dataclasses.dataclass
class Grid:
    cells: np.ndarray
    rate: float
    name: str = "grid"

    @pir.jit
    def step(self):
        self.cells *= self.rate
        return dataclasses.replace(self, rate=self.cells.sum())


def test_objects_in_and_out():
    grid = Grid(np.ones(2), 2.0)
    assert grid.step().rate == 4
    grid.rate = 3.0
    after = grid.step()
    assert (after.rate, after.name, list(grid.cells)) == (12, "grid", [6, 6])


def drift(a, b):
    for i in range(len(a)):
        a[i] += b[i - 1]
    b *= 2
    return a.sum()


@pytest.mark.parametrize(
    "views",
    [
        lambda m: (m[0], m[1]),
        lambda m: (m[0], m[0]),
        lambda m: (m[0], m[0, ::-1]),
        lambda m: (m[2], m[:, 1]),
        lambda m: (m.ravel()[1:7], m.ravel()[4:10]),
    ],
)
def test_arguments_that_overlap(views, engine):
    ours, theirs = (np.arange(36.0).reshape(6, 6) for _ in range(2))
    compiled = pir.jit(drift, engine=engine)
    compiled(np.ones(6), np.ones(6))
    assert compiled(*views(ours)) == drift(*views(theirs))
    np.testing.assert_equal(ours, theirs)


def test_only_jit_writes_to_the_callers_arrays():
    a, b, scratch = np.ones(6), np.ones(6), np.zeros(6)

    def f(a, b):
        scratch[:] += a
        return drift(a, b) + scratch.sum()

    for transformed in (pir.grad(f), pir.jit(pir.grad(f)), pir.jacfwd(f)):
        np.testing.assert_equal(transformed(a, b), np.full(6, 2.0))
    pir.vmap(f, (0, None))(a[None], b)
    np.testing.assert_equal([a, b, scratch + 1], np.ones((3, 6)))
    pir.jit(f)(a, b)
    np.testing.assert_equal([a, b, scratch + 1], np.full((3, 6), 2.0))
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        pir.jit(f)(a, b)


HALVE = "def halve(x):\n    while x > 1:\n        x = x / 2\n    return x\n"


def test_without_source():
    namespace = {}
    exec(HALVE, namespace)
    with pytest.raises(TypeError, match=r"<string>:2: .*pir.while_loop.*Python has no source"):
        pir.jit(namespace["halve"])(3.0)
    functional = eval("lambda x: pir.while_loop(lambda y: y > 1, lambda y: y / 2, x)")
    assert pir.jit(pir.grad(functional))(3.0) == 0.25


def imported(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.skipif(sys.version_info < (3, 15), reason="the syntax is that of Python 3.15")
@pytest.mark.parametrize("inner", ["[*row for row in x if row[0] > 2]", "*(r[0], 2) for r in x"])
def test_unpacking_in_a_comprehension(inner, tmp_path):
    f = imported(tmp_path / "unpacking.py", f"def f(x): return sum({inner})").f
    x = np.arange(60.0).reshape(20, 3)
    assert pir.jit(f)(x) == f(x)


def test_source_that_has_changed_is_not_used(tmp_path):
    module = imported(path := tmp_path / "edited.py", HALVE)
    path.write_text(HALVE.replace("/ 2", "/ 3"))
    with pytest.raises(pir.Error, match="its source has changed"):
        pir.jit(module.halve)(3.0)


def test_lambdas_on_one_line():
    pair = [lambda x: x if x > 0 else 0, lambda x: 0 if x > 0 else x]
    assert [pir.jit(f, engine="interpreter")(2.0) for f in pair] == [2, 0]
    alike = [lambda: 0, lambda x, y: x, lambda y, x: x, lambda *xs: 0, lambda x, y: 0]
    assert [pir.jit(f, engine="interpreter")(1.0, 2.0) for f in alike[1:]] == [1, 2, 0, 0]


def test_tracebacks_and_locations_are_the_users():
    def f(x):
        while x < 3:
            if x > 1:
                x = x + np.ones(2) @ np.ones(3)
            x = x * 2
        return x

    with pytest.raises(ValueError) as caught:
        pir.jit(f)(1.0)
    last = [x for x in traceback.extract_tb(caught.tb) if x.filename == __file__][-1]
    assert (last.name, last.lineno - f.__code__.co_firstlineno) == ("f", 3)
    assert caught.value.location.line == last.lineno
    program = pir.trace(drift, np.ones(9), np.ones(9))
    (loop,) = (op for op in program.block.ops if op.regions)
    assert loop.location[:2] == (__file__, drift.__code__.co_firstlineno + 1)


def test_a_script(tmp_path):
    (tmp_path / "s.py").write_text(f"import pir\n{HALVE}print(pir.grad(halve)(3.0))")
    environment = {"PYTHONPATH": pir.__path__[0].removesuffix("pir"), "PIR_CACHE_DIR": ""}
    assert (
        subprocess.check_output([sys.executable, "s.py"], cwd=tmp_path, env=environment)
        == b"0.25\n"
    )


def test_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = pytest.importorskip("IPython").InteractiveShell()
    shell.run_cell("import numpy as np, pir\nlimit = 1").raise_error()
    shell.run_cell("%precision 3\n" + HALVE.replace("x > 1", "np.abs(x) > limit")).raise_error()
    assert shell.run_cell("f = pir.jit(halve); f(3.0)").result == 0.75
    assert shell.run_cell("limit = 2; f(3.0)").result == 1.5
