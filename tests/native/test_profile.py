import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor.native import assembly, llvm_text
from pir.api.profiling import profile
from pir.passes import optimize


def nested(v):
    def outer(i, v):
        return pir.fori_loop(0, i, lambda _, v: xp.sin(v), v)

    return xp.sum(pir.fori_loop(0, 5, outer, v))


def test_trips_and_bytes():
    report = profile(pir.grad(nested))(np.ones(100))
    found = [(x.location.is_backward, x.depth, x.runs, x.trips) for x in report.loops]
    assert found == [(False, 0, 1, 5), (False, 1, 5, 10), (True, 0, 1, 5), (True, 1, 5, 10)]
    largest = max(report.stacks, key=lambda stack: stack.bytes)
    assert (largest.records, largest.bytes) == (10, 10 * 100 * 8)
    assert largest.fields[0].location.line == nested.__code__.co_firstlineno + 2
    assert not report.callbacks
    np.testing.assert_allclose(report.outputs["out0"], pir.grad(nested)(np.ones(100)))
    assert "8,000" in str(report)
    assert "LLVM" in str(report)


def test_an_op_that_leaves_native_code_is_listed(capsys):
    def counting(n):
        return pir.fori_loop(0, n, lambda i, total: pir.debug.print("{}", i) or total + i, 0)

    report = profile(counting)(3)
    assert [(x.op, x.calls) for x in report.callbacks] == [("tensor.print", 3)]
    assert capsys.readouterr().out.split() == ["0", "1", "2"]


def test_listings():
    program = optimize(pir.trace(lambda x: xp.sqrt(x), np.ones(100)))
    assert "llvm.sqrt" in llvm_text(program)
    assert "sqrt" in assembly(program)


def run_checked(function, x, engine):
    return pir.jit(function, engine=engine, check_nans=True)(x)


def test_the_first_nan_is_named_with_its_line_trip_and_way(engine):
    def sink(x):
        return pir.fori_loop(0, 9, lambda _, y: xp.sqrt(y) - 1, x)

    line = sink.__code__.co_firstlineno + 1
    with pytest.raises(pir.Error, match=rf":{line}: .*sqrt made a NaN on the way forward .*trip 4"):
        run_checked(sink, 16.0, engine)
    with pytest.raises(pir.Error, match="made a NaN on the way back"):
        run_checked(pir.grad(lambda x: xp.sqrt(x) - xp.sqrt(2 * x)), 0.0, engine)
    assert np.isnan(run_checked(sink, np.nan, engine))


def test_a_static_argument_is_no_input():
    assert "Stages" in str(profile(lambda how, x: x * len(how))("twice", 1.0))


def test_a_function_that_only_writes_to_its_argument_is_run():
    def prefix_sums(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    a = np.ones(100)
    assert [loop.trips for loop in profile(prefix_sums)(a).loops] == [99]
    assert (a == 1).all()


def test_an_int_may_decide_a_shape():
    report = profile(lambda x, n: x * np.mgrid[:n, :n].sum())(2.0, 3)
    assert list(report.outputs.values()) == [36]
