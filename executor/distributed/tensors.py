"""`DistTensor`: a tensor whose shards are spread over the ranks of a mesh."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn, Self, cast

import numpy as np
from attrs import evolve

from executor.distributed import boxing
from executor.distributed.transport import Rank
from executor.distributed.worlds import world
from pir.devices import HOST, Device, Sharded, device_of
from pir.dialects.dist.layouts import Box, Dims, Layout, Mesh, group, read_layout
from pir.errors import (
    InputError,
    RankError,
    ShapeError,
    TypeMismatchError,
    UnsupportedError,
    located,
)
from pir.ir.dtypes import DType
from pir.ir.types import Array, Shape, TensorType, tensor_type
from pir.location import caller
from pir.numpy._dispatch import call_function
from pir.numpy._eager import EagerAt, traceable
from pir.numpy._methods import PROPERTIES, attribute
from pir.numpy._tracer import ArrayLike
from pir.numpy._ufuncs import call_ufunc
from pir.sharding import routes
from pir.tracing.arrays import type_of
from pir.tracing.tracer import apply, lift

_LOG = logging.getLogger("pir.distributed")

_apply = traceable(apply)
_QUERIES = (np.can_cast, np.iscomplexobj, np.ndim, np.result_type, np.shape)
"""These ask about types, and so need no program."""


def checked_layout(type: TensorType, *given: Any) -> Layout:
    layout = read_layout(type.shape, *given)
    if layout.reduction == "avg" and type.dtype.kind != "f":
        raise TypeMismatchError(f"expected floats to average, found {type.dtype}")
    world().check(layout.mesh)
    return layout


class DistTensor(Sharded, ArrayLike):
    """`shape`, `dtype` and `size` are the whole tensor's, and it is used like any other array.

    Under MPI each process holds its own rank's shard, and all must make the same calls.
    """

    __hash__ = None  # type: ignore[assignment]
    _type: TensorType
    _layout: Layout

    def __init__(
        self, type: TensorType, layout: Layout, shards: Mapping[int, Any], device: Device
    ) -> None:
        self._type, self._layout, self._shards, self._device = type, layout, shards, device

    @property
    def shape(self) -> Shape:
        return self._type.shape

    @property
    def dtype(self) -> DType:
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._type.size

    @property
    def device(self) -> Any:
        return self._device.place

    @property
    def mesh(self) -> Mesh:
        return self._layout.mesh

    @property
    def dims_mapping(self) -> Dims:
        """For each dim, the mesh dim that cuts it, or -1."""
        return self._layout.dims_mapping

    @property
    def partial(self) -> Dims:
        """The mesh dims along which the shards are still to be reduced, by `reduction`."""
        return self._layout.partial

    @property
    def reduction(self) -> str:
        return self._layout.reduction

    @property
    def local_ranks(self) -> Dims:
        """The ranks whose shards this process holds."""
        return tuple(self._shards)

    @located
    def index(self, rank: int) -> Box:
        """Where a rank's shard is in the whole tensor, as slices."""
        return self._layout.box(self.shape, rank)

    def _shard(self, rank: int) -> Any:
        self.mesh.coordinates(rank)
        if rank not in self._shards:
            raise InputError(f"the shard of rank {rank} is not in process {world().index}")
        return self._shards[rank]

    @located
    def local(self, rank: int) -> Any:
        """A read-only view of a shard. Other libraries have no such views, and give a copy."""
        if self._device is not HOST:
            return self._device.copy(self._shard(rank))
        return np.asarray(memoryview(self._shard(rank)).toreadonly())

    @located
    def unsafe_mutable_local(self, rank: int) -> Any:
        """A shard to write to. That can put it out of step with its replicas, so it is logged."""
        shard = self._shard(rank)
        _LOG.warning("%s: unsafe_mutable_local(%d) of %r", caller(), rank, self, stacklevel=3)
        return shard[...]

    @located
    def replicas_agree(self) -> bool:
        """Whether the ranks that should hold the same do, bit for bit."""
        data = {rank: self._device.get(x).tobytes() for rank, x in self._shards.items()}
        digests = {rank: [*hashlib.sha256(x).digest()] for rank, x in data.items()}
        known = dict(zip(self.mesh.ranks, share(self.mesh, digests, 32), strict=True))
        return all(known[r] == known[group(self.mesh, r, self._layout.copies)[0]] for r in known)

    @located
    def reshard(
        self,
        dims_mapping: Sequence[int],
        mesh: Mesh | None = None,
        *,
        partial: Sequence[int] = (),
        reduction: str = "sum",
        device: Any = None,
    ) -> "DistTensor":
        """The same tensor in another layout: on any mesh, and any device of its library."""
        layout = checked_layout(self._type, mesh or self.mesh, dims_mapping, partial, reduction)
        target = self._device
        if device is not None and device != target.place:
            if target is HOST:
                raise InputError(f"expected the device 'cpu' for NumPy's arrays, found {device!r}")
            target = device_of(evolve(target, place=device).put(np.False_)) or target
        return self._boxed(layout, target)

    def _spread(self, array: Any) -> "DistTensor":
        return cut(self._device.put(array), Layout(self.mesh, self.dims_mapping))

    def _boxed(self, layout: Layout, device: Device) -> "DistTensor":
        steps, source = routes.route(self.shape, self._layout, layout), self._device
        activity = f"a resharding of {self._type} from {self._layout} to {layout}"

        def task(rank: Rank) -> Any:
            shards = [self._shards[rank.number]] if rank.number in self._shards else []
            if not steps:
                shards = [source.copy(x) for x in shards]
            return boxing.reshard(rank, source, shards, self.dtype, steps, target=device)

        ranks = sorted({*self.mesh.ranks, *layout.mesh.ranks})
        made = world().call(ranks, activity, lambda: f"{activity} {self.mesh} {layout.mesh}", task)
        shards = {rank: made[rank] for rank in world().local(layout.mesh.ranks)}
        return DistTensor(self._type, layout, shards, device)

    @located
    def numpy(self) -> Array:
        """The whole array, in every process."""
        processes = world().processes
        if len(self._layout.copies) == self.mesh.ndim and self.mesh.size >= processes:
            return self._device.get(next(iter(self._shards.values())))
        mesh = Mesh(processes) if processes > 1 else Mesh(1, self.mesh.ranks[:1])
        (whole,) = self._boxed(Layout.replicated(mesh, self.ndim), HOST)._shards.values()
        return cast(Array, whole)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InputError("a DistTensor cannot become one array without a copy", caller())
        return np.asarray(self.numpy(), dtype)

    def item(self, *index: int) -> Any:
        if index:
            return (self[index] if len(index) > 1 else self.ravel()[index]).item()
        if self.size != 1:
            raise ShapeError(f"expected one element, found shape {list(self.shape)}", caller())
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeMismatchError(f"expected one integer, found {self._type}", caller())
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeMismatchError("an array of rank 0 has no length", caller())
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _apply(self, name: str, *operands: Any) -> Self:
        if any(x is None or isinstance(x, str) for x in operands):
            return NotImplemented  # type: ignore[no-any-return]
        return cast(Self, _apply(name, *operands))

    def __deepcopy__(self, memo: Any) -> "DistTensor":
        shards = {rank: self._device.copy(x) for rank, x in self._shards.items()}
        return DistTensor(self._type, self._layout, shards, self._device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._type, self._layout, dict(self._shards))

    def __getitem__(self, key: Any) -> Any:
        return EagerAt(self, key).get()

    def __setitem__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeMismatchError(
            "a DistTensor cannot be written to; use x = x.at[index].set(value)", caller()
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("fill", "sort"):
            return self.__setitem__
        if name == "at":
            return EagerAt(self)
        if name in PROPERTIES:
            return traceable(attribute)(self, name)
        try:
            found = attribute(self, name)
        except AttributeError:
            raise AttributeError(f"a DistTensor has no attribute {name!r}") from None
        if not callable(found):
            return found
        return traceable(lambda *args, **kwargs: getattr(lift(self), name)(*args, **kwargs))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return traceable(call_ufunc)(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        call = call_function if function in _QUERIES else traceable(call_function)
        try:
            return call(function, args, kwargs)
        except UnsupportedError as error:
            error.add_note("NumPy itself takes the whole array, `x.numpy()`")
            raise

    def __repr__(self) -> str:
        return f"<DistTensor {self._type} as {self._layout} on {self.mesh}>"


def _unpickle(type: TensorType, layout: Layout, shards: Mapping[int, Any]) -> DistTensor:
    """Under MPI a pickle has only its own process's shard, and so is of use only to that rank."""
    own = [*world().local(layout.mesh.ranks)]
    if missing := [rank for rank in own if rank not in shards]:
        raise RankError(
            f"this pickle of a DistTensor lacks the shard of rank {missing[0]}, which was in "
            "another process; pickle `x.numpy()` instead"
        )
    world().check(layout.mesh)
    device = device_of(next(iter(shards.values()), None)) or HOST
    return DistTensor(type, layout, {rank: shards[rank] for rank in own}, device)


def share(mesh: Mesh, facts: Mapping[int, Sequence[int]], length: int) -> list[list[int]]:
    """All-gather `length` integers from each rank of a mesh, in the mesh's order."""
    shards = {rank: np.array([row], np.int64) for rank, row in facts.items()}
    type, line = tensor_type((mesh.size, length), np.int64), Mesh(mesh.size, mesh.ranks)
    return cast(list[list[int]], DistTensor(type, Layout(line, (0, -1)), shards, HOST).tolist())


def cut(array: Any, layout: Layout) -> DistTensor:
    """Shard a whole array, copying only the parts that belong to this process."""
    type, device = type_of(array), device_of(array) or HOST
    boxes = ((rank, layout.box(type.shape, rank)) for rank in world().local(layout.mesh.ranks))
    return DistTensor(type, layout, {r: device.copy(array[(*b, ...)]) for r, b in boxes}, device)
