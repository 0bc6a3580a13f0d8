"""The ways to make a `DistTensor`: from a whole array, from shards, or from what ranks computed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from executor.distributed.tensors import DistTensor, checked_layout, cut, share
from executor.distributed.worlds import world
from pir.devices import HOST, Device, common_device, device_of
from pir.dialects.dist.layouts import Box, Layout, Mesh
from pir.errors import InputError, ShapeError, TypeMismatchError, count
from pir.ir.dtypes import DTYPES
from pir.ir.types import DYNAMIC, TensorType, tensor_type
from pir.tracing.arrays import as_input, type_of


def from_results(
    type: TensorType, layout: Layout, shards: Mapping[int, Any], device: Device
) -> DistTensor:
    """Wrap a program's outputs. A dynamic size is read from a shard, as such a dim is never cut."""
    if not type.is_static:
        shapes = {rank: [*x.shape] for rank, x in shards.items()}
        is_known = layout.mesh.size >= world().processes
        own = [*shapes.values()] if is_known else share(layout.mesh, shapes, len(type.shape))
        sizes = (m if n == DYNAMIC else n for n, m in zip(type.shape, own[0], strict=True))
        type = TensorType(tuple(sizes), type.dtype)
    return DistTensor(type, layout, shards, device)


def shard(array: Any, mesh: Mesh, dims_mapping: Sequence[int]) -> DistTensor:
    if isinstance(array, DistTensor):
        return array.reshard(dims_mapping, mesh)
    array = as_input(array)
    return cut(array, checked_layout(type_of(array), mesh, dims_mapping))


def from_shards(
    shards: Callable[[int, Box], Any] | Mapping[int, Any] | Sequence[Any],
    shape: Sequence[int],
    *layout: Any,
) -> DistTensor:
    sizes = tensor_type(shape, float).shape
    if DYNAMIC in sizes:
        raise ShapeError(f"expected the whole tensor's sizes, found {list(sizes)}")
    placed = checked_layout(tensor_type(sizes, float), *layout)
    mesh, arrays = placed.mesh, {}
    if isinstance(shards, Sequence | np.ndarray):
        if len(shards) != mesh.size:
            raise InputError(f"expected {count(mesh.size, 'shard')}, found {len(shards)}")
        shards = dict(zip(mesh.ranks, shards, strict=True))
    for rank in world().local(mesh.ranks):
        if not callable(shards) and not (isinstance(shards, Mapping) and rank in shards):
            raise InputError(f"expected a shard for rank {rank}, found none")
        x = as_input(shards(rank, placed.box(sizes, rank)) if callable(shards) else shards[rank])
        if tuple(x.shape) != (wanted := placed.local_shape(sizes, rank)):
            raise ShapeError(
                f"expected the shard of rank {rank} to have shape {list(wanted)}, "
                f"found {list(x.shape)}"
            )
        arrays[rank] = x
    dtypes = [*DTYPES]
    codes = {rank: [dtypes.index(type_of(x).dtype)] for rank, x in arrays.items()}
    found = sorted({dtypes[code] for (code,) in share(mesh, codes, 1)}, key=str)
    if len(found) > 1:
        raise TypeMismatchError(f"expected shards of one dtype, found {', '.join(map(str, found))}")
    type = TensorType(sizes, found[0])
    device = common_device((f"shard {r}", device_of(x)) for r, x in arrays.items()) or HOST
    copies = {rank: device.copy(x) for rank, x in arrays.items()}
    return DistTensor(type, checked_layout(type, *layout), copies, device)
