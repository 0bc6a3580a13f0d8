"""`cf.callback` and `cf.keep`, built by hand and run on both engines."""

import gc
import threading
import weakref
from contextvars import ContextVar

import numpy as np
import pytest

import pir
from executor import Executor
from pir.dialects.cf.callbacks import PERFORMER, call_back
from pir.dialects.cf.control import repeat
from pir.ir.types import tensor_type
from pir.scopes import setting


def calling(function, shape=(), dtype="float64", trips=None):
    """The program `y = function(x)`, which with `trips` is applied that often."""
    b = pir.Builder()
    x, types = b.input("x", shape, dtype), [tensor_type(shape, dtype)]
    if trips is None:
        (y,) = call_back(b, function, [x], types)
    else:
        (y,) = repeat(b, trips, [x], lambda i, y: call_back(b, function, [y], types))
    b.output("y", y)
    return b.finish()


def run(program, engine, x=1.0):
    return Executor(program, engine).run({"x": x})["y"]


@pytest.mark.parametrize("shape", [(), (3,), (8, 9), (0, 2)])
def test_the_function_owns_its_operands_and_may_keep_its_results(engine, shape):
    seen, buffer = [], np.zeros(shape)

    def function(x):
        assert type(x) is np.ndarray
        seen.append(x)
        buffer[...] = x + 1
        x[...] = -x
        return [buffer]

    x = np.ones(shape)
    assert np.array_equal(run(calling(function, shape, trips=3), engine, x), x + 3)
    assert np.array_equal(seen, [-x, -2 * x, -3 * x]) and np.all(x == 1)


@pytest.mark.parametrize(
    ("returned", "dtype", "message"),
    [
        ([np.zeros(2)], "float64", r"shape \(\), found \(2,\)"),
        ([np.float64(1)], "float32", "float32 can hold"),
        ([1.5], "int64", "int64 can hold"),
        ([2**40], "int32", "expected a tensor<i32>"),
        ([None], "float64", "found None"),
        (["1"], "float64", "found '1'"),
        (None, "float64", "1 result"),
    ],
)
def test_a_result_that_does_not_fit_is_a_located_error(engine, returned, dtype, message):
    with pytest.raises(pir.Error, match=rf"test_callback_ops.py:\d+: .*{message}"):
        run(calling(lambda x: returned, (), dtype), engine, 1)


@pytest.mark.parametrize(
    "kind", [ValueError, IndexError, MemoryError, KeyboardInterrupt, StopIteration, pir.Error]
)
def test_an_exception_comes_through_unchanged(engine, kind):
    error, cause = kind("mine"), OSError()

    def function(x):
        try:
            raise cause
        except OSError:
            raise error from cause

    with pytest.raises(kind) as caught:
        run(calling(function, (40,), trips=2), engine, np.ones(40))
    assert caught.value is error and str(error) == "mine"
    assert error.__cause__ is cause and error.__context__ is cause


def test_the_function_runs_as_the_caller_would_run_it(engine):
    variable, inner, seen = ContextVar("variable"), pir.jit(lambda x: 1 / x, engine=engine), []

    def function(x):
        seen.append((threading.get_ident(), variable.get(), np.geterr()["over"]))
        variable.set(variable.get() + 1)
        return [inner(x)]

    with setting(variable, 0), np.errstate(over="raise", divide="raise"):
        assert run(calling(function, trips=2), engine, 0.0) == 0
        assert variable.get() == 2
    assert seen == [(threading.get_ident(), n, "raise") for n in (0, 1)]


@pytest.mark.parametrize("make", [lambda: lambda x: [x + 1], lambda: np.vectorize(abs)])
def test_a_function_lives_as_long_as_what_uses_it(engine, make):
    function = make()
    text, alive = str(calling(function)), weakref.ref(function)
    gc.collect()
    assert text == str(calling(function)) != str(calling(make()))
    executor = Executor(pir.parse(text), engine)
    del function
    gc.collect()
    assert alive() is not None
    del executor
    gc.collect()
    assert alive() is None and str(pir.parse(text)) == text
    with pytest.raises(pir.Error, match="has no Python function"):
        run(pir.parse(text), engine)


def test_a_callable_that_takes_no_weak_reference(engine):
    b = pir.Builder()
    b.output("y", call_back(b, np.modf, [b.input("x")], [tensor_type((), "float64")] * 2)[0])
    assert run(pir.parse(str(b.finish())), engine, 2.25) == 0.25


def test_a_performer_can_note_effects_and_then_skip_them(engine, capsys):
    b, noted = pir.Builder(), []
    b.op("tensor.print", x := b.input("x"), message="x = {}")
    b.output("y", *call_back(b, lambda x: [x + (PERFORMER.get() is None)], [x], [x.tensor]))
    program = b.finish()
    with setting(PERFORMER, lambda thunk: noted.append(thunk()) or noted[-1]):
        assert run(program, engine) == 2
    with setting(PERFORMER, lambda thunk: noted.pop(0)):
        assert run(program, engine, 7.0) == 2
    assert capsys.readouterr().out == "x = 1.0\n" and not noted


def keeping(make):
    b = pir.Builder()
    x = b.input("x", (40, 40))
    b.op("cf.keep", make(b, x))
    b.output("y", b.op("tensor.sum", x))
    return b.finish()


FAULTS = {
    "index": (
        lambda b, x: x[b.op("tensor.astype", x[0] * -50, dtype="int64") ** 2] + 1,
        IndexError,
    ),
    "cholesky": (lambda b, x: b.op("tensor.cholesky", -x + b.constant(np.eye(40))), ValueError),
    "power": (lambda b, x: 2 ** b.op("tensor.astype", -x, dtype="int64"), ValueError),
}


@pytest.mark.parametrize("name", FAULTS)
def test_what_is_kept_may_fail(engine, name):
    program, good, bad = keeping(FAULTS[name][0]), np.zeros((40, 40)), np.ones((40, 40))
    lanes = pir.jit(pir.vmap(pir.grad(program)), engine=engine)
    assert run(program, engine, good) == 0 and np.all(lanes(np.stack([good, good])) == 1)
    with pytest.raises(FAULTS[name][1]):
        run(program, engine, bad)
    with pytest.raises(FAULTS[name][1]):
        lanes(np.stack([good, bad]))


def test_both_ops_on_shards(engine):
    program, seen = keeping(FAULTS["power"][0]), []
    shard = lambda x: pir.shard(x, pir.Mesh([2]), [0, -1])  # noqa: E731
    assert np.asarray(run(program, engine, shard(np.zeros((40, 40))))) == 0
    with pytest.raises(ValueError, match="negative"):
        run(program, engine, shard(np.ones((40, 40))))
    x = np.arange(8.0).reshape(4, 2)
    y = run(calling(lambda x: seen.append(x) or [x[::-1]], (4, 2)), engine, shard(x))
    assert np.array_equal(np.asarray(y), x[::-1]) and np.array_equal(seen, [x])
