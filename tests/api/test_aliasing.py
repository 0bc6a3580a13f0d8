"""What copies in NumPy copies, and what is a view is a view, in every layout."""

import copy

import numpy as np
import pytest

import pir
from pir.errors import NeedsPythonError
from tests.sources import function_of

LAYOUTS = {
    "row-major": lambda: np.arange(1.0, 13).reshape(3, 4),
    "column-major": lambda: np.arange(1.0, 13).reshape(4, 3).T,
    "with gaps": lambda: np.arange(1.0, 19).reshape(3, 6)[:, 1:5],
    "reversed": lambda: np.arange(1.0, 25).reshape(4, 6).T[::-2],
}
ORDERED = """
    np.array(x, order=o); np.array(x, copy=None, order=o); np.asarray(x, order=o); np.copy(x, o)
    np.asanyarray(x, None, o); x.copy(o); x.astype(float, o, copy=False); x.astype("f4", order=o)
    x.ravel(o); x.flatten(o); np.zeros_like(x, order=o); np.add(x, 1, order=o)
"""
EXPRESSIONS = """
    x.reshape(-1); x.reshape(3, 2, 2); x.reshape(2, 6); x.reshape(4, 3, order="F")
    x.reshape(-1, order="A"); np.reshape(x, (3, 4), copy=True); np.reshape(x, -1, copy=False)
    np.array(x, copy=False, order="C"); np.array(x, copy=None, ndmin=3); np.asarray(x, copy=True)
    np.asarray(x, "f4"); np.ascontiguousarray(x); np.asfortranarray(x); np.astype(x, float)
    np.astype(x, float, copy=False); np.from_dlpack(x); copy.copy(x); copy.deepcopy(x); +x; x * 1
    x.T; x.mT; x.real; x.conj(); np.conj(x); x.transpose(0, 1); x.swapaxes(0, 1)
    np.moveaxis(x, 0, 1); np.permute_dims(x, (1, 0)); np.linalg.matrix_transpose(x); x.squeeze()
    x[None].squeeze(0); np.expand_dims(x, 1); np.atleast_1d(x); np.atleast_2d(x[0])
    np.atleast_3d(x); np.flip(x); np.flipud(x); np.fliplr(x); np.rot90(x); np.rot90(x, 4)
    np.split(x, 2, 1)[1]; np.array_split(x, 2)[0]; np.hsplit(x, [1])[1]; np.vsplit(x, 3)[2]
    np.dsplit(x[None], 2)[0]; np.unstack(x)[1]; x.diagonal(); np.diag(x); np.diag(x[0])
    np.linalg.diagonal(x); np.broadcast_to(x, (2, 3, 4)); np.broadcast_arrays(x, x[0])[0]
    np.einsum("ij->ji", x); np.einsum("ii->i", x[:, :3]); np.einsum("ij->i", x); np.diff(x, 0)
    np.nan_to_num(x); np.nan_to_num(x, copy=False); np.round(x); np.ix_(x[0])[0]; x.flat[2:5]
    np.linalg.matrix_power(x[:, :3], 1); np.meshgrid(x[0], x[1])[0]; np.histogram(x, 3)[1]
    x[...]; x[1]; x[:, 1]; x[::-1, ::2]; x[1:].ravel(); x[:, 1:].ravel(); x[:, 1].reshape(3, 1)
    x[[0, 1]]; x[np.array(1)]; x[x > 0]; x[1, 2, ...]; x.T.ravel(); (x + x).ravel("K")
    np.roll(x, 0); np.tile(x, 1); np.repeat(x, 1, 0); np.pad(x, 0); np.concatenate([x]); x.sum(())
    np.clip(x, None, None); np.take(x, [0], 0); np.where(x > 0, x, x); np.sort(x); np.tril(x)
    np.zeros((3, 4), order="F"); np.full((3, 4), x[0], order="F"); np.eye(3, order="F")
"""


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


CASES = listed(EXPRESSIONS)
CASES += [f"(lambda o: {each})({order!r})" for each in listed(ORDERED) for order in "CFAK"]


def observer(expression):
    """A function that shows what a result shares with `x`, by writing to each in turn."""
    make = function_of("x", expression, np=np, copy=copy)
    try:
        is_writeable = make(LAYOUTS["row-major"]()).flags.writeable
    except ValueError:
        is_writeable = True

    def observe(x):
        y = make(x)
        first = y.copy()
        x += 100
        second = y.copy()
        if is_writeable:
            y[...] = -first
        return first, second, y.copy(), x.copy(), y is x

    return observe


