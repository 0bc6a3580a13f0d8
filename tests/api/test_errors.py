"""Bad input gets an error that says what is wrong, and on which of the user's lines."""

import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor import Executor


def looping(step):
    return lambda x: pir.while_loop(lambda s: s["y"] < 9, step, {"y": x, "n": np.int32(0)})


def escaping(x):
    kept = []
    pir.cond(x > 0, lambda: kept.append(x + 1), lambda: None)
    return kept[0] * 2


FAULTS = {
    r"`s\['n'\]` starts a trip as int32\[\] but ends it as float64\[\]": (
        looping(lambda s: {"y": s["y"], "n": s["y"] * s["n"]})
    ),
    r"`s\['y'\]` starts a trip as float64\[\] but ends it as float64\[1\]": (
        looping(lambda s: {**s, "y": s["y"][None]})
    ),
    r"`s` starts a trip as \{.*\} but ends it as \(float64\[\], int32\[\]\)": (
        looping(lambda s: (s["y"], s["n"]))
    ),
    "condition to be one boolean": lambda x: pir.while_loop(lambda y: y, lambda y: y, x),
    "in the true branch": lambda x: pir.cond(x > 0, lambda: (x, x), lambda: x),
    "each bound to be one integer": lambda x: pir.fori_loop(0, x, lambda i, y: y, x),
    "a pair": lambda x: pir.scan(lambda c, _: c, x, length=2),
    r"one length.*\[2, 3\]": lambda x: pir.scan(lambda c, _: (c, c), x, np.ones(2), 3),
    "expected a function": lambda x: pir.while_loop(True, lambda y: y, x),
    "use pir.cond": pir.no_capture(lambda x: x if x > 0 else -x),
    "after the function that made it had returned": escaping,
    "return one float": lambda x: pir.grad(lambda y: xp.stack([y, y]))(x),
    "`n` to hold floats": lambda x: pir.grad(lambda n: n * x)(3),
    "argnums among the 1 positional": lambda x: pir.grad(xp.sin, 1)(x),
    "since has_aux is set": lambda x: pir.grad(xp.sin, has_aux=True)(x),
    r"cotangent of shape \[\]": lambda x: pir.vjp(xp.sin, x)[1](np.ones(2)),
    "cotangent with the structure": lambda x: pir.vjp(xp.sin, x)[1]((x, x)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault_in_tracing(message):
    with pytest.raises(pir.Error, match=message) as raised:
        pir.trace(FAULTS[message], np.float64(1))
    assert raised.value.location.file == __file__
    assert list(pir.trace(lambda x: x, 1.0).inputs) == ["x"]


def test_argument_that_is_no_array():
    for transform in (pir.grad, pir.jit):
        with pytest.raises(TypeError, match=r"test_errors\.py:\d+: .*found 'one'"):
            transform(xp.sin)("one")
    with pytest.raises(TypeError, match=r"test_errors\.py:\d+: .*found 'one'"):
        pir.vjp(xp.sin, "one")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"v": [1.0, 2.0]}, "missing input 'i'"),
        ({"v": [1.0, 2.0], "i": 0, "k": 1}, "unexpected input 'k'"),
        ({"v": [1.0], "i": 0}, r"'v': expected shape \[2\], found \[1\]"),
        ({"v": [1.0, 2.0], "i": 0.5}, "'i': expected dtype int64"),
    ],
)
def test_bad_input_names_itself(inputs, message, engine):
    executor = Executor(pir.trace(lambda v, i: v[i], np.ones(2), 0), engine)
    with pytest.raises(pir.Error, match=message):
        executor.run(inputs)
    assert executor.run({"v": [1.0, 2.0], "i": -1}) == {"out0": 2}


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize(
    "access",
    [
        lambda v, i: v[i],
        lambda v, i: v[xp.stack([0, i])],
        lambda v, i: v.at[i].set(1),
        lambda v, i: v.at[i].add(1),
    ],
)
def test_bad_index(access, size, engine):
    compiled = pir.jit(access, engine=engine)
    for index in (size, -size - 1):
        with pytest.raises(IndexError, match=str(index)) as raised:
            compiled(np.ones(size), index)
        assert raised.value.location[:2] == (__file__, access.__code__.co_firstlineno)
    assert compiled(np.ones(size), -size).min() == 1


def test_empty_pop(engine):
    b = pir.Builder()
    x = b.input("x")
    _, inlet, outlet = b.op("cf.create_stack")
    b.branch(x > 0, lambda: b.op("cf.push", inlet, x), list)
    b.output("y", b.op("cf.pop", outlet))
    executor = Executor(b.finish(), engine)
    with pytest.raises(IndexError, match=r"test_errors\.py:\d+: .*empty"):
        executor.run({"x": -1.0})
    assert executor.run({"x": 2.0}) == {"y": 2}


@pytest.mark.parametrize(
    ("wrt", "of", "message"),
    [
        ("xs", None, "did you mean 'x'|the inputs are 'x', 'n'"),
        ("n", None, "'n' to hold floats"),
        ("x", "out1", "'out1' to be one float"),
        ("x", "y", "an output named 'y'"),
    ],
)
def test_bad_request_to_differentiate(wrt, of, message):
    program = pir.trace(lambda x, n: (x * n, n), 1.0, 2)
    with pytest.raises(pir.Error, match=message):
        pir.differentiate(program, wrt, of=of)
