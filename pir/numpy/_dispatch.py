"""What the functions of NumPy and SciPy do when they meet a traced array.

Most map to the functions of `pir.numpy`. This module adds `out=` and in-place writes, and
`_aliasing.py` the views.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np

from pir.errors import NeedsPythonError, UnsupportedError, located
from pir.numpy import _aliasing as aliasing
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy import _meanings as meanings
from pir.numpy import _special as special
from pir.numpy import _views as views
from pir.numpy._indexing import At
from pir.numpy._layouts import laid_out, of_ufunc
from pir.numpy._untraced import as_traced as as_traced
from pir.numpy._untraced import if_static, on_constants
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, lift

FROM_SHAPE = {"zeros", "ones", "empty", "full", "eye", "identity", "ndarray"}
"""The functions that make an array from a shape."""
_SIZED = {*FROM_SHAPE, "reshape", "arange", "linspace", "tile", "repeat", "broadcast_to", "pad"}
_REDUCTIONS = {
    "add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min",
    "logical_and": "all", "logical_or": "any",
}  # fmt: skip
_ACCUMULATIONS = {"add": "cumsum", "multiply": "cumprod"}
_AT = {"add", "subtract", "multiply", "divide", "power", "maximum", "minimum"}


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
    if meanings.are_involved([args, *kwargs.values()]):
        traced = partial(call_ufunc, ufunc, method)
        if method == "__call__" and not kwargs and len(args) == ufunc.nin and ufunc.nout == 1:
            return meanings.elementwise(ufunc.__name__, ufunc, lambda *xs: traced(xs, {}), args)
        return meanings.call(getattr(ufunc, method), args, kwargs, traced)
    name, options = ufunc.__name__, dict(kwargs)
    function = (_NUMPY if getattr(np, name, None) is ufunc else _SPECIAL).get(name)
    out = options.pop("out", None)
    if method == "__call__" and len(args) > ufunc.nin:
        args, out = args[: ufunc.nin], args[ufunc.nin]
    where = options.pop("where", True) if out is not None else True
    if function and method in ("__call__", "outer") and set(options) <= {"dtype", "order"}:
        if options.get("dtype") is not None:
            args = tuple(xp.asarray(x, options["dtype"]) for x in args)
        if method == "outer":
            args = lift(args[0])[(..., *[None] * lift(args[1]).ndim)], args[1]
        result = function(*args)
        if isinstance(result, Tracer):
            result = lift(result)
            result.weak = False
            result.cell.layout = of_ufunc(name, result, args, options.get("order"))
        return _finish(result, out, where)
    if along := {"reduce": _REDUCTIONS, "accumulate": _ACCUMULATIONS}.get(method, {}).get(name):
        options = options if args[1:] else {"axis": 0, **options}
        result = laid_out(f"numpy.{along}", getattr(xp, along)(*args, **options), args)
        return _finish(result, out, where)
    if method == "at" and name in _AT:
        place = At(args[0], args[1])
        return views.assign(args[0], ..., getattr(place, name.removesuffix("imum"))(*args[2:]))
    use = name if method == "__call__" else f"{name}.{method}"
    why = f"this use of the ufunc {use} cannot be traced: pir.numpy does not have it"
    return on_constants(getattr(ufunc, method), args, kwargs, why)


def _fill_diagonal(a: Tracer, val: Any) -> None:
    steps = xp.arange(a.shape[0] if a.ndim > 2 else np.minimum(*a.shape))
    a[(steps,) * a.ndim] = val


def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    _finish(src, dst, where)


def _fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*as_traced(tuple(np.indices(shape, dtype))), **kwargs)


def _put(a: Tracer, ind: Any, v: Any, mode: str = "raise") -> None:
    a.flat[xp.take(xp.arange(a.size), ind, mode=mode)] = v


def _putmask(a: Tracer, /, mask: Any, values: Any) -> None:
    _fill_where(a, xp.ravel(mask), values, xp.arange(a.size))


def _place(arr: Tracer, mask: Any, vals: Any) -> None:
    _fill_where(arr, xp.ravel(mask), vals, xp.cumsum(xp.astype(mask, bool)) - 1)


def _fill_where(a: Tracer, mask: Tracer, values: Any, positions: Tracer) -> None:
    new = views.cycled(xp.asarray(values, a.dtype), positions).reshape(a.shape)
    a[...] = xp.where(mask.reshape(a.shape), new, a)


def _from_shape(name: str) -> Callable[..., Any]:
    def create(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
        return aliasing.created(getattr(xp, name)(shape, dtype, device=device), order)

    return create


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", **device: Any) -> Any:
    return aliasing.created(xp.full(shape, fill_value, dtype, **device), order)


def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None, order: Any = "C", **at: Any) -> Any:
    return aliasing.created(xp.eye(N, M, k, dtype, **at), order)


def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    made = xp.full_like(a, fill_value, dtype, shape=shape, device=device)
    return aliasing.created(made, order, like=a)


def _filled_like(fill_value: int) -> Callable[..., Any]:
    return lambda a, *args, **kwargs: _full_like(a, fill_value, *args, **kwargs)


def _needs_addresses(a: Any, b: Any, /, max_work: Any = None) -> NoReturn:
    raise NeedsPythonError("a traced array has no address to compare; keep a flag that says so")


_OVERRIDES: dict[str, Callable[..., Any]] = {
    **aliasing.FUNCTIONS,
    "copyto": _copyto,
    "empty": _from_shape("empty"),
    "empty_like": _filled_like(0),
    "eye": _eye,
    "fill_diagonal": _fill_diagonal,
    "fromfunction": _fromfunction,
    "full": _full,
    "full_like": _full_like,
    "iscomplexobj": lambda x: False,
    "isscalar": lambda x: not (x if isinstance(x, Tracer) else lift(x)).is_array,
    "may_share_memory": _needs_addresses,
    "ndarray": _from_shape("empty"),
    "ones": _from_shape("ones"),
    "ones_like": _filled_like(1),
    "place": _place,
    "put": _put,
    "putmask": _putmask,
    "shares_memory": _needs_addresses,
    "zeros": _from_shape("zeros"),
    "zeros_like": _filled_like(0),
}
"""Where NumPy's function does more than that of `pir.numpy`, whose results are always new."""

_NUMPY = {name: x for name, x in vars(xp).items() if not name.startswith("_")} | _OVERRIDES
_LINALG = {name: getattr(linalg, name) for name in linalg.__all__} | aliasing.LINALG
_MODELLED = {*_OVERRIDES.values(), *aliasing.LINALG.values()}
"""These see to their results' layouts themselves."""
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
    if meanings.are_involved([args, *kwargs.values()]):
        return meanings.call(function, args, kwargs, partial(call_function, function))
    name, own = function.__name__, _counterpart(function)
    spelled = f"{(function.__module__ or 'numpy').partition('._')[0]}.{name}"
    if own is None:
        if (result := if_static(function, args, kwargs)) is not NotImplemented:
            return result
        meanings.refuse_conversion(spelled)
        raise UnsupportedError(f"{spelled} cannot be traced: pir.numpy does not have it")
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
    result = own(*given, **options)
    if own not in _MODELLED:
        result = laid_out(spelled, result, [*given, *options.values()])
    return _finish(result, out, True)
