"""NumPy's functions whose result may be their argument, or a view of it.

Each takes NumPy's arguments, and shares memory exactly when NumPy's would. Where that depends on
a layout which is not known, the result is marked as one that may share it.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial, wraps
from typing import Any

import numpy as np

from pir.errors import DomainError, NeedsPythonError, ShapeError, TypeMismatchError
from pir.ir.dtypes import COMPLEXES, as_dtype, is_complex, real_dtype
from pir.ir.types import Shape
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import axes_argument, castable, check_device, integer, items, option
from pir.numpy._einsum import labels_of
from pir.numpy._layouts import laid_out, layout_of
from pir.numpy._views import (
    Flat,
    Part,
    Permuted,
    ReadOnly,
    Reinterpreted,
    Repeated,
    Reshaped,
    View,
    frozen,
    maybe_shared,
    store,
    viewed,
)
from pir.tracing.layouts import Layout, dense, iteration_order
from pir.tracing.tracer import Tracer, active_trace, lift

_Function = Callable[..., Any]


def _order(given: Any, default: str) -> str:
    order: str = option(default if given is None else str(given).upper(), "order", [*"CFAK"])
    return order


def created(made: Tracer, order: Any = "C", like: Any = None) -> Tracer:
    """Mark a new array as one of this order. "A" and "K" refer to `like`."""
    order, shape = _order(order, "C" if like is None else "K"), made.type.shape
    model = dense(shape) if like is None or order in "CF" else layout_of(like)
    if len(model.shape) != len(shape):
        model = dense(shape) if model.is_ordered else Layout(shape, None)
    axes = model.axes(order) if model.shape == shape or model.is_contiguous else None
    made.is_array = True
    made.cell.layout = Layout(shape, None) if axes is None else dense(shape, tuple(axes))
    return made


def _existing(x: Any) -> Tracer | None:
    """`x`, if it is an array already."""
    if isinstance(x, np.ndarray):
        return active_trace().array(x)
    if isinstance(x, Tracer) and isinstance(x.mapping, Flat):
        return ravel(x.mapping.base)
    return x if isinstance(x, Tracer) and x.is_array else None


def _array(x: Any) -> Tracer:
    return created(xp.asarray(x)) if (same := _existing(x)) is None else same


def _of_array(function: _Function) -> _Function:
    """Let a function of an array take any array-like. A scalar stays one, where it can."""

    @wraps(function)
    def converting(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (same := _existing(x)) is not None:
            return function(same, *args, **kwargs)
        result = function(_array(x), *args, **kwargs)
        return lift(result) if isinstance(result, Tracer) and not result.ndim else result

    return converting


def _bound(function: _Function, *args: Any, **kwargs: Any) -> Callable[[Tracer], Any]:
    """A function of the base, for a view. It runs again after each write to that."""
    args, kwargs = frozen(args), {name: frozen(x) for name, x in kwargs.items()}
    return lambda base: function(base, *args, **kwargs)


def _permuted(x: Tracer, axes: Sequence[int]) -> Tracer:
    return viewed(Permuted(x, axes), lambda _: x.layout.permuted(axes))


def _transposing(function: _Function) -> _Function:
    @wraps(function)
    def transposed(x: Tracer, /, *args: Any, **kwargs: Any) -> Tracer:
        probe = xp.broadcast_to(0, range(x.ndim))  # the size of each axis is its number
        return _permuted(x, function(probe, *args, **kwargs).shape)

    return _of_array(transposed)


def _slicing(function: _Function) -> _Function:
    """For a function that subscripts a copy of its argument: the same subscripts, of the array."""

    def rebased(x: Tracer, part: Tracer) -> Tracer:
        return x[() if part.mapping is None else part.mapping.key]

    @wraps(function)
    def sliced(x: Tracer, /, *args: Any, **kwargs: Any) -> Any:
        made = function(x, *args, **kwargs)
        return [rebased(x, part) for part in made] if type(made) is list else rebased(x, made)

    return _of_array(sliced)


def _with_unit_axes(x: Tracer, function: Callable[[Tracer], Any]) -> Tracer:
    return viewed(Reshaped(x, function), x.layout.with_unit_axes)


def _expand_dims(x: Any, /, axis: Any) -> Tracer:
    return _with_unit_axes(_array(x), _bound(xp.expand_dims, axis))


@_of_array
def _squeeze(x: Tracer, /, axis: Any = None) -> Tracer:
    made = _with_unit_axes(x, _bound(xp.squeeze, axis))
    return x if made.ndim == x.ndim else made


def _raised(x: Tracer, rank: int) -> Tracer:
    return x if x.ndim >= rank else _expand_dims(x, range(rank - x.ndim))


def _at_least(rank: int) -> _Function:
    def one(x: Tracer) -> Tracer:
        return _expand_dims(_raised(x, 2), 2) if x.ndim < rank == 3 else _raised(x, rank)

    return lambda first, *rest: (
        tuple(one(_array(x)) for x in (first, *rest)) if rest else one(_array(first))
    )


def _known(axes: Sequence[int] | None, order: str) -> Sequence[int]:
    """The order of axes by which elements are to be read."""
    is_copy = any(trace.has_reordered_arguments for trace in active_trace().ancestry())
    if axes is None or (order in "AK" and len(axes) > 1 and is_copy):
        raise NeedsPythonError(
            f"order={order!r} depends on this array's layout in memory, which is not known; "
            "write order='C' or order='F'"
        )
    return axes


def _copy_unless(is_shared: bool | None, x: Tracer, made: Tracer, copy: Any = None) -> Tracer:
    """`made`, in a call that NumPy answers with a copy, unless it can with a view of `x`."""
    if copy is False and is_shared is None:
        raise NeedsPythonError(
            "whether this needs a copy depends on a layout that is not known; leave out copy=False"
        )
    if copy is False:
        raise DomainError("a copy cannot be avoided here, and copy=False forbids one")
    return maybe_shared(made, x) if is_shared is None and not copy else made


@_of_array
def _reshape(x: Tracer, /, shape: Any, order: Any = "C", *, copy: Any = None) -> Any:
    order = option(_order(order, "C"), "order", [*"CFA"])
    if list(_known(x.layout.axes(order), order)) != list(range(x.ndim)) or order == "F":
        return _reshape(x.T, items(shape)[::-1], copy=copy).T
    view = Reshaped(x, _bound(xp.reshape, shape))
    made = active_trace().wrap(view.read())
    if not copy and (layout := x.layout.reshaped(made.type.shape)) is not None:
        return viewed(view, lambda _: layout)
    is_certain = x.layout.is_exact and made.type.is_static
    return _copy_unless(False if is_certain else None, x, created(made), copy)


def _in_reading_order(x: Tracer, order: Any) -> Tracer:
    order = _order(order, "C")
    axes = iteration_order(x.ndim, [x.layout]) if order == "K" else x.layout.axes(order)
    return x if list(axes := _known(axes, order)) == list(range(x.ndim)) else _permuted(x, axes)


def ravel(a: Any, order: Any = "C") -> Tracer:
    """Unlike a reshape, it copies whatever has gaps."""
    x = _in_reading_order(_array(a), order)
    if x.layout.is_contiguous:
        return viewed(Reshaped(x, xp.ravel), dense)
    return _copy_unless(x.layout.is_contiguous, x, xp.ravel(x))


def flatten(x: Tracer, order: Any = "C") -> Tracer:
    return created(xp.ravel(_in_reading_order(_array(x), order)))


def flat(x: Tracer) -> Tracer:
    return viewed(Flat(_array(x), xp.ravel), dense)


def view(x: Tracer, dtype: Any = None, type: Any = None) -> Tracer:
    if dtype not in (None, np.ndarray) and type is None and x.ndim and x.layout.is_contiguous:
        kinds = {x.dtype, np.dtype(dtype)}
        if any(kinds == {kind, real_dtype(kind)} for kind in COMPLEXES):
            return viewed(Reinterpreted(x), dense)
    if any(kind not in (None, np.ndarray) and kind != x.dtype for kind in (dtype, type)):
        raise NeedsPythonError("a traced array cannot be viewed as another type; use astype")
    return _with_unit_axes(x, lift) if x.is_array else x


def set_shape(x: Tracer, shape: Any) -> None:
    """`x.shape = shape`. It changes the tracer itself, which no enclosing trace may yet know."""
    trace = active_trace()
    is_shared = x.mapping is None and (x.cell.memory is not None or trace.linked(x.cell))
    if (x.mapping or x.cell).owner is not trace or is_shared or not x.is_array:
        raise NeedsPythonError("the shape of this array cannot be set here; use reshape")
    made = _reshape(x, shape, copy=False)
    x.mapping, x.type = made.mapping, made.type


def _converted(x: Any, dtype: Any, order: str, copy: Any, is_strict: bool = True) -> Tracer:
    """`x` itself, if `copy` allows that and it has this dtype and order, and else a new array."""
    same = _existing(x)
    if same is None:
        made = created(xp.asarray(castable(x, dtype), dtype), "F" if order == "F" else "C")
        return _copy_unless(False, made, made, copy if is_strict else None)
    fits: bool | None = not copy and (dtype is None or as_dtype(dtype) == same.dtype)
    if fits and order != "K":
        axes = {"C": [range(same.ndim)], "F": [range(same.ndim)[::-1]]}
        wanted = axes.get(order, [] if is_strict else [*axes["C"], *axes["F"]])
        found = {same.layout.permuted(each).is_contiguous for each in wanted} or {True}
        fits = True if True in found else None if None in found else False
    if fits:
        return same
    made = created(xp.asarray(castable(same, dtype), dtype), order, like=same)
    layout = made.layout
    _copy_unless(fits, same, made, copy if is_strict else None)
    made.cell.layout = layout  # a view would have this order too
    return made


def astype(
    x: Tracer,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Tracer:
    if not np.can_cast(x.dtype, as_dtype(dtype), casting):
        raise TypeMismatchError(f"cannot cast {x.dtype} to {as_dtype(dtype)} by {casting!r}")
    if not x.is_array:
        return xp.astype(castable(x, dtype), dtype)
    return _converted(x, dtype, _order(order, "K"), copy, is_strict=False)


def _np_astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Tracer:
    check_device(device)
    return astype(lift(x) if _existing(x) is None else _array(x), dtype, copy=copy)


def _np_array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Tracer:
    if isinstance(copy, Enum):  # SciPy passes NumPy's own names for the three choices
        copy = {"ALWAYS": True, "NEVER": False}.get(copy.name)
    return _raised(_converted(object, dtype, _order(order, "K"), copy), ndmin)


def _asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Tracer:
    check_device(device)
    return _np_array(a, dtype, copy=copy, order=order)


def _contiguous(order: str) -> _Function:
    return lambda a, dtype=None: _np_array(a, dtype, copy=None, order=order, ndmin=1)


def _from_dlpack(x: Any, /, *, device: Any = None, copy: Any = None) -> Tracer:
    return _asarray(x, device=device, copy=copy)[...]


def _rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tracer:
    x = _array(m)[...]
    first, second = axes_argument(axes, x.ndim)
    for _ in range(integer(k, "the number of turns") % 4):
        x = _swapaxes(_flip(x, second), first, second)
    return x


def _split_along(axis: int) -> _Function:
    def split(ary: Any, indices_or_sections: Any) -> Any:
        x = _array(ary)
        if x.ndim < (least := {0: 2, 1: 1, 2: 3}[axis]):
            raise ShapeError(f"expected an array of rank {least} or more, found {x.type}")
        return _split(x, indices_or_sections, min(axis, x.ndim - 1))

    return split


def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tracer:
    def placed(shape: Shape) -> Layout:
        pair = axes_argument((axis1, axis2), x.ndim)
        return x.layout.mapped(shape, [*([a] for a in range(x.ndim) if a not in pair), pair])

    x = _array(a)
    return viewed(ReadOnly(x, _bound(xp.diagonal, offset, axis1, axis2)), placed)


def _diag(v: Any, k: int = 0) -> Any:
    return _diagonal(v, k) if xp.ndim(v) == 2 else created(xp.diag(v, k))


def _broadcast(kind: type[View], x: Tracer, shape: Any) -> Tracer:
    def placed(shape: Shape) -> Layout:
        if not x.type.is_static:
            return Layout(shape, None)
        return x.layout.mapped(shape, [[]] * (len(shape) - x.ndim) + [[a] for a in range(x.ndim)])

    return viewed(kind(x, _bound(xp.broadcast_to, shape)), placed)


def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Tracer, ...]:
    arrays = list(map(_array, args))
    shape = xp.broadcast_shapes(*(x.shape for x in arrays))
    if not all(x.type.is_static for x in arrays):
        return tuple(maybe_shared(xp.broadcast_to(x, shape), x) for x in arrays)
    return tuple(x if x.shape == shape else _broadcast(Repeated, x, shape) for x in arrays)


def _einsum(subscripts: str, /, *operands: Any, optimize: Any = True) -> Any:
    """With one operand and no sum, it is a view, and even a diagonal can be written through."""
    made = lift(xp.einsum(subscripts, *operands))
    if len(operands) > 1 or not made.ndim:
        return made
    x = _array(operands[0])
    (labels,), result = labels_of(subscripts, [x.ndim])
    if set(labels) != set(result):
        return made
    sources = [[axis for axis, other in enumerate(labels) if other == label] for label in result]
    return viewed(
        View(x, partial(xp.einsum, subscripts)), partial(x.layout.mapped, sources=sources)
    )


def _ix(*args: Any) -> tuple[Tracer, ...]:
    def spread(axis: int, x: Tracer, made: Tracer) -> Tracer:
        others = [a for a in range(len(args)) if a != axis]
        return lift(made) if x.dtype == bool else _expand_dims(x, others)

    return tuple(map(spread, range(len(args)), map(_array, args), xp.ix_(*args)))


def _same_if(condition: Callable[..., Any], function: _Function, module: str = "numpy") -> Any:
    """For a function that returns its very argument when it has nothing to do."""

    @wraps(function)
    def shortcut(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = function(x, *args, **kwargs)
        if (same := _existing(x)) is not None and condition(same, *args, **kwargs):
            return same
        return laid_out(f"{module}.{function.__name__}", made, [x, *args, *kwargs.values()])

    return shortcut


def _needs_no_rounding(x: Tracer, decimals: int = 0) -> bool:
    """Before 2.4, NumPy does not copy integers to round them."""
    example = np.zeros(1, x.dtype)
    return example.round(decimals) is example


def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    made = xp.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    if not copy and (same := _existing(x)) is not None:
        same = store(same, made) if same.dtype.kind in "fc" else same
        return same if same.ndim else lift(same)
    return created(lift(made), like=x) if made.ndim else made


def _part(x: Tracer, name: str) -> Tracer:
    return viewed(Part(x, name), x.layout.with_unit_axes)


@_of_array
def _real(x: Tracer, /) -> Tracer:
    return _part(x, "real") if is_complex(x.dtype) else x


@_of_array
def _imag(x: Tracer, /) -> Tracer:
    if is_complex(x.dtype):
        return _part(x, "imag")
    zeros = created(xp.imag(x), "A", like=x)
    return viewed(ReadOnly(zeros, lift), zeros.layout.with_unit_axes)


def _histogram(x: Any, /, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    counts, edges = map(lift, xp.histogram(x, bins, range, weights=weights))
    return counts, _array(bins) if xp.ndim(bins) else edges


_flip, _split, _swapaxes = _slicing(xp.flip), _slicing(xp.split), _transposing(xp.swapaxes)
_moveaxis, _round = _transposing(xp.moveaxis), _same_if(_needs_no_rounding, xp.round)

FUNCTIONS: dict[str, _Function] = {
    "around": _round,
    "array": _np_array,
    "array_split": _slicing(xp.array_split),
    "asanyarray": _asarray,
    "asarray": _asarray,
    "ascontiguousarray": _contiguous("C"),
    "asfortranarray": _contiguous("F"),
    "astype": _np_astype,
    "atleast_1d": _at_least(1),
    "atleast_2d": _at_least(2),
    "atleast_3d": _at_least(3),
    "broadcast_arrays": _broadcast_arrays,
    "broadcast_to": lambda array, shape, subok=False: _broadcast(ReadOnly, _array(array), shape),
    "copy": lambda a, order="K", subok=False: _np_array(a, order=order),
    "diag": _diag,
    "diag_indices": lambda n, ndim=2: (lift(xp.arange(n)),) * ndim,
    "diagonal": _diagonal,
    "diff": _same_if(lambda x, n=1, *args, **kwargs: n == 0, xp.diff),
    "dsplit": _split_along(2),
    "einsum": _einsum,
    "expand_dims": _expand_dims,
    "flip": _flip,
    "fliplr": _slicing(xp.fliplr),
    "flipud": _slicing(xp.flipud),
    "from_dlpack": _from_dlpack,
    "histogram": _histogram,
    "hsplit": _split_along(1),
    "imag": _imag,
    "ix_": _ix,
    "matrix_transpose": _transposing(xp.matrix_transpose),
    "moveaxis": _moveaxis,
    "nan_to_num": _nan_to_num,
    "permute_dims": _transposing(xp.permute_dims),
    "ravel": ravel,
    "real": _real,
    "reshape": _reshape,
    "rot90": _rot90,
    "round": _round,
    "split": _split,
    "squeeze": _squeeze,
    "swapaxes": _swapaxes,
    "transpose": _transposing(xp.transpose),
    "unstack": lambda x, /, *, axis=0: tuple(_moveaxis(x, axis, 0)),
    "vsplit": _split_along(0),
}
LINALG: dict[str, _Function] = {
    "diagonal": lambda x, /, *, offset=0: _diagonal(x, offset, -2, -1),
    "matrix_power": _same_if(lambda x, n: n == 1, linalg.matrix_power, "numpy.linalg"),
    "matrix_transpose": FUNCTIONS["matrix_transpose"],
}
