"""`dist.pin`, with which a user fixes a layout, and the collectives that partitioning adds.

A collective works on one rank's shards, and its attributes describe the whole tensor. All ranks
must run the collectives in one order, so no pass may drop, merge or move them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pir.dialects.dist.layouts import WHOLE, Layout, Mesh, read_layout
from pir.dialects.tensor.elementwise import define_elementwise
from pir.errors import ProgramError, ShapeError, TypeMismatchError, count
from pir.ir import Operation, Value, attributes, types_of
from pir.ir.core import OPTIONAL, Cotangent, Field
from pir.ir.definition import always, define
from pir.ir.traits import MANY, Effect
from pir.ir.types import DYNAMIC, INDEX, Shape, TensorType, Type

_INTEGERS = Field(attributes.integers)
_WHOLE_TENSOR = {"mesh": _INTEGERS, "shape": Field(attributes.shape)}

_collective = partial(define, effect=Effect.OBSERVABLE)


def pinned_mesh(op: Operation) -> Mesh | None:
    given = op.attributes
    return Mesh(given["mesh"], given.get("ranks")) if "mesh" in given else None


def pinned_layout(op: Operation, mesh: Mesh) -> Layout:
    (x,), mapping = op.operands, op.attributes["dims_mapping"]
    return read_layout(x.shape, mesh, (WHOLE,) * (x.ndim - len(mapping)) + mapping)


def _pin_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    return [g.builder.op(op.name, g, **op.attributes) if g.type == op.result.type else g]


@define_elementwise(
    "dist.pin",
    attributes={
        "dims_mapping": _INTEGERS,
        "mesh": Field(attributes.integers, OPTIONAL),
        "ranks": Field(attributes.integers, OPTIONAL),
    },
    safe=always,
    cheap=True,
    vjp=_pin_vjp,
    linear=True,
)
def PIN(op: Operation) -> Sequence[Type]:
    """The operand, laid out as `dims_mapping` says of its last dims. So is its cotangent.

    Without a `mesh`, it is on that of the rest of the program.
    """
    if mesh := pinned_mesh(op):
        pinned_layout(op, mesh)
    return [op.operands[0].tensor]


@define(
    "dist.coordinate",
    operands=0,
    attributes={"mesh_dim": Field(attributes.integer)},
    safe=always,
)
def COORDINATE(op: Operation) -> Sequence[Type]:
    """Where this rank is along one dim of the mesh."""
    return [INDEX]


def layout_of(op: Operation, role: str = "dims_mapping") -> Layout:
    """A layout that an op's attributes give. Its ranks are numbered as the mesh has them."""
    given = op.attributes
    terms, reduction = given.get(f"{role}_partial", ()), given.get("reduction", "sum")
    return read_layout(given["shape"], Mesh(given["mesh"]), given[role], terms, reduction)


def _check_shard(x: Value, shape: Shape, layout: Layout) -> None:
    first, last = (layout.local_shape(shape, rank) for rank in (0, layout.mesh.size - 1))
    if x.ndim != len(shape) or any(
        n not in sizes and DYNAMIC not in (n, *sizes)
        for n, *sizes in zip(x.shape, first, last, strict=True)
    ):
        raise ShapeError(f"expected a shard of {list(shape)} as {layout}, found {x.type}")


def _declared_shard(op: Operation, layout: Layout) -> Sequence[Type]:
    if len(op.results) != 1:
        raise ProgramError("expected a signature with one result, the type of the new shard")
    if any(x.dtype != op.result.dtype for x in op.operands):
        raise TypeMismatchError(f"expected operands of the result's dtype, {op.result.dtype}")
    _check_shard(op.result, op.attributes["shape"], layout)
    return types_of(op.results)


@_collective(
    "dist.reshard",
    attributes={
        **_WHOLE_TENSOR,
        "source": _INTEGERS,
        "target": _INTEGERS,
        "source_partial": Field(attributes.integers, OPTIONAL),
        "target_partial": Field(attributes.integers, OPTIONAL),
        "reduction": Field(attributes.string, OPTIONAL),
    },
    declared=True,
)
def RESHARD(op: Operation) -> Sequence[Type]:
    """From this rank's shard of a tensor in the layout `source`, its shard in `target`."""
    _check_shard(op.operands[0], op.attributes["shape"], layout_of(op, "source"))
    return _declared_shard(op, layout_of(op, "target"))


_ALONG_A_CUT = {**_WHOLE_TENSOR, "dims_mapping": _INTEGERS, "axis": Field(attributes.axis)}


def _cut_along_axis(op: Operation) -> Layout:
    layout = layout_of(op)
    if op.attributes["axis"] not in layout.cuts.values():
        raise ProgramError(f"expected axis {op.attributes['axis']} to be cut, found {layout}")
    return layout


@_collective("dist.roll", operands=2, attributes=_ALONG_A_CUT)
def ROLL(op: Operation) -> Sequence[Type]:
    """As `tensor.roll`, along a cut axis. Only what crosses the edge of a shard is sent."""
    x, shift = op.operands
    if shift.type != INDEX:
        raise TypeMismatchError(f"expected the shift as {INDEX}, found {shift.type}")
    _check_shard(x, op.attributes["shape"], _cut_along_axis(op))
    return [x.type]


def _ranges(given: Any, op: Operation) -> tuple[tuple[int, ...], ...]:
    each = tuple(attributes.integers(x, op) for x in (given if isinstance(given, tuple) else ()))
    if len(each) != len(op.operands) or any(len(x) != 3 or x[2] == 0 for x in each):
        wanted = count(len(op.operands), "range")
        raise ProgramError(f"expected {wanted} as [start, stop, step], found {given!r}")
    return each


@_collective(
    "dist.splice",
    operands=(1, MANY),
    attributes={
        **_ALONG_A_CUT,
        "sizes": _INTEGERS,
        "reads": Field(_ranges),
        "writes": Field(_ranges),
    },
    declared=True,
)
def SPLICE(op: Operation) -> Sequence[Type]:
    """A tensor of zeros with, for each operand in turn, `result[writes] = operand[reads]`.

    That is along a cut `axis`, where the operands have these `sizes`. It serves slices, updates
    of slices and joins, and sends only what crosses the edge of a shard.
    """
    layout, given = _cut_along_axis(op), op.attributes
    shape, axis = given["shape"], given["axis"]
    if len(given["sizes"]) != len(op.operands):
        raise ProgramError(f"expected a size for each operand, found {list(given['sizes'])}")
    for x, size, (reads, writes) in zip(op.operands, given["sizes"], runs_of(op), strict=True):
        _check_shard(x, (*shape[:axis], size, *shape[axis + 1 :]), layout)
        ends = [(reads, size), (writes, shape[axis])]
        if len(reads) != len(writes) or any(
            not 0 <= run[i] < n for run, n in ends if run for i in (0, -1)
        ):
            raise ShapeError(f"cannot copy {reads} of {size} to {writes} of {shape[axis]}")
    return _declared_shard(op, layout)


def runs_of(op: Operation) -> tuple[tuple[range, range], ...]:
    pairs = zip(op.attributes["reads"], op.attributes["writes"], strict=True)
    return tuple((range(*reads), range(*writes)) for reads, writes in pairs)


@_collective("dist.agree", attributes={"mesh": _INTEGERS})
def AGREE(op: Operation) -> Sequence[Type]:
    """The first rank's operand. It serves a condition that ranks may have rounded differently."""
    Mesh(op.attributes["mesh"])
    return [TensorType(op.operands[0].shape, op.operands[0].dtype)]