def outcome(function, x):
    try:
        return function(x), x
    except ValueError as error:
        return "copy" in str(error)


@pytest.mark.parametrize("expression", CASES)
def test_shares_memory_exactly_when_numpy_does(expression):
    observe = observer(expression)
    jitted = pir.jit(observe, engine="interpreter")
    for name, make in LAYOUTS.items():
        np.testing.assert_equal(outcome(jitted, make()), outcome(observe, make()), name)


def jit(function):
    return pir.jit(function, engine="interpreter")


def sets_shapes(x):
    y = x.copy()
    rows = y[1:]
    y.shape = (2, -1)
    rows.shape = 8
    rows[5] = 0
    y[0, 4] = -1
    return y, rows


def puts(x):
    np.putmask(x, x > 6, [-1.0, -2.0, -3.0])
    np.place(x, x < 0, [20.0, 30.0])
    np.put(x, [0, 5], [40.0, 50.0])
    x.T.flat[1:4] = [7.0, 8.0]
    return x.sum(axis=0)


def writes_in_a_loop(x):
    flat = x.T.reshape(-1)
    while x[0, 0] < 5:
        x += 1
        flat[1] *= 2
    return flat


@pytest.mark.parametrize("function", [sets_shapes, puts, writes_in_a_loop])
def test_writes_in_every_layout(function):
    jitted = jit(function)
    for name, make in LAYOUTS.items():
        np.testing.assert_equal(outcome(jitted, make()), outcome(function, make()), name)


def test_an_unknown_layout_is_never_guessed():
    def in_memory_order(x):
        return (x.T if x[0, 0] > 0 else x).ravel("K")[1]

    with pytest.raises(NeedsPythonError, match="layout in memory"):
        pir.trace(in_memory_order, np.ones((2, 2)))


def energy(k, field, interior):
    field *= k
    interior[0] += 1
    return k * (interior**2).sum() + field.sum()


def in_a_loop(k, field, interior):
    while interior[0] < 20:
        field *= k
    return k * interior.sum()


PARTS = {
    "inside": lambda u: (u, u[1:-1]),
    "same": lambda u: (u, u),
    "reversed": lambda u: (u[::2], u[::-1]),
    "apart": lambda u: (u[::2], u[1::2].copy() + 20),
}


@pytest.mark.parametrize("function", [energy, in_a_loop])
@pytest.mark.parametrize("parts", PARTS.values(), ids=PARTS)
def test_arguments_overlap_under_every_transform(function, parts):
    def python(k):
        return function(k, *parts(np.arange(1.0, 6.0)))

    u, k = np.arange(1.0, 6.0), 2.1
    slope = (python(k + 1e-6) - python(k - 1e-6)) / 2e-6
    arrays = parts(u)
    assert pir.grad(function)(k, *arrays) == pytest.approx(slope)
    assert pir.jvp(lambda k: function(k, *arrays), (k,), (1.0,))[1] == pytest.approx(slope)
    lanes = pir.vmap(function, (0, None, None))(np.array([k, 3.0]), *arrays)
    assert lanes == pytest.approx([python(k), python(3.0)])
    assert list(u) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("function", [energy, in_a_loop])
def test_a_compilation_serves_one_kind_of_overlap(function):
    plain, gradient = jit(function), jit(pir.grad(function))
    for name, parts in reversed(PARTS.items()):
        u, v = np.arange(1.0, 6.0), np.arange(1.0, 6.0)
        assert gradient(2.1, *parts(u)) == pytest.approx(pir.grad(function)(2.1, *parts(v))), name
        assert plain(2.1, *parts(u)) == pytest.approx(function(2.1, *parts(v))), name
        assert u == pytest.approx(v), name


def test_an_argument_overlaps_a_closed_over_array():
    u, v = np.arange(1.0, 6.0), np.arange(1.0, 6.0)
    jitted = jit(lambda interior: energy(2.0, u, interior))
    for part in (np.copy, lambda x: x[:], lambda x: x[::-1], np.copy):
        assert jitted(part(u)) == energy(2.0, v, part(v))
        assert list(u) == list(v)


def test_differentiated_arguments_are_separate_copies():
    u = np.arange(1.0, 6.0)
    together = pir.value_and_grad(energy, 1)(2.0, u, u[1:-1])[0]
    assert together == energy(2.0, u.copy(), u[1:-1].copy())
