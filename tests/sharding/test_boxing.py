"""Every change of layout keeps the tensor, and sends no more than it must."""

import itertools
import logging
from functools import reduce

import array_api_strict as strict
import numpy as np
import pytest

import pir
from executor.distributed import boxing
from pir import Mesh, distributed
from pir.devices import Device
from pir.sharding.routes import route

FOLDS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum, "avg": np.add}


def layouts(mesh, ndim):
    """Each mesh dim is replicated, partial, or cuts one of the dims."""
    for roles in itertools.product(["R", "P", *range(ndim)], repeat=mesh.ndim):
        if all(roles.count(axis) <= 1 for axis in range(ndim)):
            mapping = [roles.index(axis) if axis in roles else -1 for axis in range(ndim)]
            yield mapping, [m for m, role in enumerate(roles) if role == "P"]


def place(mesh, rank):
    return np.unravel_index(mesh.ranks.index(rank), mesh.shape)


def part(array, mesh, mapping, rank):
    for axis, m in enumerate(mapping):
        if m >= 0:
            array = np.array_split(array, mesh.shape[m], axis)[place(mesh, rank)[m]]
    return array


def make(shape, mesh, mapping, partial=(), reduction="sum"):
    """A tensor of random terms, and what it adds up to."""
    terms = np.random.default_rng(0).integers(1, 4, [*(mesh.shape[m] for m in partial), *shape])
    terms = terms * 12.0
    shards = [
        part(terms[tuple(place(mesh, rank)[m] for m in partial)], mesh, mapping, rank)
        for rank in mesh.ranks
    ]
    each = terms.reshape(int(np.prod(terms.shape[: len(partial)])), *shape)
    whole = FOLDS[reduction].reduce(each) / (len(each) if reduction == "avg" else 1)
    given = {"partial": partial, "reduction": reduction}
    return distributed.from_shards(shards, shape, mesh, mapping, **given), whole


def assert_holds(x, whole):
    for rank in x.mesh.ranks:
        mine = place(x.mesh, rank)
        others = [m for m in range(x.mesh.ndim) if m not in x.partial]
        terms = [
            x.local(r) for r in x.mesh.ranks if all(place(x.mesh, r)[m] == mine[m] for m in others)
        ]
        total = reduce(FOLDS[x.reduction], terms) / (len(terms) if x.reduction == "avg" else 1)
        np.testing.assert_allclose(total, part(whole, x.mesh, x.dims_mapping, rank), 1e-14)
        assert total.shape == part(whole, x.mesh, x.dims_mapping, rank).shape


def counted(x, *args, **kwargs):
    """The resharded tensor and the bytes that it took, which must be those that were planned."""
    with distributed.traffic() as sent:
        y = x.reshard(*args, **kwargs)
    if x.mesh == y.mesh:
        planned = np.zeros((2, x.mesh.size), int)
        for step in route(x.shape, x._layout, y._layout):
            planned += np.array(step.sent) * [[x.dtype.itemsize], [1]]
        assert planned.tolist() == [
            [c[r] for r in x.mesh.ranks] for c in (sent.bytes, sent.messages)
        ]
    return y, sent.bytes.total()


def lacking(x, y):
    """The bytes of the target boxes that their ranks do not have."""
    numbers = np.arange(x.size).reshape(x.shape)
    held = {rank: part(numbers, x.mesh, x.dims_mapping, rank) for rank in x.mesh.ranks}
    wanted = {rank: part(numbers, y.mesh, y.dims_mapping, rank) for rank in y.mesh.ranks}
    return 8 * sum(len(np.setdiff1d(box, held.get(rank, []))) for rank, box in wanted.items())


@pytest.mark.parametrize(
    ("shape", "source", "target"),
    [
        ((5, 2), Mesh(3), Mesh(3)),
        ((5, 2), Mesh((2, 3)), Mesh((2, 3))),
        ((3,), Mesh((2, 1, 2)), Mesh((2, 1, 2))),
        ((0, 3), Mesh(2), Mesh(2)),
        ((), Mesh((2, 3)), Mesh((2, 3))),
        ((5, 2), Mesh((2, 2)), Mesh(3, ranks=[5, 1, 4])),
        ((3,), Mesh(2, ranks=[3, 0]), Mesh((2, 2))),
        ((), Mesh((2, 2)), Mesh(4)),
    ],
    ids=str,
)
def test_every_pair_of_layouts(shape, source, target):
    for before in layouts(source, len(shape)):
        x, whole = make(shape, source, *before)
        np.testing.assert_array_equal(x.numpy(), whole, strict=True)
        for mapping, partial in layouts(target, len(shape)):
            y, size = counted(x, mapping, target, partial=partial)
            assert_holds(y, whole)
            if not x.partial and not partial:
                assert size == lacking(x, y)


@pytest.mark.parametrize("after", FOLDS)
@pytest.mark.parametrize("before", FOLDS)
def test_every_pair_of_reductions(before, after):
    mesh = Mesh((2, 2))
    for source in ([0], [1]), ([-1], [0, 1]), ([-1], [0]):
        x, whole = make((3,), mesh, *source, before)
        for mapping, partial, target in ([1], [], mesh), ([-1], [0, 1], mesh), ([-1], [0], Mesh(3)):
            assert_holds(counted(x, mapping, target, partial=partial, reduction=after)[0], whole)


