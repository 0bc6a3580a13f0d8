"""What the functions of NumPy and SciPy do when they meet a traced array.

Most map to the functions of `pir.numpy`. This module adds `out=` and in-place writes,
`_aliasing.py` the views, and `_ufuncs.py` the keywords and methods of ufuncs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from pir.errors import NeedsPythonError, UnsupportedError, located
from pir.ir.dtypes import is_complex
from pir.numpy import _aliasing as aliasing
from pir.numpy import _fft as fft
from pir.numpy import _functions as xp
from pir.numpy import _linalg as linalg
from pir.numpy import _meanings as meanings
from pir.numpy import _others as others
from pir.numpy import _views as views
from pir.numpy._arguments import require
from pir.numpy._layouts import laid_out
from pir.numpy._libraries import no_version, public_name, public_package, versions_in
from pir.numpy._signatures import lacking, parameters_of, read_call, untraceable
from pir.numpy._ufuncs import into
from pir.numpy._untraced import as_traced, if_static
from pir.tracing.static_values import static_value
from pir.tracing.tracer import Tracer, is_weak, lift

FROM_SHAPE = {"zeros", "ones", "empty", "full", "eye", "identity", "ndarray"}
"""The functions that make an array from a shape."""
_SIZED = {
    *FROM_SHAPE,
    "reshape",
    "arange",
    "linspace",
    "tile",
    "repeat",
    "broadcast_to",
    "pad",
    "histogram",
}
_TOTALS = {
    *("cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "mean", "nanmean", "nansum"),
    *("prod", "std", "sum", "trace", "var"),
}
"""These accumulate in the dtype of `out`."""


def _static_size(size: Any) -> Any:
    """Replace a traced size by a plain int if it is static, since static shapes run faster."""
    if isinstance(size, tuple | list):
        return [_static_size(n) for n in size]
    is_size = isinstance(size, Tracer) and not size.ndim and size.dtype.kind in "iu"
    return value if is_size and (value := static_value(size, is_size=True)) is not None else size


def _fill_diagonal(a: Tracer, val: Any) -> None:
    steps = xp.arange(a.shape[0] if a.ndim > 2 else np.minimum(*a.shape))
    a[(steps,) * a.ndim] = views.cycled(val, steps) if xp.ndim(val) else val


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    is_number = is_weak(src) and xp.result_type(dst, src) == dst.dtype
    views.store(dst, xp.asarray(src, dst.dtype if is_number else None), where, casting)


def _fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*as_traced(tuple(np.indices(shape, dtype))), **kwargs)


def _put(a: Tracer, ind: Any, v: Any, mode: str = "raise") -> None:
    a.flat[xp.take(xp.arange(a.size), ind, mode=mode)] = v


def _putmask(a: Tracer, /, mask: Any, values: Any) -> None:
    _fill_where(a, xp.ravel(mask), values, xp.arange(a.size))


def _place(arr: Tracer, mask: Any, vals: Any) -> None:
    _fill_where(arr, xp.ravel(mask), vals, xp.cumsum(xp.astype(mask, bool)) - 1)


def _fill_where(a: Tracer, mask: Tracer, values: Any, positions: Tracer) -> None:
    # There may be no values, if the mask holds nowhere.
    values = xp.ravel(xp.asarray(values, a.dtype))
    values = require((values.size > 0) | ~xp.any(mask), values, "expected a value to put in place")
    new = xp.pad(values, (0, 1))[positions % xp.maximum(values.size, 1)].reshape(a.shape)
    a[...] = xp.where(mask.reshape(a.shape), new, a)


def _from_shape(name: str) -> Callable[..., Any]:
    def create(shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
        return aliasing.created(getattr(xp, name)(shape, dtype, device=device), order)

    return create


def _full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    return aliasing.created(xp.full(shape, fill_value, dtype, device=device), order)


def _eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    return aliasing.created(xp.eye(N, M, k, dtype, device=device), order)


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
    def create(
        a: Any,
        dtype: Any = None,
        order: Any = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Any = None,
    ) -> Any:
        return _full_like(a, fill_value, dtype, order, subok, shape, device=device)

    return create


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
    "iscomplexobj": lambda x: is_complex(lift(x).dtype),
    "isrealobj": lambda x: not is_complex(lift(x).dtype),
    "isscalar": lambda x: not (x if isinstance(x, Tracer) else lift(x)).is_array,
    "may_share_memory": _needs_addresses,
    "ndarray": _from_shape("empty"),
    "ones": _from_shape("ones"),
    "ones_like": _filled_like(1),
    "place": _place,
    "put": _put,
    "putmask": _putmask,
    "shares_memory": _needs_addresses,
    "tri": lambda N, M=None, k=0, dtype=None: aliasing.created(xp.tri(N, M, k, dtype)),
    "zeros": _from_shape("zeros"),
    "zeros_like": _filled_like(0),
}
"""Where NumPy's function does more than that of `pir.numpy`, whose results are always new."""

_NUMPY = {name: x for name, x in vars(xp).items() if not name.startswith("_")}
_NUMPY |= _OVERRIDES | others.FUNCTIONS
_LINALG = {name: getattr(linalg, name) for name in linalg.__all__} | aliasing.LINALG
_FFT = {name: getattr(fft, name) for name in fft.__all__}
_SUBPACKAGES = {
    "numpy.linalg": _LINALG,
    "numpy.fft": _FFT,
    "numpy.lib.stride_tricks": {"sliding_window_view": others.sliding_window_view},
}
_MODELLED = {*_OVERRIDES.values(), *aliasing.LINALG.values(), others.sliding_window_view}
"""These see to their results' layouts themselves."""


def counterpart(function: Any) -> Any:
    """pir's version of a function of NumPy or SciPy, or None."""
    name, package = function.__name__, public_package(function)
    if versions := versions_in(package):
        return versions.get(name)
    if package in _SUBPACKAGES:
        return _SUBPACKAGES[package].get(name)
    return _NUMPY.get(name) if getattr(np, name, None) is function else None


@located
def call_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if meanings.are_involved([args, *kwargs.values()]):
        return meanings.call(function, args, kwargs, partial(call_function, function))
    name, own = function.__name__, counterpart(function)
    spelled = f"{public_package(function) or 'numpy'}.{name}"
    if own is None:
        if (result := if_static(function, args, kwargs)) is not NotImplemented:
            return result
        meanings.refuse_conversion(spelled)
        raise UnsupportedError(no_version(public_name(function)))
    ours = parameters_of(own)
    theirs = parameters_of(function) or ours
    given, options = read_call(theirs, ours, args, kwargs)
    out = options.pop("out", None) if "out" in theirs or theirs is ours else None
    if names := lacking(theirs, ours, options):
        return untraceable(function, spelled, names, args, kwargs)
    if name in _SIZED:
        given, options = _static_size(given), {key: _static_size(x) for key, x in options.items()}
    (out,) = out if isinstance(out, tuple) else (out,)
    if out is not None and name in _TOTALS:
        return into(out, own, *given, **options)
    try:
        result = own(*given, **options)
    except NeedsPythonError:
        if (
            spelled.startswith("numpy")
            or (result := if_static(function, args, kwargs)) is NotImplemented
        ):
            raise
        return result
    if out is not None:
        return views.store(out, result)
    return result if own in _MODELLED else laid_out(spelled, result, [*given, *options.values()])
