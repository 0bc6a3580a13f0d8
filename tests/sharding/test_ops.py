"""Each op and its gradient, on shards that are even, uneven and empty, against the whole."""

import itertools
import random

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir import Mesh, distributed

IDS = np.array([[4, 0, -1], [2, 4, 1]])

# m and n are 5 x 4, v has 5 elements, w has 4, t is 2 x 5 x 4, and i is IDS.
EXPRESSIONS = """
m * n + w - v[:, None]
xp.where(m > 0, n, w) * xp.arange(4.0) + xp.eye(5, 4)
m.sum(0) + m.prod(0) + n.max(0) + n.min(0) + m.mean()
t.max((0, 1), keepdims=True) + t.prod(axis=2, keepdims=True)
xp.any(t > 1, 0) * m + xp.all(t > -1) + xp.argmax(t, 0) + xp.argmin(m, 0)
m.sum(0) / 0.0 > 0
m @ n.T @ v
(t @ m.T)[..., None] * (w @ t.mT)[:, :, None, None]
t[:, None] @ t.mT
t.reshape(10, 4) + t.reshape(2, 20).reshape(10, 2, 2).reshape(10, 4)
xp.squeeze(xp.expand_dims(t, (0, 2))) * t.transpose(2, 0, 1)[:1].T.transpose(1, 0, 2)
xp.roll(t, (1, -7, 2), (0, 1, 2)) + xp.roll(m, i[1, 0], 0) + xp.roll(m, 3)
m[1:, :-1] * n[:-1, 1:] + m[::-1][:4, 3::-1][:, :3]
t[:, ::2, 1::2] * t[1, -1::-2, None, :2][:, 0] + m[3:3].sum()
xp.concat([m[2:], n, w[None], m[:0]]) * xp.concat([v, w])[:, None]
xp.stack([m, n, m], 1)
xp.pad(m, ((2, 1), (0, 3)), constant_values=2.0)
m[3] + m[-1, 2] + t[1, :, i[0, 1]][:, None]
m[i] * t[1, i]
t[:, i, 1:] + t[i % 2, 1:3, i % 4].sum()
t[i[0] % 2, None, i[1], 1:]
xp.take_along_axis(m, xp.argsort(n, 1), 1) + xp.sort(m, axis=0)
m[: i[1, 0], 1:].sum(0) + n[m > 0].sum()
m.at[1:4, ::-2].set(n[:3, :2]) * m.at[::-1, 1:].add(n[:, :3])
t.at[1, 2:, 1:].set(m[:3, :3]) + t.at[..., -1].add(v)
m.at[i[1, 0]].set(w) + n.at[i[0, 0], i[1, 0]].add(v[0])
m.at[i].add(n[i] * 2) + m.at[i, 1:].set(t[:, :3, :3])
t.at[i % 2, 1:3, i % 4].add(1.0) * t.at[:, i[0], i[1] % 4].set(m[:2, :3])
xp.cumsum(t, 1) + xp.cumprod(m, 0)
xp.searchsorted(xp.sort(v), m) * n
pir.special.softmax(m, 0) + pir.special.softmax(n, 1)
xp.linalg.solve(t.mT @ t + xp.eye(4), t.mT) * xp.linalg.slogdet(t.mT @ t)[1][:, None, None]
xp.linalg.cholesky(t.mT @ t).sum(1) + xp.linalg.eigh(t.mT @ t)[0]
pir.nn.conv2d(t[:, None], m[None, None, :2, :2], padding=1)
m * pir.random.normal(pir.random.key(3), m.shape)
pir.vmap(lambda r, k: pir.while_loop(lambda y: y.sum() < k, lambda y: y + r * r + 1, r))(m, v)
pir.scan(lambda c, row: (xp.tanh(c + row), c.sum()), w, m)[1]
""".strip().splitlines()

SHAPES = {"m": (5, 4), "n": (5, 4), "v": (5,), "w": (4,), "t": (2, 5, 4)}


