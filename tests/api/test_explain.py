import numpy as np

import pir

RATE = 0.5


def decay(x, n, label):
    y = np.zeros(n)
    for i in range(1, n):
        y[i] = np.sin(y[i - 1]) * RATE + x[i]
    for k in range(2):
        y = y * k + 1
    return y.sum()


def test_it_names_loops_records_and_what_would_compile_again():
    first = decay.__code__.co_firstlineno
    text = pir.explain(pir.grad(decay), np.ones(50), 50, "slow")
    assert f"test_explain.py:{first + 2}: one trip at a time, since each trip needs" in text
    assert f"test_explain.py:{first + 2}: backward, one trip at a time" in text
    assert f"test_explain.py:{first + 4}: unrolled" in text
    assert f"a result of line {first + 3} as tensor<f64>" in text
    assert "Calls into Python: none" in text
    for condition in "x than float64[50]", "value of n than 50", "label than 'slow'", ": RATE":
        assert condition in text


def test_it_names_calls_into_python_and_makes_none():
    calls = []

    def tick(x):
        calls.append(x)
        return x

    def f(x):
        while x < 10:
            x = x + pir.callback(tick, x, x)
        return x

    assert "tick, on every trip of line" in pir.explain(f, 1.0)
    assert not calls


def test_it_names_threads():
    def halvings(x):
        while x > 1:
            x = np.sqrt(x) / 2
        return x

    assert ": threaded" in pir.explain(pir.vmap(halvings), np.arange(1000.0))
