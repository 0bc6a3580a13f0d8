"""Meshes of ranks, and layouts: which dims of a tensor are cut, and what is left to reduce."""

import math
import operator
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from pir.errors import InputError, ShapeError, count, listing
from pir.ir.types import DYNAMIC, Shape

WHOLE = -1
"""In a `dims_mapping`: no mesh dim cuts this dim."""
REDUCTIONS = ("sum", "prod", "max", "min", "avg")

Dims: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[slice, ...]


def _integers(given: Any, what: str) -> Dims:
    try:
        return tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise InputError(f"expected {what} as integers, found {given!r:.80}") from None


@frozen(init=False, repr=False)
class Mesh:
    """A grid of ranks, in row-major order. Without `ranks` it has them all: 0, 1, 2, ..."""

    shape: Shape
    ranks: Dims
    _takes_all: bool = field(eq=False)

    def __init__(self, shape: int | Iterable[int], ranks: Iterable[int] | None = None) -> None:
        sizes = _integers(shape, "a mesh's shape")
        if not sizes or min(sizes) < 1:
            raise ShapeError(f"expected a mesh's sizes to be 1 or more, found {list(sizes)}")
        size = math.prod(sizes)
        members = tuple(range(size)) if ranks is None else _integers(ranks, "a mesh's ranks")
        if len(set(members)) != size or len(members) != size or min(members) < 0:
            raise ShapeError(
                f"expected {count(size, 'different rank')} from 0 up, for a mesh of shape "
                f"{list(sizes)}; found {list(members)}"
            )
        self.__attrs_init__(sizes, members, ranks is None)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return len(self.ranks)

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {rank: position for position, rank in enumerate(self.ranks)}

    def __contains__(self, rank: int) -> bool:
        return rank in self._positions

    def coordinates(self, rank: int) -> Dims:
        """Where in the grid a rank is."""
        if rank not in self:
            raise InputError(f"expected a rank of {self}, found {rank!r}")
        return tuple(map(int, np.unravel_index(self._positions[rank], self.shape)))

    def __repr__(self) -> str:
        is_plain = self.ranks == tuple(range(self.size))
        return f"Mesh({self.shape}{'' if is_plain else f', ranks={self.ranks}'})"


def fits_world(mesh: Mesh, processes: int) -> bool:
    """Only a mesh that names its ranks may leave some processes out."""
    return mesh.size == processes if mesh._takes_all else max(mesh.ranks) < processes


def group(mesh: Mesh, rank: int, dims: Dims) -> Dims:
    """The ranks that differ from this one only along these mesh dims, itself included."""
    at = (slice(None) if m in dims else i for m, i in enumerate(mesh.coordinates(rank)))
    return tuple(np.reshape(mesh.ranks, mesh.shape)[tuple(at)].ravel().tolist())


def edge(size: int, parts: int, part: Any) -> Any:
    """Where a part of a cut dim starts. As in `numpy.array_split`, the first parts are longer."""
    return part * (size // parts) + np.minimum(part, size % parts)


def span(size: int, parts: int, part: int) -> range:
    return range(edge(size, parts, part), edge(size, parts, part + 1))


@frozen(cache_hash=True)
class Layout:
    mesh: Mesh
    dims_mapping: Dims
    """For each dim of the tensor, the mesh dim that cuts it, or -1."""
    partial: Dims = ()
    """The mesh dims along which ranks hold terms, of which the tensor is the `reduction`."""
    reduction: str = "sum"

    def __attrs_post_init__(self) -> None:
        if not self.partial:
            object.__setattr__(self, "reduction", "sum")

    @staticmethod
    def replicated(mesh: Mesh, ndim: int) -> "Layout":
        return Layout(mesh, (WHOLE,) * ndim)

    @property
    def cuts(self) -> dict[int, int]:
        """For each mesh dim that cuts a dim of the tensor, that dim."""
        return {m: axis for axis, m in enumerate(self.dims_mapping) if m != WHOLE}

    @property
    def copies(self) -> Dims:
        """The mesh dims along which ranks hold replicas."""
        used = (*self.dims_mapping, *self.partial)
        return tuple(m for m in range(self.mesh.ndim) if m not in used)

    def box(self, shape: Shape, rank: int) -> Box:
        """The subscript of a rank's shard in the whole tensor."""
        at = self.mesh.coordinates(rank)
        spans = (
            range(n) if m == WHOLE else span(n, self.mesh.shape[m], at[m])
            for n, m in zip(shape, self.dims_mapping, strict=True)
        )
        return tuple(slice(s.start, s.stop) for s in spans)

    def local_shape(self, shape: Shape, rank: int) -> Shape:
        return tuple(s.stop - s.start for s in self.box(shape, rank))

    def __str__(self) -> str:
        partial = f" partial {self.reduction} {list(self.partial)}" if self.partial else ""
        return f"{list(self.dims_mapping)}{partial}"


def read_layout(
    shape: Shape, mesh: Any, dims_mapping: Any, partial: Any = (), reduction: Any = "sum"
) -> Layout:
    """Check and build the layout that a user or a program's text gives for this shape."""
    if not isinstance(mesh, Mesh):
        raise InputError(f"expected a pir.Mesh, found {mesh!r:.80}")
    mapping = _integers(dims_mapping, "dims_mapping")
    terms = tuple(sorted(_integers(partial, "the partial mesh dims")))
    if len(mapping) != len(shape):
        raise ShapeError(
            f"expected a dims_mapping with an entry for each dim of shape {list(shape)}, "
            f"found {list(mapping)}"
        )
    used = [*(m for m in mapping if m != WHOLE), *terms]
    layout = Layout(mesh, mapping, terms, reduction)
    for m in used:
        if not 0 <= m < mesh.ndim:
            raise ShapeError(f"{mesh} has no mesh dim {m}, which {layout} names")
        if used.count(m) > 1:
            raise ShapeError(f"expected each mesh dim once, found mesh dim {m} twice in {layout}")
    if reduction not in REDUCTIONS:
        raise InputError(f"expected one of {listing(REDUCTIONS)} to reduce by, found {reduction!r}")
    for axis in layout.cuts.values():
        if shape[axis] == DYNAMIC:
            raise ShapeError(f"cannot cut dim {axis}: its size is known only when the program runs")
    return layout