def random_mapping(rng, mesh, ndim):
    mapping = [*range(mesh.ndim), *[-1] * max(ndim - mesh.ndim, 0)]
    return rng.sample(mapping, ndim)


# Both engines run one and the same local program, and each rank's takes a compile of its own.
CASES = [(x, "interpreter") for x in EXPRESSIONS] + [(x, "native") for x in EXPRESSIONS[2::5]]


# One expression is a comparison and nothing else.
@pytest.mark.filterwarnings(r"ignore:.*at m.sum\(0\) / 0.0 > 0:pir.DerivativeWarning")
@pytest.mark.parametrize(("expression", "engine"), CASES)
@pytest.mark.sampled(2)
def test_values_and_gradients(expression, engine):
    code = compile(expression, expression, "eval")

    def loss(floats, i):
        y = eval(code, {"xp": xp, "pir": pir, "i": i, **floats})
        return xp.sum(xp.sin(y * 1.0)), y

    arrays = np.random.default_rng(0)
    floats = {k: arrays.normal(size=shape) for k, shape in SHAPES.items() if k in code.co_names}
    function = pir.grad(loss, has_aux=True)
    gradients, value = pir.jit(function, engine="interpreter")(floats, IDS)
    rng, sharded = random.Random(expression), pir.jit(function, engine=engine)
    meshes = [Mesh(3)] if engine == "native" else [Mesh((3, 2)), Mesh(6)]
    for mesh in meshes:
        given = {
            k: pir.shard(x, mesh, random_mapping(rng, mesh, x.ndim)) for k, x in floats.items()
        }
        found, y = sharded(given, pir.shard(IDS, mesh, random_mapping(rng, mesh, 2)))
        for a, b in [(y, value), *((found[k], gradients[k]) for k in floats)]:
            np.testing.assert_allclose(a.numpy(), b, 1e-9, 1e-11, err_msg=str(given), strict=True)
            assert a.replicas_agree()


def test_every_slice_of_a_cut_dim():
    whole = np.arange(7.0)
    bounds = itertools.product([None, 2, -1], [None, 1, 6], [1, -1, 3, -2])
    keys = [slice(*parts) for parts in bounds]
    taken = pir.jit(lambda x: [x[key] for key in keys], engine="interpreter")
    for key, y in zip(keys, taken(pir.shard(whole, Mesh(3), [0])), strict=True):
        np.testing.assert_array_equal(y.numpy(), whole[key])


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (lambda x: xp.roll(x, 1, 0), 4),
        (lambda x: xp.roll(x, -2, 0), 8),
        (lambda x: x.at[1:].set(x[:-1]), 3),
        (lambda x: x[2:] - x[:-2], 6),
        (lambda x: xp.concat([x[1:], x[-1:]]), 5),
    ],
)
def test_a_shift_along_a_cut_sends_only_edges(function, rows, engine):
    whole = np.arange(120.0).reshape(40, 3)
    x = pir.shard(whole, Mesh(4), [0, -1])
    with distributed.traffic() as sent:
        y = pir.jit(function, engine=engine)(x)
    assert sent.bytes.total() == rows * 24
    moves = distributed.plan(function, x).moves
    assert {move.name for move in moves} == {"edge exchange"}
    assert sum(move.bytes for move in moves).tolist() == [sent.bytes[rank] for rank in range(4)]
    np.testing.assert_array_equal(y.numpy(), pir.jit(function, engine=engine)(whole))


@pytest.mark.parametrize("index", [5, -6])
def test_a_bad_index_into_a_cut_dim_is_the_usual_error(index, engine):
    x = pir.shard(np.ones((2, 5)), Mesh(3), [-1, 0])
    for function in lambda x, i: x[:, i], lambda x, i: x.at[:, i].set(0.0):
        with pytest.raises(IndexError, match=rf"test_ops.py:\d+.*{index} .*axis 1 with size 5"):
            pir.jit(function, engine=engine)(x, index)
