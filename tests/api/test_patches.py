"""Writes to a few parts of a large argument."""

import tracemalloc

import numpy as np
import pytest

import pir


def counts(a, b, i, j):
    a[i, 1] += 1
    a[j, 1] += a[i, -49]
    a[2, i:] = 7
    a[[0, 0], j] = b[:2]
    b *= 2
    return a[i, 1] + a[2, 49]


@pytest.mark.parametrize(("i", "j"), [(3, 4), (3, 3), (3, -47), (2, 1)])
def test_they_are_pythons(i, j, engine):
    found, wanted = ([np.arange(2500.0).reshape(50, 50), np.arange(5.0)] for _ in range(2))
    assert pir.jit(counts, engine=engine)(*found, i, j) == counts(*wanted, i, j)
    np.testing.assert_equal(found, wanted)


def test_a_call_that_raises_writes_nothing():
    def f(a, i):
        a[0] = 1
        a[i] = 2

    a = np.zeros(5000)
    with pytest.raises(IndexError, match=f":{f.__code__.co_firstlineno + 2}:"):
        pir.jit(f)(a, 5000)
    assert not a.any()


def test_the_rest_is_not_copied():
    @pir.jit
    def f(a, i):
        a[i] += 1
        a[i + 1] += 1

    f(a := np.zeros(1 << 20), 5)
    tracemalloc.start()
    f(a, 6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < a.nbytes / 10
    assert a[4:9].tolist() == [0, 1, 2, 1, 0]
