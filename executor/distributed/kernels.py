"""The kernels of the `dist` ops. Either engine calls them on the thread of a rank."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve

from executor.distributed import boxing
from executor.distributed.detour import with_detour
from executor.distributed.transport import Rank
from executor.kernels.registry import Kernel, binder
from pir.devices import HOST, PORTABLE, Device
from pir.dialects.dist.layouts import Layout, Mesh
from pir.dialects.dist.ops import layout_of, runs_of
from pir.errors import RankError
from pir.ir import Operation
from pir.ir.types import DYNAMIC, Shape
from pir.scopes import setting
from pir.sharding import halos, routes

_reshard = with_detour(boxing.reshard)
_splice = with_detour(boxing.splice)
_broadcast = with_detour(boxing.broadcast)


class _Seat(NamedTuple):
    rank: Rank
    mesh: Mesh
    device: Device


_SEAT: ContextVar[_Seat | None] = ContextVar("seat", default=None)

_Collective: TypeAlias = Callable[[Operation, Mesh], Callable[..., Any]]
"""Makes a function of the rank, the device and the operands."""


def seated(rank: Rank, mesh: Mesh, device: Device) -> AbstractContextManager[None]:
    """Let a local program run on this thread, as one rank of a mesh."""
    return setting(_SEAT, _Seat(rank, mesh, device))


def _kernel(name: str) -> Callable[[_Collective], _Collective]:
    def register(make: _Collective) -> _Collective:
        def bind(op: Operation) -> Kernel:
            doing, key = f"the {op.name} of {op.location}", f"{op.name} {op.attributes}"
            for_mesh = cache(lambda mesh: make(op, mesh))

            def run(*operands: Any) -> Any:
                seat = _SEAT.get()
                if seat is None:
                    raise RankError("a local program needs ranks; run its function on DistTensors")
                rank, mesh, device = seat
                rank.begin(doing, key)
                arrays = map(np.asarray, operands) if device is HOST else operands
                return for_mesh(mesh)(rank, device, *arrays)

            return run

        for backend in (HOST.library, PORTABLE):
            binder(name, backend)(bind)
        return make

    return register


def _layout(op: Operation, mesh: Mesh, role: str = "dims_mapping") -> Layout:
    return evolve(layout_of(op, role), mesh=mesh)


@_kernel("dist.coordinate")
def _coordinate(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    m = op.attributes["mesh_dim"]
    return lambda rank, device: device.put(np.int64(mesh.coordinates(rank.number)[m]))


@_kernel("dist.reshard")
def _resharding(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    source, target = _layout(op, mesh, "source"), _layout(op, mesh, "target")
    declared: Shape = op.attributes["shape"]

    def run(rank: Rank, device: Device, x: Any) -> Any:
        shape = tuple(own if n == DYNAMIC else n for n, own in zip(declared, x.shape, strict=True))
        return _reshard(rank, device, [x], op.result.dtype, routes.route(shape, source, target))

    return run


@_kernel("dist.roll")
def _rolling(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    layout, axis = _layout(op, mesh), op.attributes["axis"]
    size, parts = op.attributes["shape"][axis], mesh.shape[layout.dims_mapping[axis]]

    def run(rank: Rank, device: Device, x: Any, shift: Any) -> Any:
        pieces = halos.pieces(halos.roll_runs(size, int(shift)), (size, size), size, parts)
        pieces = [piece._replace(run=0) for piece in pieces]
        return _splice(rank, device, [x], layout, axis, size, pieces)

    return run


@_kernel("dist.splice")
def _splicing(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    layout, axis = _layout(op, mesh), op.attributes["axis"]
    length, parts = op.attributes["shape"][axis], mesh.shape[layout.dims_mapping[axis]]
    pieces = halos.pieces(runs_of(op), op.attributes["sizes"], length, parts)
    return lambda rank, device, *xs: _splice(rank, device, xs, layout, axis, length, pieces)


@_kernel("dist.agree")
def _agreeing(op: Operation, mesh: Mesh) -> Callable[..., Any]:
    return lambda rank, device, x: _broadcast(rank, device, [x], mesh.ranks)
