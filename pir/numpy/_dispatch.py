"""What the functions of NumPy and SciPy do when they meet a traced array.

Most map to the functions of `pir.numpy`. This module adds views, `out=` and in-place writes.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pir.devices import Sharded
from pir.errors import UnsupportedError, located
from pir.ir.types import TensorType
from pir.location import caller
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy import _special as special
from pir.numpy import _views as views
from pir.numpy._indexing import At
from pir.numpy._operators import is_row_major
from pir.tracing import trees
from pir.tracing.static_values import static_value
from pir.tracing.tracer import DynamicList, Tracer, active_trace, lift

_VIEWS: dict[str, type[views.View]] = {
    **dict.fromkeys(("transpose", "permute_dims", "matrix_transpose"), views.Permuted),
    **dict.fromkeys(("swapaxes", "moveaxis"), views.Permuted),
    **dict.fromkeys(("reshape", "ravel", "squeeze", "expand_dims", "real"), views.Reshaped),
    **dict.fromkeys(("atleast_1d", "atleast_2d"), views.Reshaped),
    **dict.fromkeys(("flip", "flipud", "fliplr", "rot90"), views.View),
    **dict.fromkeys(("diagonal", "broadcast_to"), views.ReadOnly),
}
_MAY_BE_VIEWS = {"split", "array_split", "unstack", "broadcast_arrays", "einsum", "diag"}
FROM_SHAPE = {"zeros", "ones", "empty", "full", "eye", "identity", "ndarray"}
"""The functions that make an array from a shape."""
_FROM_ARRAY = {"zeros_like", "ones_like", "empty_like", "full_like"}
_SIZED = {*FROM_SHAPE, "reshape", "arange", "linspace", "tile", "repeat", "broadcast_to", "pad"}
_REDUCTIONS = {
    "add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min",
    "logical_and": "all", "logical_or": "any",
}  # fmt: skip
_ACCUMULATIONS = {"add": "cumsum", "multiply": "cumprod"}
_LARGEST_CONSTANT = 32
_AT = {"add", "subtract", "multiply", "divide", "power", "maximum", "minimum"}


def as_traced(result: Any) -> Any:
    """Replace each array in a result that NumPy has just computed by a new traced array."""

    def traced(x: Any) -> Any:
        if type(x) is not np.ndarray or x.dtype.kind not in "biuf" or x.itemsize > 8:
            return x
        trace, plain = active_trace(), x.astype(x.dtype.newbyteorder("="), "C")
        if x.size <= _LARGEST_CONSTANT:
            made = trace.wrap(trace.builder.constant(plain))
        else:
            made = lift(trace.external(plain, TensorType(x.shape, plain.dtype)))
        made.is_array, made.cell.is_row_major = True, x.flags.c_contiguous
        return made

    leaves, structure = trees.flatten(result)
    return structure.unflatten(map(traced, leaves)) if np.ndarray in map(type, leaves) else result


def on_constants(function: Any, args: Any, kwargs: Any, why: str) -> Any:
    """Call a function that cannot be traced. Its arguments must be static, or `why` is raised."""

    def plain(x: Any) -> Any:
        if not isinstance(x, Tracer | DynamicList | Sharded):
            return x
        if (value := static_value(_as_tracer(x))) is None:
            raise UnsupportedError(why, caller())
        return value

    leaves, structure = trees.flatten((args, kwargs))
    args, kwargs = structure.unflatten([plain(x) for x in leaves])
    return as_traced(function(*args, **kwargs))


def _as_tracer(x: Any) -> Tracer:
    return x if isinstance(x, Tracer) else lift(x)


def _static_size(size: Any) -> Any:
    """Replace a traced size by a plain int if it is static, since static shapes run faster."""
    if isinstance(size, tuple | list):
        return [_static_size(n) for n in size]
    is_size = isinstance(size, Tracer) and not size.ndim and size.dtype.kind in "iu"
    return value if is_size and (value := static_value(size)) is not None else size


def _finish(result: Any, out: Any, where: Any) -> Any:
    (out,) = out if isinstance(out, tuple) else (out,)
    if out is None:
        return result
    return views.store(out, result if where is True else xp.where(where, result, out))


@located
def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, options = ufunc.__name__, dict(kwargs)
    function = (_NUMPY if getattr(np, name, None) is ufunc else _SPECIAL).get(name)
    out = options.pop("out", None)
    if method == "__call__" and len(args) > ufunc.nin:
        args, out = args[: ufunc.nin], args[ufunc.nin]
    where = options.pop("where", True) if out is not None else True
    if function and method in ("__call__", "outer") and set(options) <= {"dtype"}:
        if options.get("dtype") is not None:
            args = tuple(xp.asarray(x, options["dtype"]) for x in args)
        if method == "outer":
            args = lift(args[0])[(..., *[None] * lift(args[1]).ndim)], args[1]
        result = function(*args)
        if isinstance(result, Tracer):
            result = lift(result)
            result.weak, result.cell.is_row_major = False, all(map(is_row_major, args))
        return _finish(result, out, where)
    if along := {"reduce": _REDUCTIONS, "accumulate": _ACCUMULATIONS}.get(method, {}).get(name):
        options = options if args[1:] else {"axis": 0, **options}
        return _finish(getattr(xp, along)(*args, **options), out, where)
    if method == "at" and name in _AT:
        place = At(args[0], args[1])
        return views.assign(args[0], ..., getattr(place, name.removesuffix("imum"))(*args[2:]))
    use = name if method == "__call__" else f"{name}.{method}"
    why = f"this use of the ufunc {use} cannot be traced: pir.numpy does not have it"
    return on_constants(getattr(ufunc, method), args, kwargs, why)


def _same_if_possible(x: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    is_same = isinstance(x, Tracer) and x.is_array and (dtype is None or x.dtype == dtype)
    return x if is_same and not copy else _array(x, dtype)


def _array(x: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0) -> Any:
    if not copy:
        return _same_if_possible(x, dtype)
    made = xp.asarray(x, dtype)
    made = lift(made[(None,) * (ndmin - made.ndim)])
    made.is_array, made.cell.is_row_major = True, order == "C" or (order != "F" and is_row_major(x))
    return made


def _contiguous(x: Any, dtype: Any = None) -> Any:
    made = _same_if_possible(x, dtype)
    if made is not x or views.is_contiguous(x):
        return made
    return _maybe_shared(_array(x, order="C"), x)


def _maybe_shared(result: Any, *sources: Any) -> Any:
    for x in trees.flatten(result)[0]:
        if isinstance(x, Tracer) and x.is_array:
            active_trace().mark_overlap(x.cell, [s.cell for s in sources if isinstance(s, Tracer)])
    return result


def _fill_diagonal(a: Tracer, val: Any) -> None:
    steps = xp.arange(a.shape[0] if a.ndim > 2 else np.minimum(*a.shape))
    a[(steps,) * a.ndim] = val


def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    _finish(src, dst, where)


def _fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*as_traced(tuple(np.indices(shape, dtype))), **kwargs)


def _create(name: str, *args: Any, order: str = "C", **kwargs: Any) -> Any:
    made = getattr(xp, name)(*args, **kwargs)
    made.is_array = True
    made.cell.is_row_major = order == "C" and (name in FROM_SHAPE or is_row_major(args[0]))
    return made


_OVERRIDES: dict[str, Callable[..., Any]] = {
    "array": _array,
    "asanyarray": _same_if_possible,
    "asarray": _same_if_possible,
    "ascontiguousarray": _contiguous,
    "copy": lambda a, order="K": _array(a, order=order),
    "copyto": _copyto,
    "fill_diagonal": _fill_diagonal,
    "fromfunction": _fromfunction,
    "iscomplexobj": lambda x: False,
    "isscalar": lambda x: not _as_tracer(x).is_array,
    **{name: partial(_create, name) for name in FROM_SHAPE | _FROM_ARRAY},
    "ndarray": partial(_create, "empty"),
}


_NUMPY = {name: x for name, x in vars(xp).items() if not name.startswith("_")} | _OVERRIDES
_LINALG = {name: getattr(linalg, name) for name in linalg.__all__}
_SPECIAL = {name: getattr(special, name) for name in special.__all__}
_SCIPY_LINALG: dict[str, Callable[..., Any]] = {
    "cholesky": lambda a, lower=False: linalg.cholesky(a, upper=not lower),
    "det": lambda a: linalg.det(a),
    "inv": lambda a: linalg.inv(a),
    "norm": linalg.norm,
    "solve": lambda a, b: linalg.solve(a, b),
    "solve_triangular": linalg.solve_triangular,
}
"""The functions of `scipy.linalg` that pir has, with the arguments that it supports."""


def _view(name: str, function: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    if not (isinstance(x, Tracer) and x.is_array) or (name.startswith("atleast") and args):
        return _maybe_shared(function(x, *args, **kwargs), *args)
    is_plain = "F" not in (kwargs.get("order"), *(a for a in args if isinstance(a, str)))
    if name in ("reshape", "ravel") and not (is_plain and views.is_contiguous(x)):
        return _maybe_shared(lift(function(x, *args, **kwargs)), x)  # NumPy may copy, or may not
    return views.viewed(_VIEWS[name](x, lambda base: function(base, *args, **kwargs)))


@cache
def _parameters(function: Any) -> list[str]:
    """NumPy's names for the arguments that can be given by position."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ["shape"] if function.__name__ in FROM_SHAPE else []
    return [p.name for p in listed if p.kind <= p.POSITIONAL_OR_KEYWORD]


