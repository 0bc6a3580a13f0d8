"""Tensors that are spread over the ranks of a mesh, and what it costs to compute with them.

Ranks are threads of this process, or the processes that `mpiexec` started.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from attrs import frozen

from pir.api.capturing import check_callable
from pir.api.jit import jit
from pir.devices import Sharded
from pir.dialects.dist.layouts import Box, Layout, Mesh, read_layout
from pir.errors import InputError, located
from pir.ir.backend import backend
from pir.ir.types import TensorType, tensor_type
from pir.numpy._methods import pin
from pir.numpy._tracer import stage
from pir.sharding import launch
from pir.state.journal import journal
from pir.tracing import trees
from pir.tracing.arrays import as_input, type_of
from pir.tracing.staging import Abstract
from pir.tracing.tracer import current_trace, is_weak, value_of

if TYPE_CHECKING:
    from pir.sharding.plans import Plan

__all__ = [
    "DistTensor",  # noqa: F822
    "Mesh",
    "from_shards",
    "plan",
    "process_count",
    "process_index",
    "shard",
    "spec",
    "traffic",
]

launch.watch()


def __getattr__(name: str) -> Any:
    if name == "DistTensor":
        return backend().distributed().DistTensor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@located
def shard(array: Any, mesh: Mesh, dims_mapping: Sequence[int]) -> Any:
    """A `DistTensor` of an array, whose dim `i` is cut by mesh dim `dims_mapping[i]` unless -1.

    Every process passes the whole array, and keeps a copy of its own part. Inside a traced
    function this pins the layout of a value, and of its cotangent.
    """
    if current_trace() is None:
        return backend().distributed().shard(array, mesh, dims_mapping)
    read_layout(value_of(array).shape, mesh, dims_mapping)
    return pin(array, dims_mapping, mesh)


@located
def from_shards(
    shards: Callable[[int, Box], Any] | Mapping[int, Any] | Sequence[Any],
    shape: Sequence[int],
    mesh: Mesh,
    dims_mapping: Sequence[int],
    *,
    partial: Sequence[int] = (),
    reduction: str = "sum",
) -> Any:
    """A `DistTensor` of this whole `shape`, of which no process need ever hold more than its part.

    `shards` is a list in the mesh's order, a dict by rank, or a function of a rank and the slices
    of its shard. Only the ranks of this process are asked for.
    """
    return (
        backend().distributed().from_shards(shards, shape, mesh, dims_mapping, partial, reduction)
    )


@frozen
class _Spec:
    _type: TensorType
    _layout: Layout


@located
def spec(
    shape: Sequence[int], mesh: Mesh, dims_mapping: Sequence[int], dtype: Any = "float64"
) -> Any:
    """Stands for a `DistTensor` in `plan`. It has no data, and needs no ranks."""
    type = tensor_type(shape, dtype)
    return _Spec(type, read_layout(type.shape, mesh, dims_mapping))


@located
def plan(function: Callable[..., Any], *args: Any) -> "Plan":
    """How a function would run on these arguments: `DistTensor`s, `spec`s and plain arrays."""
    from pir.sharding.plans import Plan, Sharding

    def sharding(x: Any) -> Sharding:
        if isinstance(x, _Spec | Sharded):
            return Sharding(x._type, x._layout)
        return Sharding(type_of(as_input(x)), None)

    check_callable(function)
    leaves, structure = trees.flatten((args, {}))
    given = [sharding(leaf) for leaf in leaves]
    arguments = []
    for leaf, (type, _) in zip(leaves, given, strict=True):
        if not isinstance(type, TensorType):
            raise InputError(f"expected tensors as arguments, found {type}")
        arguments.append(Abstract(type, is_weak(leaf)))
    names = trees.argument_names(function, structure)

    def record(*xs: Any) -> Any:
        journal().is_exported = True
        return jit(function)(*structure.unflatten(xs)[0])

    staged = stage(record, arguments, names)
    given += map(sharding, staged.hidden)
    return Plan(staged.program, dict(zip(staged.program.inputs, given, strict=True)))


def traffic() -> AbstractContextManager[Any]:
    """Counts what this process sends in a `with` block: `.bytes` and `.messages`, by rank."""
    return backend().distributed().traffic()


def process_index() -> int:
    """This process's rank under `mpiexec`, and else 0."""
    return backend().distributed().world().index


def process_count() -> int:
    """How many processes `mpiexec` started, and else 1."""
    return backend().distributed().world().processes
