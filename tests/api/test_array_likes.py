"""Objects that resemble arrays keep their meaning beside a traced array, or are refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pir
from pir.errors import NeedsPythonError
from tests.sources import function_of

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

W = np.array([0.5, 2.0, 1.5])
OBJECTS = {
    "masked": np.ma.masked_equal([1.0, -999.0, 3.0], -999.0),
    "matrix": np.arange(9.0).reshape(3, 3).view(np.matrix),
    "s": pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1]),
    "gaps": pd.Series([1.0, np.nan, 4.0], index=[2, 0, 1]),
    "other": pd.Series([1.0, 2.0, 4.0]),
    "df": pd.DataFrame(np.arange(9.0).reshape(3, 3) ** 2, index=[2, 0, 1], columns=[*"abc"]),
    "csr": sparse.csr_array(np.eye(3)),
}


def of_weights(expression):
    return function_of("w", expression, np=np, pd=pd, **OBJECTS)


@pytest.mark.parametrize(
    "expression",
    [
        "np.sum((w[0] * df.a + w[1] - s) ** 2)",
        "(s * w).mean() + np.mean(np.exp(-w * gaps))",
        "(gaps * w).std() + np.std(gaps * w) + (w * s).var(ddof=2)",
        "(w * gaps).max() + np.min(w * gaps) + (w * gaps).prod()",
        "((np.dot(df, w) - s) ** 2).sum() + np.sum(w @ df) + w @ s",
        "np.sum(df * w) + np.dot(s, w) + np.linalg.norm(s - w)",
        "(w * s).values[0] + np.asarray(w * s)[1] + (w * s).to_numpy()[2] + sum(w * s)",
        "np.where(s > 1, w, 0.0).sum() + w[s > 1].sum() + (w * s > 1).sum()",
        "(csr @ w + w @ csr + (w[0] * csr).sum(0)) @ w",
        "(w * np.asarray(masked)).sum() + w[0] * np.mean(masked) + w[1] * masked.sum()",
        "w[0] * (np.arange(3.0) * masked).mean() + w[1] * (np.ones(3) @ matrix)[0, 1]",
        "w[0] * np.dot(np.ones(3) * s + other, [1, 2, 3]) + w[1] * (csr @ np.ones(3))[0]",
    ],
)
def test_keeps_its_meaning(expression):
    f = of_weights(expression)
    value, gradient = pir.value_and_grad(f)(W)
    assert value == pytest.approx(f(W))
    assert gradient == pytest.approx([(f(W + h) - f(W - h)) / 2e-6 for h in np.eye(3) * 1e-6])


@pytest.mark.parametrize(
    "expression",
    [
        *("(w * masked).mean()", "masked + w", "np.dot(masked, w)", "np.add(w, masked)"),
        *("np.ma.masked_less(w, 1)", "pir.numpy.mean(masked) * w", "matrix * w[:, None]"),
        *("w @ matrix", "(w * s)[0]"),
        *("w * s + other", "(df * w).sum()", "np.cumsum(w * gaps)", "(w * s).median()"),
    ],
)
def test_is_refused(expression):
    with pytest.raises(NeedsPythonError, match=r">:2: "):
        pir.trace(function_of("w", expression, np=np, pd=pd, pir=pir, **OBJECTS), W)


@pytest.mark.parametrize("name", ["masked", "matrix", "s", "df", "csr"])
def test_is_no_input_of_a_program(name):
    with pytest.raises(NeedsPythonError, match="the argument `data"):
        pir.trace(lambda data: data[0].sum(), [OBJECTS[name]])


def test_as_an_argument_of_a_transform():
    gaps = OBJECTS["gaps"]
    assert list(pir.grad(lambda x: x.mean())(gaps)) == [0.5, 0, 0.5]
    assert list(pir.vmap(lambda x: x * 2)(OBJECTS["s"])) == [2, 4, 8]
    for transform in (pir.grad, pir.vmap):
        for name in ("masked", "matrix"):
            with pytest.raises(NeedsPythonError):
                transform(lambda x: (x * x).sum())(OBJECTS[name])


def test_labels_in_a_loop():
    s = OBJECTS["s"]

    def fit(rate):
        w = 0.0
        while abs(slope := np.mean((w * s - 1) * s)) > 1e-3:
            residual = w * s
            residual -= 1
            w -= rate * (residual * s).mean()
        return w + slope

    assert pir.value_and_grad(fit)(0.1)[0] == pytest.approx(fit(0.1))


def test_a_subclass_that_changes_nothing_is_an_array():
    class Tagged(np.ndarray):
        tag = "metres"

    assert pir.trace(lambda x: x.sum(), W.view(Tagged))(x=W) == 4


class Interval:
    __array_ufunc__ = None

    def __init__(self, low, high):
        self.low, self.high = low, high

    def __rmul__(self, factor):
        return Interval(factor * self.low, factor * self.high)


class Offset:
    def __radd__(self, x):
        return x + 1.0


def test_an_unknown_operand_gets_its_turn():
    def f(w):
        total = w.sum().item()
        total += Offset()
        return (w * Interval(1.0, 2.0)).high.sum() + total

    value, gradient = pir.value_and_grad(f)(W)
    assert value == f(W)
    assert list(gradient) == [3, 3, 3]
