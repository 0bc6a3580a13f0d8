"""The scripts that test_mpi.py starts under mpiexec: `python ranks.py NAME`."""

import os
import pickle
import signal
import sys
from contextlib import suppress
from itertools import product

import array_api_strict as strict
import numpy as np
import pytest

import pir
import pir.numpy as xp
from executor.distributed.worlds import world
from pir import Mesh, distributed

LAUNCHER = "PMI" if "PMI_RANK" in os.environ else "OMPI_COMM_WORLD"
RANK, COUNT = int(os.environ[f"{LAUNCHER}_RANK"]), int(os.environ[f"{LAUNCHER}_SIZE"])
WHOLE = np.random.default_rng(0).normal(size=(11, 6))


def relax(w, x, limit):
    step = lambda y: y + xp.tanh(y @ w) ** 2 + 0.1 * xp.roll(y, 1, 0)  # noqa: E731
    y = pir.while_loop(lambda y: xp.sum(y * y) < limit, step, x)
    return xp.mean(y[1:] * y[:-1])


def works():
    assert (distributed.process_index(), distributed.process_count()) == (RANK, COUNT)
    line, w = Mesh(COUNT), WHOLE[:6] * 0.3
    gradient = pir.jit(pir.value_and_grad(relax, (0, 1)))
    layouts = [(line, [0, -1])] + [(Mesh((2, 2)), [1, 0])] * (COUNT == 4)
    for mesh, mapping in layouts:
        x = distributed.from_shards(lambda rank, index: WHOLE[index], WHOLE.shape, mesh, mapping)
        assert x.local_ranks == (RANK,)
        for limit in 1.0, 2000.0:
            (value, grads), (wanted, references) = (gradient(w, y, limit) for y in (x, WHOLE))
            np.testing.assert_allclose(float(value), wanted, 1e-12)
            for found, reference in zip(grads, references, strict=True):
                np.testing.assert_allclose(found.numpy(), reference, 1e-10, 1e-13)
    boxes(line)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)).numpy(), WHOLE)
    with pytest.raises(IndexError):  # on every rank, so all can go on
        x[11]
    with pytest.raises(pir.Error, match="is not in process"):
        x.local((RANK + 1) % COUNT)
    copies = pir.shard(WHOLE, line, [-1, -1])
    assert copies.replicas_agree()
    if RANK == 1:
        copies.unsafe_mutable_local(1)[0, 0] += 1
    assert not copies.replicas_agree()
    print("passed")


def boxes(line):
    big = np.arange(120.0 * 120).reshape(120, 120)
    terms = distributed.from_shards(lambda rank, _: big, big.shape, line, [-1, -1], partial=[0])
    with distributed.traffic() as sent:
        total = terms.reshard([-1, -1])
    assert sent.bytes[RANK] == 2 * (COUNT - 1) * big.nbytes // COUNT
    np.testing.assert_array_equal(total.local(RANK), big * COUNT)
    last = Mesh(1, ranks=[COUNT - 1])
    moved = terms.reshard([-1, 0]).reshard([0, -1]).reshard([0, -1], last)
    assert moved.local_ranks == last.ranks * (RANK in last)
    np.testing.assert_array_equal(moved[moved > 9].numpy(), (big * COUNT)[big * COUNT > 9])
    for name in "device1", "CPU_DEVICE":
        x = pir.shard(strict.asarray(WHOLE, device=strict.Device(name)), line, [0, -1])
        np.testing.assert_array_equal(x.reshard([-1, 0]).numpy(), WHOLE)


def _use_collectives_at_any_size():
    from executor.distributed import mpi

    mpi._COLLECTIVE_BYTES = range(1 << 31)


def collectives():
    """Between all layouts, with uneven or empty shards."""
    _use_collectives_at_any_size()
    mesh = Mesh((2, 2)) if COUNT == 4 else Mesh(COUNT)
    dims = range(-1, mesh.ndim)
    mappings = [(a, b) for a, b in product(dims, dims) if a != b or a == -1]
    for shape in (203, 181), (2, 5):
        whole = np.arange(float(np.prod(shape))).reshape(shape)
        for source in mappings:
            free = [m for m in range(mesh.ndim) if m not in source]
            for partial in dict.fromkeys([(), tuple(free)]):
                x = distributed.from_shards(
                    lambda _, box, whole=whole: whole[box], shape, mesh, source, partial=partial
                )
                wanted = whole * np.prod([mesh.shape[m] for m in partial])
                for y in map(x.reshard, mappings):
                    np.testing.assert_array_equal(y.local(RANK), wanted[y.index(RANK)])
    terms = np.random.default_rng(1).normal(size=(COUNT, 30_000))
    total = distributed.from_shards(list(terms), [30_000], Mesh(COUNT), [-1], partial=[0])
    total = total.reshard([-1])
    assert total.replicas_agree()
    np.testing.assert_allclose(total.numpy(), terms.sum(0), 0, 1e-14)
    assert world()._groups
    print("passed")


def _sharded():
    x = pir.shard(WHOLE, Mesh(COUNT), [0, -1])
    float(x.sum())
    return x


def _fail(how):
    x = _sharded()
    if RANK == 1:
        how()
    float(x.max())


def raises():
    _fail(lambda: int("the first cause"))


def raises_before_sharding():
    if RANK == 1:
        int("the first cause")
    _sharded()


def exits_before_sharding():
    if RANK == 0:
        _sharded()


def is_killed():
    _fail(lambda: os.kill(os.getpid(), signal.SIGKILL))


def is_killed_in_a_collective():
    x = pir.shard(np.ones((400, 400)), Mesh(COUNT), [0, -1])
    x.reshard([-1, -1])
    if RANK == 1:
        signal.setitimer(signal.ITIMER_REAL, 0.05)  # whose signal kills it without a word
    for _ in range(100_000):
        x.reshard([-1, -1])


def enters_another_collective():
    pir.shard(np.ones((400, 400)), Mesh(COUNT), [0, -1]).reshard([-1, 0 if RANK else -1])


def exits():
    _fail(lambda: sys.exit(3))


def hides_a_fault():
    ids = pir.shard(np.array([0, 99]), Mesh(COUNT), [0])
    with suppress(IndexError):
        float(xp.take(np.ones(3), ids).sum())


def sends_more_than_2_gib():
    """Too large for the tests; `make long` runs it."""
    size, there = (1 << 31) + 9, Mesh(1, [1])

    def marked(rank, box):
        x = np.zeros(size, np.uint8)
        x[[0, 1 << 30, -1]] = 1, 2, 3
        return x

    moved = distributed.from_shards(marked, [size], Mesh(1, [0]), [-1]).reshard([-1], there)
    if RANK == 1:
        assert moved.local(1)[[0, 1 << 30, -1]].tolist() == [1, 2, 3]
        print("passed")


def has_the_wrong_mesh():
    pir.shard(WHOLE, Mesh(COUNT - 1), [0, -1])


def runs_other_programs():
    (xp.sin if RANK else xp.cos)(_sharded())


def takes_other_trips():
    x = _sharded()
    limit = distributed.from_shards(lambda rank, _: 1e3 ** (rank + 1), (), x.mesh, [])
    pir.jit(relax, engine="interpreter")(WHOLE[:6], x, limit)


globals()[sys.argv[1]]()
