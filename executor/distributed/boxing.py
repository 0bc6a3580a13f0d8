"""Boxing: one rank's part in changing a layout, as `pir.sharding.routes` and `halos` plan it.

The routines are written to the array API standard. On a device other than a CPU or a CUDA GPU,
they run on copies in the host's memory.
"""

import logging
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from executor.distributed.transport import Collective, Packet, Rank, size_of
from pir.devices import HOST, Device
from pir.dialects.dist.layouts import Dims, Layout, group, span
from pir.ir.dtypes import DType
from pir.ir.types import Shape
from pir.sharding import halos, routes
from pir.sharding.routes import AllReduce, Overlap, Step, Transfer, children, parent
from pir.sharding.shards import identity
from pir.tracing.arrays import type_of

_FOLDS = {"sum": "add", "avg": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_BOOLEAN = {"sum": "logical_or", "max": "logical_or", "prod": "logical_and", "min": "logical_and"}

_group = lru_cache(maxsize=4096)(group)
_LOG = logging.getLogger("pir.distributed")

Boxing: TypeAlias = Callable[..., Any]
"""Takes a rank, a device, that rank's shards and further arguments. Returns a shard or None."""


def _boxes_in_place(device: Device) -> bool:
    place = str(device.place).lower()
    return "cpu" in place or "cuda" in place


def _copy(rank: Rank, x: Any, source: Device, target: Device) -> Any:
    _LOG.info("rank %d: copying %d bytes from %s to %s", rank.number, size_of(x), source, target)
    on_host = x if source is HOST else source.get(x)
    return on_host if target is HOST else target.put(on_host)


def _with_host_staging(routine: Boxing) -> Boxing:
    """Wrap a routine so that it takes shards on any device, and puts its result on `target`."""

    def boxing(
        rank: Rank, device: Device, shards: Sequence[Any], *args: Any, target: Device | None = None
    ) -> Any:
        site, target = device if _boxes_in_place(device) else HOST, target or device
        if site != device:
            shards = [_copy(rank, x, device, site) for x in shards]
        result = routine(rank, site, shards, *args)
        return result if result is None or site == target else _copy(rank, result, site, target)

    return boxing


def _new(device: Device, shape: Shape, dtype: DType, fill: Any = None) -> Any:
    given = {"dtype": device.dtype(dtype), "device": device.place}
    if fill is None:
        return device.xp.empty(shape, **given)
    return device.xp.full(shape, fill.item(), **given)


def _room_for(peers: Sequence[int], device: Device, shape: Shape, dtype: DType) -> list[Packet]:
    """An array to fill from each peer, all in one piece of memory."""
    room = _new(device, (len(peers), *shape), dtype)
    return [(peer, room[i, ...]) for i, peer in enumerate(peers)]


def _fold(device: Device, reduction: str, terms: Sequence[Any], out: Any) -> None:
    """Reduce terms in the order given, not of arrival, so that timing cannot change a result."""
    fold = getattr(device.xp, (_BOOLEAN if type_of(out).dtype.kind == "b" else _FOLDS)[reduction])
    total, *rest = terms
    with np.errstate(all="ignore"):
        for term in rest:
            total = fold(total, term, out=out) if device is HOST else fold(total, term)
    if total is not out:
        out[...] = total


def _rescale(x: Any, layout: Layout, dims: Dims, exponent: int) -> None:
    """Scale by the number of parts, since a partial average holds each term times that number."""
    if layout.reduction == "avg" and dims:
        parts = math.prod(layout.mesh.shape[m] for m in dims)
        x[...] = x * parts if exponent > 0 else x / parts


@lru_cache(maxsize=4096)
def _schedule(step: Transfer, rank: int) -> tuple[list[Overlap], list[Overlap], Shape | None]:
    shape = step.target.local_shape(step.shape, rank) if rank in step.target.mesh else None
    return step.overlaps(rank, is_sender=True), step.overlaps(rank, is_sender=False), shape


@lru_cache(maxsize=4096)
def _collective(step: Transfer, rank: int, itemsize: int) -> Collective | None:
    if step.name not in ("all-gather", "all-to-all", "reduce-scatter"):
        return None
    mesh = step.source.mesh
    members = _group(mesh, rank, step.travelled_dims)
    # The first rank's shards are the largest.
    held, wanted = (
        math.prod(x.local_shape(step.shape, mesh.ranks[0])) for x in (step.source, step.target)
    )
    size = max(held, wanted * (len(members) if step.reduced else 1)) * itemsize
    return Collective(members, size, is_gather=step.name == "all-gather")


def _transfer(rank: Rank, device: Device, x: Any, dtype: DType, step: Transfer) -> Any:
    outgoing, incoming, shape = _schedule(step, rank.number)
    sends = {peer: x[(*box, ...)] for peer, box in outgoing}
    own = sends.pop(rank.number, None)
    if shape is None:
        return rank.exchange(device, [*sends.items()])
    fill = identity(step.target.reduction, dtype) if step.padded else None
    result = _new(device, shape, dtype, fill)
    collective = _collective(step, rank.number, dtype.itemsize)
    if step.reduced:  # then each term covers the whole of the new shard
        arriving = _room_for([p for p, _ in incoming if p != rank.number], device, shape, dtype)
        terms = dict(incoming) | dict(arriving) | ({} if own is None else {rank.number: own})
        rank.exchange(device, [*sends.items()], arriving, collective)
        if terms:
            _fold(device, step.source.reduction, [*terms.values()], result)
        _rescale(result, step.source, step.reduced, -1)
        return result
    places = {peer: result[(*box, ...)] for peer, box in incoming}
    if own is not None:
        (place := places.pop(rank.number))[...] = own
        if collective and collective.is_gather:  # which can then work within the result
            sends = dict.fromkeys(sends, place)
    rank.exchange(device, [*sends.items()], [*places.items()], collective)
    _rescale(result, step.target, step.padded, 1)
    return result


def _tree_broadcast(rank: Rank, device: Device, x: Any, members: Dims) -> None:
    """Broadcast the first member's `x` into every other member's, along a tree."""
    position = members.index(rank.number)
    if position:
        rank.exchange(device, receives=[(members[parent(position)], x)])
    rank.exchange(device, [(members[child], x) for child in children(position, len(members))])


def _all_reduce(rank: Rank, device: Device, x: Any, dtype: DType, step: AllReduce) -> Any:
    members, reduction = _group(step.source.mesh, rank.number, step.reduced), step.source.reduction
    position, parts = members.index(rank.number), len(members)
    flat = device.xp.reshape(x, (math.prod(x.shape),))
    result = _new(device, flat.shape, dtype)
    if routes.is_for_tree(flat.shape[0], parts):
        below = [(members[c], _new(device, flat.shape, dtype)) for c in children(position, parts)]
        rank.exchange(device, receives=below)
        _fold(device, reduction, [flat, *(term for _, term in below)], result)
        if position:
            rank.exchange(device, [(members[parent(position)], result)])
        _tree_broadcast(rank, device, result, members)
    else:  # a reduce-scatter, and then an all-gather
        spans = (span(flat.shape[0], parts, part) for part in range(parts))
        cuts = {peer: slice(s.start, s.stop) for peer, s in zip(members, spans, strict=True)}
        mine = cuts.pop(rank.number)
        terms = _room_for(list(cuts), device, result[mine].shape, dtype)
        size = (flat.shape[0] + parts) * dtype.itemsize
        scatter, gather = (Collective(members, size, is_gather) for is_gather in (False, True))
        rank.exchange(device, [(peer, flat[cut]) for peer, cut in cuts.items()], terms, scatter)
        _fold(device, reduction, [flat[mine], *(term for _, term in terms)], result[mine])
        others = [(peer, result[cut]) for peer, cut in cuts.items()]
        rank.exchange(device, [(peer, result[mine]) for peer in cuts], others, gather)
    _rescale(result, step.source, step.reduced, -1)
    return device.xp.reshape(result, x.shape)


@_with_host_staging
def reshard(
    rank: Rank, device: Device, shards: Sequence[Any], dtype: DType, steps: Sequence[Step]
) -> Any:
    """A rank outside the source mesh gives no shard, and one outside the target mesh gets None."""
    x = shards[0] if shards else None
    for step in steps:
        if isinstance(step, Transfer):
            x = _transfer(rank, device, x, dtype, step)
        else:
            x = _all_reduce(rank, device, x, dtype, step)
    return x


@_with_host_staging
def broadcast(rank: Rank, device: Device, shards: Sequence[Any], members: Dims) -> Any:
    result = device.copy(shards[0])
    _tree_broadcast(rank, device, result, members)
    return result


def _ascending(x: Any, axis: int, run: range) -> Any:
    """A view of a range of indices in ascending order, which every library supports."""
    run = run if run.step > 0 else run[::-1]
    return x[(*[slice(None)] * axis, slice(run[0], run[-1] + 1, run.step), ...)]


@_with_host_staging
def splice(
    rank: Rank,
    device: Device,
    shards: Sequence[Any],
    layout: Layout,
    axis: int,
    length: int,
    pieces: Sequence[halos.Piece],
) -> Any:
    """Assemble a shard. Later pieces overwrite earlier ones, so remote pieces are buffered."""
    members = _group(layout.mesh, rank.number, (layout.dims_mapping[axis],))
    position, type = members.index(rank.number), type_of(shards[0])
    shape = [*type.shape]
    shape[axis] = len(span(length, len(members), position))
    arriving = [piece for piece in pieces if piece.receiver == position]
    result = _new(device, tuple(shape), type.dtype, identity("sum", type.dtype))
    sends = [
        (members[piece.receiver], _ascending(shards[piece.run], axis, piece.reads))
        for piece in pieces
        if piece.sender == position != piece.receiver
    ]
    receives, copies = [], []
    for piece in arriving:
        place = _ascending(result, axis, piece.writes)
        if piece.sender == position:
            source = _ascending(shards[piece.run], axis, piece.reads)
        else:
            source = _new(device, place.shape, type.dtype)
            receives.append((members[piece.sender], source))
        copies.append((place, source, (piece.reads.step > 0) != (piece.writes.step > 0)))
    rank.exchange(device, sends, receives)
    for place, source, is_reversed in copies:
        place[...] = device.xp.flip(source, axis=axis) if is_reversed else source
    return result
