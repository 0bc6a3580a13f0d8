import numpy as np
import pytest

import pir
from executor import Executor
from pir import debug


def power(x):
    def step(y):
        debug.print("y = {:.2f}", y)
        debug.check(y > 1, "it shrank to {y}", y=y)
        return y * x

    return pir.while_loop(lambda y: y < 10, step, x)


def test_each_trip_prints_once_under_a_gradient(engine, capsys):
    assert pir.jit(pir.grad(power), engine=engine)(2.0) == 32
    assert capsys.readouterr().out == "y = 2.00\ny = 4.00\ny = 8.00\n"


def test_a_failed_check_gives_its_line_and_values(engine):
    with pytest.raises(
        AssertionError, match=r"test_debug.py:12: it shrank to 0.5 \(on trip 1\)$"
    ) as caught:
        pir.jit(power, engine=engine)(0.5)
    assert isinstance(caught.value, pir.Error)


def test_no_pass_drops_merges_or_hoists_a_print(engine, capsys):
    def unused(x, n):
        def step(i, y):
            debug.print("same")
            debug.print("same")
            return y

        pir.fori_loop(0, n, step, x)
        pir.cond(x > 0, lambda: debug.print("{{up}}"), lambda: debug.check(False, "down"))
        return x

    executor = Executor(pir.parse(str(pir.trace(unused, 1.0, 2))), engine)
    executor.run({"x": 1.0, "n": 2})
    executor.run({"x": 1.0, "n": 0})
    assert capsys.readouterr().out.split() == ["same"] * 4 + ["{up}"] * 2
    with pytest.raises(AssertionError, match="down"):
        executor.run({"x": -1.0, "n": 0})


def test_formats(capsys):
    x = np.array([0.5, 2])
    debug.print(
        "{0} {0:.1e} {name!r:>5} {tree} {1:03d}", x, np.array(7), name="{", tree={"a": (x, 1)}
    )
    assert (
        capsys.readouterr().out == "[0.5 2. ] [5.0e-01 2.0e+00]   '{' {'a': ([0.5 2. ], 1)} 007\n"
    )


@pytest.mark.parametrize("message", ["{} {}", "{y}", "{", "{:d}", 3])
def test_a_bad_message_is_an_error_while_tracing(message):
    with pytest.raises(pir.Error, match=r"test_debug.py.*(cannot format|expected a message)"):
        pir.trace(lambda x: debug.print(message, x), 1.0)


def test_a_programs_text_cannot_reach_into_an_operand():
    b = pir.Builder()
    with pytest.raises(pir.Error, match="plain field"):
        b.op("tensor.print", 1.0, message="{0.dtype}")
