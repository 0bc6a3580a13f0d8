"""`vmap`. It takes the arguments that JAX's does."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any

import numpy as np

from pir.api.capturing import captured
from pir.api.eager import reusable
from pir.api.records import opened
from pir.api.transformed import transformation
from pir.batching import batch
from pir.dialects.tensor.layout import moveaxis
from pir.dialects.tensor.shapes import Size, broadcast_to, dim, dims, reshape
from pir.errors import Error, InputError, ShapeError, TypeMismatchError
from pir.ir import Value
from pir.ir.types import TensorType
from pir.numpy._layouts import may_be_reordered
from pir.numpy._meanings import as_data, rows_of
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, active_trace, value_of, wrap
from pir.tracing.trees import Tree


@transformation
def vmap(
    fun: Callable[..., Any],
    in_axes: Tree = 0,
    out_axes: Tree = 0,
    axis_name: Hashable = None,
    axis_size: int | None = None,
) -> Callable[..., Any]:
    """Map a function over an axis of its arguments, with the results of a Python loop over it.

    Each lane takes its own trips and branches. `in_axes` is an axis, None for an argument that
    all lanes share, or a tree of those that is a prefix of the positional arguments; keyword
    arguments are mapped over their first axis. `out_axes` says likewise where the lanes go.
    Lanes do not communicate, so nothing reads `axis_name`.
    """
    fun = captured(fun)

    @wraps(fun)
    @reusable
    def mapped(*args: Any, **kwargs: Any) -> Any:
        given = tuple(in_axes) if isinstance(in_axes, list) else in_axes
        args, kwargs = _open_mapped(given, args), opened(kwargs)
        leaves, structure = trees.flatten((args, kwargs))
        axes = [*_axes(given, args, "in_axes"), *_axes(0, kwargs, "in_axes")]
        names = trees.argument_names(fun, structure)
        rows = {i: _rows(leaves[i], a, names[i]) for i, a in enumerate(axes) if a is not None}
        lanes = _count_lanes({names[i]: x for i, x in rows.items()}, axis_size)

        def one_lane(*tracers: Tracer) -> Any:
            args, kwargs = structure.unflatten(trees.replaced(leaves, rows, tracers))
            active_trace().has_reordered_arguments = any(may_be_reordered(leaves[i]) for i in rows)
            return opened(trees.map_leaves(as_data, fun(*args, **kwargs)))

        inputs = [reshape(x, [lanes, *dims(x)[1:]]) for x in rows.values()]  # checks each -1
        staged = stage(one_lane, [Abstract(TensorType(x.shape[1:], x.dtype)) for x in inputs])
        inputs += map(value_of, staged.hidden)
        outputs = batch(active_trace().builder, staged.program, inputs, lanes)
        places = _axes(out_axes, opened(staged.structure.unflatten(map(wrap, outputs))), "out_axes")
        ranks = [len(x.type.shape) for x in staged.results]
        labels = trees.leaf_names(staged.structure, "result")
        placed = map(_placed, outputs, ranks, places, labels, [lanes] * len(outputs))
        return staged.structure.unflatten(map(wrap, placed))

    return mapped


def _open_mapped(in_axes: Tree, args: tuple[Any, ...]) -> Any:
    """Open the records that are mapped over. One that all lanes share stays the object it is."""
    leaves, structure = trees.flatten(args)
    pairs = zip(leaves, _axes(in_axes, args, "in_axes"), strict=True)
    return structure.unflatten([x if axis is None else opened(x) for x, axis in pairs])


def _axes(prefix: Tree, tree: Tree, role: str) -> list[int | None]:
    """One axis for each leaf of a tree."""
    axes, structure = trees.flatten_with_none(prefix)
    if any(axis is not None and not _is_integer(axis) for axis in axes):
        raise TypeMismatchError(f"vmap: expected integers or None in {role}, found {prefix!r}")
    try:
        parts = structure.flatten_up_to(tree)
    except ValueError:
        leaves, found = trees.flatten(tree)
        raise InputError(
            f"vmap: expected {role} to be a prefix of {trees.describe(found, '*' * len(leaves))}, "
            f"found {prefix!r}"
        ) from None
    pairs = zip((None if axis is None else int(axis) for axis in axes), parts, strict=True)
    return [axis for axis, part in pairs for _ in trees.flatten(part)[0]]


def _is_integer(given: Any) -> bool:
    return type(given) is int or isinstance(given, np.integer)


def _move(x: Value, source: int, destination: int, name: str) -> Value:
    try:
        return moveaxis(x, source, destination)
    except Error as error:
        raise ShapeError(f"vmap: `{name}`: {error.message}") from None


def _rows(leaf: Any, axis: int, name: str) -> Value:
    if not (x := value_of(rows_of(leaf))).ndim:
        raise ShapeError(f"vmap: `{name}` has no axis to map over; give None in in_axes")
    return _move(x, axis, 0, name)


def _count_lanes(arguments: dict[str, Value], axis_size: int | None) -> Size:
    sizes = {f"`{name}`": dim(x, 0) for name, x in arguments.items()}
    if axis_size is not None:
        if not _is_integer(axis_size) or axis_size < 0:
            raise InputError(f"vmap: expected a size as axis_size, found {axis_size!r}")
        sizes["axis_size"] = int(axis_size)
    if not sizes:
        raise InputError("vmap: expected an argument to map over, or axis_size")
    known = {name: size for name, size in sizes.items() if isinstance(size, int)}
    if len(set(known.values())) > 1:
        found = ", ".join(f"{size} for {name}" for name, size in known.items())
        raise ShapeError(f"vmap: expected one number of lanes, found {found}")
    return next(iter((known or sizes).values()))


def with_lanes(x: Value, rank: int, lanes: Size) -> Value:
    return x if x.ndim > rank else broadcast_to(x, [lanes, *dims(x)])


def _placed(x: Value, rank: int, axis: int | None, name: str, lanes: Size) -> Value:
    if axis is not None:
        return _move(with_lanes(x, rank, lanes), 0, axis, name)
    if x.ndim > rank:
        raise ShapeError(f"vmap: `{name}` may differ between lanes, but out_axes is None")
    return x