@pytest.mark.parametrize("shape", [(12, 12), (120, 120)])
@pytest.mark.parametrize("p", [2, 3, 4])
def test_bytes_are_the_floors(p, shape):
    mesh, other, n = Mesh(p), Mesh(2, ranks=[p, p + 1]), 8 * shape[0] * shape[1]
    named = {"R": ([-1, -1], []), "S0": ([0, -1], []), "S1": ([-1, 0], []), "P": ([-1, -1], [0])}
    floors = {
        "R": {"R": 0, "S0": 0, "S1": 0, "P": 0},
        "S0": {"R": (p - 1) * n, "S0": 0, "S1": (p - 1) * n // p, "P": 0},
        "P": {"R": 2 * (p - 1) * n, "S0": (p - 1) * n, "S1": (p - 1) * n, "P": 0},
    }
    for before, row in floors.items():
        x, whole = make(shape, mesh, *named[before])
        for after, floor in row.items():
            y, size = counted(x, named[after][0], partial=named[after][1])
            assert_holds(y, whole)
            assert size == floor, (before, after)
        for after, floor in ("S1", n), ("R", 2 * n):
            assert counted(x, named[after][0], other)[1] == floor + (p - 1) * n * (before == "P")


def test_a_sum_has_the_same_bits_on_every_rank():
    for size in 5, 20001:
        terms = np.random.default_rng(0).normal(size=(7, size))
        x = distributed.from_shards(terms, [size], Mesh(7), [-1], partial=[0]).reshard([-1])
        assert x.replicas_agree()
        np.testing.assert_allclose(x.local(3), terms.sum(0), atol=1e-14)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16"])
@pytest.mark.parametrize("reduction", ["sum", "prod", "max", "min"])
def test_padding_is_the_identity_in_every_dtype(dtype, reduction):
    whole = (
        np.array([0, 1, -3, -0.0, 1]).astype("int8" if dtype != "float16" else dtype).astype(dtype)
    )
    x = pir.shard(whole, Mesh(3), [0]).reshard([-1], partial=[0], reduction=reduction)
    assert x.numpy().tobytes() == whole.tobytes()


@pytest.fixture
def copies(monkeypatch):
    """Counts the copies to the host and from it, and lets only NumPy's arrays be boxed."""
    counts = {"get": 0, "put": 0}

    def counting(name, method):
        def run(device, x):
            counts[name] += "device1" in str(device)
            return method(device, x)

        return run

    for name in counts:
        monkeypatch.setattr(Device, name, counting(name, getattr(Device, name)))
    blank = boxing._new

    def guarded(device, *args):
        assert "device1" not in str(device)
        return blank(device, *args)

    monkeypatch.setattr(boxing, "_new", guarded)
    return counts


def on(name, array):
    return strict.asarray(array, device=strict.Device(name))


def test_another_device_boxes_on_the_cpu(copies, caplog):
    whole = np.arange(15.0).reshape(5, 3)
    x = pir.shard(on("device1", whole), Mesh(3), [0, -1])
    with caplog.at_level(logging.INFO, "pir.distributed"):
        y = x.reshard([-1, 0], Mesh(2, ranks=[2, 3]))
    assert copies == {"get": 3, "put": 2}
    assert sum("device1') to numpy" in line for line in caplog.messages) == 3
    assert sum("from numpy on cpu to" in line for line in caplog.messages) == 2
    assert y.device == y.local(3).device == strict.Device("device1")
    np.testing.assert_array_equal(y.numpy(), whole)
    z = x.reshard([-1, -1], device=strict.Device("CPU_DEVICE"))
    np.testing.assert_array_equal(np.asarray(z.local(1)), whole)


def test_the_cpu_of_another_library_takes_no_detour(caplog):
    whole = np.arange(15.0).reshape(5, 3)
    x = pir.shard(on("CPU_DEVICE", whole), Mesh(4), [0, -1])
    with caplog.at_level(logging.INFO, "pir.distributed"):
        y = x.reshard([-1, 0]).reshard([-1, -1], partial=[0]).reshard([0, -1])
        z = y.reshard([-1, -1], partial=[0], reduction="avg").reshard([-1, -1])[::-2]
        w = y[::-2].reshard([-1, -1])
    assert not caplog.messages
    for found in z, w:
        np.testing.assert_array_equal(np.asarray(found.local(2)), whole[::-2])


def test_a_program_on_another_device_takes_the_detour_too(copies):
    def f(x):
        step = lambda y: y + pir.numpy.roll(y, 1) * 0.5  # noqa: E731
        return pir.numpy.sum(pir.while_loop(lambda y: pir.numpy.sum(y) < 100, step, x) ** 2)

    whole = np.arange(7.0)
    gradient = pir.jit(pir.grad(f))(pir.shard(on("device1", whole), Mesh(3), [0]))
    assert gradient.local(0).device == strict.Device("device1")
    np.testing.assert_allclose(gradient.numpy(), pir.grad(f)(whole))
