"""The kernels of the `dist` ops. Either engine calls them on the thread of a rank."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from executor.distributed import boxing
from executor.distributed.transport import Rank
from executor.kernels.collectives import COMMUNICATOR
from pir.devices import HOST, Device
from pir.dialects.dist.layouts import Layout, Mesh
from pir.dialects.dist.ops import AGREE, COORDINATE, RESHARD, ROLL, SPLICE, layout_of, runs_of
from pir.ir import Operation
from pir.ir.types import DYNAMIC, Shape
from pir.scopes import setting
from pir.sharding import halos, routes


class _Communicator(NamedTuple):
    """Implements `executor.kernels.collectives.Communicator`."""

    rank: Rank
    mesh: Mesh
    device: Device

    def bind(self, op: Operation) -> Callable[..., Any]:
        collective = _COLLECTIVES[op.definition](op, self.mesh)
        activity, key = f"the {op.name} of {op.location}", f"{op.name} {op.attributes}"

        def run(own: _Communicator, *operands: Any) -> Any:
            own.rank.begin(activity, key)
            arrays = map(np.asarray, operands) if own.device is HOST else operands
            return collective(own.rank, own.device, *arrays)

        return run


def running_as(rank: Rank, mesh: Mesh, device: Device) -> AbstractContextManager[None]:
    """Let a local program run on this thread, as one rank of a mesh."""
    return setting(COMMUNICATOR, _Communicator(rank, mesh, device))


def _layout(op: Operation, mesh: Mesh, role: str = "dims_mapping") -> Layout:
    return evolve(layout_of(op, role), mesh=mesh)


def _coordinate(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    m = op.attributes["mesh_dim"]
    return lambda rank, device: device.put(np.int64(mesh.coordinates(rank.number)[m]))


def _resharding(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    source, target = _layout(op, mesh, "source"), _layout(op, mesh, "target")
    declared: Shape = op.attributes["shape"]

    def run(rank: Rank, device: Device, x: Any) -> Any:
        shape = tuple(own if n == DYNAMIC else n for n, own in zip(declared, x.shape, strict=True))
        return boxing.reshard(
            rank, device, [x], op.result.dtype, routes.route(shape, source, target)
        )

    return run


def _rolling(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    layout, axis = _layout(op, mesh), op.attributes["axis"]
    size, parts = op.attributes["shape"][axis], mesh.shape[layout.dims_mapping[axis]]

    def run(rank: Rank, device: Device, x: Any, shift: Any) -> Any:
        pieces = halos.pieces(halos.roll_runs(size, int(shift)), (size, size), size, parts)
        pieces = [piece._replace(run=0) for piece in pieces]
        return boxing.splice(rank, device, [x], layout, axis, size, pieces)

    return run


def _splicing(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    layout, axis = _layout(op, mesh), op.attributes["axis"]
    length, parts = op.attributes["shape"][axis], mesh.shape[layout.dims_mapping[axis]]
    pieces = halos.pieces(runs_of(op), op.attributes["sizes"], length, parts)
    return lambda rank, device, *xs: boxing.splice(rank, device, xs, layout, axis, length, pieces)


def _agreeing(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    return lambda rank, device, x: boxing.broadcast(rank, device, [x], mesh.ranks)


_COLLECTIVES = {
    COORDINATE: _coordinate, RESHARD: _resharding, ROLL: _rolling,
    SPLICE: _splicing, AGREE: _agreeing,
}  # fmt: skip
"""For an op and a mesh, each makes a function of the rank, the device and the operands."""