_signature = cache(inspect.signature)


def _counterpart(function: Any) -> Any:
    """pir's version of a function of NumPy or SciPy, or None."""
    name, module = function.__name__, function.__module__ or ""
    if module.startswith("scipy.special"):
        return _SPECIAL.get(name)
    if module.startswith("scipy.linalg"):
        return _SCIPY_LINALG.get(name)
    if module == "numpy.linalg":
        return _LINALG.get(name)
    return _NUMPY.get(name) if getattr(np, name, None) is function else None


@located
def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, own = function.__name__, _counterpart(function)
    spelled = f"{(function.__module__ or 'numpy').partition('._')[0]}.{name}"
    if own is None:
        why = f"{spelled} cannot be traced: pir.numpy does not have it"
        return on_constants(function, args, kwargs, why)
    given, options, names = list(args), dict(kwargs), _parameters(function)
    while len(given) < len(names) and names[len(given)] in options and len(given) < 2:
        given.append(options.pop(names[len(given)]))
    if "out" in names[: len(given)]:
        at = names.index("out")
        options.update(zip(names[at:], given[at:], strict=True))
        del given[at:]
    out = options.pop("out", None)
    try:
        _signature(own).bind(*given, **options)
    except TypeError as error:
        why = f"this use of {spelled} cannot be traced: {error}"
        return on_constants(function, args, kwargs, why)
    if name in _SIZED:
        given = list(map(_static_size, given))
    result = _view(name, own, *given, **options) if name in _VIEWS else own(*given, **options)
    if name in _MAY_BE_VIEWS and (name != "einsum" or len(given) == 2):
        result = _maybe_shared(trees.map_leaves(lift, result), *given)
    elif isinstance(result, Tracer) and name not in _VIEWS and name not in _OVERRIDES:
        result = lift(result)
    return _finish(result, out, True)
