"""A DistTensor as its user sees it."""

import sys

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir import Mesh, distributed

X = np.arange(35.0).reshape(7, 5)
MESH = Mesh((2, 3))


def test_it_is_used_like_the_whole_array(caplog):
    x = pir.shard(X, MESH, [1, 0])
    assert isinstance(x, distributed.DistTensor)
    assert (x.shape, x.dtype, x.size, x.ndim, len(x), x.nbytes) == (X.shape, X.dtype, 35, 2, 7, 280)
    for f in (
        lambda x: 2 - x * X + (x < X) ** 2,
        lambda x: X @ x.T,
        lambda x: x.copy().flatten(),
        lambda x: np.sin(x).sum(0),
        lambda x: np.concatenate([x, -x]).astype("float32"),
        lambda x: xp.asarray(x).at[1:, 2].add(1.0)[x[:, 0] > 9],
        lambda x: pir.grad(lambda z: xp.sum(z * x * z))(x),
        lambda x: pir.jit(lambda k: k * x, engine="interpreter")(2.0),
    ):
        y = f(x)
        assert isinstance(y, distributed.DistTensor)
        np.testing.assert_allclose(np.asarray(y), f(X), atol=1e-14, strict=True)
    assert (float(x.sum()), int(x.max()), bool(x.any()), f"{x.min():.1f}") == (595, 34, True, "0.0")
    assert (x.item(7), x.item(2, 1), round(x.std(), 1), range(x.argmax())) == (
        7,
        11,
        10.1,
        range(34),
    )
    assert 34 in x and 35 not in x
    assert not caplog.messages


def test_shards_are_balanced_copies_that_cannot_be_written_to():
    x = pir.shard(whole := X.copy(), MESH, [1, -1])
    whole[:] = 0
    assert [len(x.local(rank)) for rank in x.local_ranks] == [3, 2, 2] * 2
    np.testing.assert_array_equal(x.local(4), X[x.index(4)])
    for y in x, x + 1, x.sum():
        with pytest.raises(ValueError, match="read-only"):
            y.local(0)[...] = 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            y.local(0).flags.writeable = True


def test_each_write_is_logged_and_can_be_found_out(caplog):
    x = pir.shard(X, MESH, [0, -1])
    view, same = x.local(1), x.reshard([0, -1])
    for _ in range(2):
        x.unsafe_mutable_local(1)[0, 0], line = -1, sys._getframe().f_lineno
    assert [(r.pathname, r.lineno) for r in caplog.records] == [(__file__, line)] * 2
    assert all(f"test_tensors.py:{line}" in message for message in caplog.messages)
    assert view[0, 0] == -1 and not x.replicas_agree() and same.replicas_agree()
    for rank in 0, 2:
        x.unsafe_mutable_local(rank)[0, 0] = -1
    assert x.replicas_agree()


@pytest.mark.parametrize(
    "shards", [[X[:4], X[4:]], {5: X[:4], 3: X[4:]}, lambda rank, index: X[index]]
)
def test_it_can_be_built_from_shards(shards):
    x = distributed.from_shards(shards, X.shape, Mesh(2, ranks=[5, 3]), [0, -1])
    np.testing.assert_array_equal(xp.roll(x, 1, 0).numpy(), np.roll(X, 1, 0))


def _built(shards, **options):
    return distributed.from_shards(shards, [1], Mesh(2), [-1], **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda x: pir.shard(X, MESH, [0, 0]), "mesh dim 0 twice"),
        (lambda x: x.reshard([1, -1], partial=[1]), "mesh dim 1 twice"),
        (lambda x: x.reshard([2, -1]), "no mesh dim 2"),
        (lambda x: x.reshard([-2, -1]), "no mesh dim -2"),
        (lambda x: x.reshard([0]), r"an entry for each dim of shape \[7, 5\]"),
        (lambda x: x.reshard([0.0, None]), "dims_mapping as integers"),
        (lambda x: x.reshard([-1, -1], partial=[0], reduction="mean"), "found 'mean'"),
        (lambda x: x.reshard([-1, -1], device="cuda"), "expected the device 'cpu'"),
        (lambda x: pir.shard(X, (2, 3), [0, 1]), "expected a pir.Mesh"),
        (lambda x: pir.shard("x", MESH, []), "expected a number or an array"),
        (lambda x: x.local(6), r"expected a rank of Mesh\(\(2, 3\)\), found 6"),
        (lambda x: x + pir.shard(X, Mesh(6), [0, -1]), "expected one mesh"),
        (lambda x: x + X.T, "expected shapes that broadcast"),
        (lambda x: bool(x), "expected one element"),
        (lambda x: range(x.sum()), "expected one integer"),
        (lambda x: x.sort(axis=0), "cannot be written to"),
        (lambda x: x.__setitem__(0, 1), "cannot be written to"),
        (lambda x: pir.jit(lambda y: y.reshard([2, -1]))(x), "no mesh dim 2"),
        (lambda x: pir.jit(lambda y: y[y > 0].reshard([0]))(x), "cannot cut dim 0"),
        (lambda x: pir.jit(lambda y: y.reshard([0, -1]))(X), "a pin that names its mesh"),
        (lambda x: _built([[1.0]]), "expected 2 shards, found 1"),
        (lambda x: _built({0: [1.0]}), "a shard for rank 1"),
        (lambda x: _built([[1.0], [1.0, 2.0]]), r"rank 1 to have shape \[1\], found \[2\]"),
        (lambda x: _built([[1.0], [1]]), "one dtype, found float64, int64"),
        (lambda x: _built([[1], [1]], partial=[0], reduction="avg"), "floats to average"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(action, message):
    with pytest.raises(pir.Error, match=rf"test_tensors.py:\d+: .*{message}"):
        action(pir.shard(X, MESH, [0, -1]))


@pytest.mark.parametrize("given", [[()], [(2, 0)], ["2"], [2, [0, 0]], [2, [0]], [2, [-1, 0]]])
def test_a_bad_mesh_is_an_error(given):
    with pytest.raises(pir.Error, match="expected"):
        Mesh(*given)


def test_check_grads_checks_the_sharded_derivative():
    x = pir.shard(X[:3, :2], Mesh(2), [0, -1])
    with distributed.traffic() as sent:
        pir.check_grads(lambda x: xp.sin(x.T @ x / 50), [x], engine="interpreter")
    assert any(sent.messages.values())
    with pytest.raises(pir.DerivativeError, match=r"gives 0 by `x\[0, 0\]`"):
        pir.check_grads(lambda x: pir.stop_gradient(x), [x], engine="interpreter")
