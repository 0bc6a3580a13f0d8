"""NumPy's and SciPy's ufuncs and their methods, with the keywords that they all share."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import numpy as np

from pir.errors import InputError, TypeMismatchError, located
from pir.ir.dtypes import BOOL, as_dtype
from pir.numpy import _functions as xp
from pir.numpy import _meanings as meanings
from pir.numpy._arguments import option
from pir.numpy._indexing import At
from pir.numpy._layouts import laid_out, of_ufunc
from pir.numpy._libraries import no_version, public_name, public_package, versions_in
from pir.numpy._others import UFUNCS, running_extremum
from pir.numpy._signatures import parameters_of, untraceable, without_defaults
from pir.numpy._untraced import on_constants
from pir.numpy._views import assign, store
from pir.tracing.tracer import Tracer, is_weak, lift

_REDUCTIONS = {
    "add": xp.sum, "multiply": xp.prod, "maximum": xp.max, "minimum": xp.min,
    "logical_and": xp.all, "logical_or": xp.any,
}  # fmt: skip
_ACCUMULATIONS: dict[str, Callable[..., Any]] = {
    "add": xp.cumsum,
    "multiply": xp.cumprod,
    **{name: partial(running_extremum, name) for name in ("maximum", "minimum")},
}
_KEYWORDS = {"out", "where", "casting", "order", "dtype", "subok", "signature"}
_UPDATES = {"add", "subtract", "multiply", "divide", "power", "maximum", "minimum"}


def _counterpart(ufunc: np.ufunc) -> Any:
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return getattr(xp, name, None) or UFUNCS.get(name)
    return versions_in(public_package(ufunc)).get(name)


def _outputs(ufunc: np.ufunc, out: Any) -> tuple[Any, ...]:
    outputs = out if isinstance(out, tuple) else (out,)
    if len(outputs) > ufunc.nout:
        raise InputError(f"expected at most {ufunc.nout} arrays as `out`, found {len(outputs)}")
    return outputs + (None,) * (ufunc.nout - len(outputs))


def _in_loop_dtypes(ufunc: np.ufunc, operands: Sequence[Any], **choice: Any) -> list[Any]:
    """Convert the operands to the dtypes of the loop that NumPy would choose."""
    kinds = [type(lift(x).dtype.type().item()) if is_weak(x) else lift(x).dtype for x in operands]
    dtypes = (*(BOOL if kind is bool else kind for kind in kinds), *[None] * ufunc.nout)
    try:
        loop = ufunc.resolve_dtypes(dtypes, **choice)
    except TypeError as error:
        raise TypeMismatchError(str(error)) from None
    # A comparison is exact even with a Python int that the loop's dtype could not hold.
    is_exact = loop[-1] == BOOL and loop[0].kind in "iu"
    pairs = zip(operands, loop, strict=False)
    return [x if is_exact and is_weak(x) else xp.asarray(x, dtype) for x, dtype in pairs]


def _call(
    ufunc: np.ufunc,
    *operands: Any,
    out: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
    dtype: Any = None,
    subok: bool = True,
    signature: Any = None,
    **axis: Any,
) -> Any:
    if len(operands) > ufunc.nin:
        operands, out = operands[: ufunc.nin], operands[ufunc.nin :]
    if dtype is not None:
        signature = (None,) * ufunc.nin + (as_dtype(dtype),) * ufunc.nout
    if signature is not None:
        operands = (*_in_loop_dtypes(ufunc, operands, signature=signature, casting=casting),)
    elif casting != "same_kind" or public_package(ufunc) != "numpy":
        operands = (*_in_loop_dtypes(ufunc, operands, casting=casting),)
    order = option(str(order or "K").upper(), "order", [*"CFAK"])

    def finished(result: Any, out: Any) -> Tracer:
        if out is not None:
            return store(out, result, where, casting)
        made = lift(result if where is True else xp.where(where, result, xp.zeros_like(result)))
        made.weak = False
        made.cell.layout = of_ufunc(ufunc.__name__, made, operands, order)
        return made

    results, outputs = _counterpart(ufunc)(*operands, **axis), _outputs(ufunc, out)
    return tuple(map(finished, results, outputs)) if outputs[1:] else finished(results, *outputs)


def _outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    a, b = xp.asarray(a), xp.asarray(b)
    return _call(ufunc, a[(..., *[None] * b.ndim)], b, **options)


def into(out: Any, function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Tracer:
    """A reduction that is written into `out`. It accumulates in that dtype, if it is the wider."""
    if "dtype" in parameters_of(function) and options.get("dtype") is None:
        options["dtype"] = xp.result_type(xp.asarray(x), out)
    return store(out, function(x, *args, **options), casting="unsafe")


def _folded(function: Callable[..., Any], x: Any, out: Any, **options: Any) -> Any:
    (out,) = out if isinstance(out, tuple) else (out,)
    if "dtype" not in parameters_of(function):
        x = xp.asarray(x, options.pop("dtype"))
    if out is not None:
        return into(out, function, x, **options)
    return laid_out(
        f"numpy.{getattr(function, 'func', function).__name__}", function(x, **options), [x]
    )


def _reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    function = _REDUCTIONS[ufunc.__name__]
    options = {"axis": axis, "dtype": dtype, "keepdims": keepdims, "where": where}
    if "initial" in parameters_of(function):
        options["initial"] = initial
    elif initial is not None:
        return _call(ufunc, _folded(function, array, None, **options), initial, out=out)
    return _folded(function, array, out, **options)


def _accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    return _folded(_ACCUMULATIONS[ufunc.__name__], array, out, axis=axis or 0, dtype=dtype)


def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any, /) -> None:
    assign(a, ..., getattr(At(a, indices), ufunc.__name__.removesuffix("imum"))(b))


_METHODS: dict[str, tuple[Any, Container[str] | None]] = {
    "__call__": (_call, None),
    "outer": (_outer, None),
    "reduce": (_reduce, _REDUCTIONS),
    "accumulate": (_accumulate, _ACCUMULATIONS),
    "at": (_at, _UPDATES),
}
"""pir's version of each method, and the ufuncs that have it. None stands for all."""


@located
def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, real = ufunc.__name__, getattr(ufunc, method)
    if meanings.are_involved([args, *kwargs.values()]):
        traced = partial(call_ufunc, ufunc, method)
        if method == "__call__" and not kwargs and len(args) == ufunc.nin and ufunc.nout == 1:
            return meanings.elementwise(name, ufunc, lambda *xs: traced(xs, {}), args)
        return meanings.call(real, args, kwargs, traced)
    spelled = public_name(ufunc) + ("" if method == "__call__" else f".{method}")
    function = _counterpart(ufunc)
    own, names = _METHODS.get(method, (None, ()))
    if function is None or (names is not None and name not in names):
        return on_constants(real, args, kwargs, no_version(spelled))
    if names is not None:
        return own(ufunc, *args, **kwargs)
    options = without_defaults(parameters_of(ufunc), kwargs)
    known = {*_KEYWORDS, *parameters_of(function)}
    if unknown := [each for each in options if each not in known]:
        return untraceable(real, spelled, unknown, args, kwargs)
    return own(ufunc, *args, **options)
