"""The layouts that NumPy gives to the new arrays that its functions compute."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pir.tracing.layouts import Layout, dense, iteration_order
from pir.tracing.tracer import Tracer, lift

_REUSED_FROM = 256 * 1024
"""From this many bytes on, an operator may write its result over a temporary operand."""


def _numpy(names: str) -> set[str]:
    return {f"numpy.{name}" for name in names.split()}


_ROW_MAJOR = _numpy("identity indices linalg.inv linalg.solve meshgrid outer repeat take vander")
_ELEMENTWISE = _numpy("clip isclose sinc where")
_KEEP_ROW_MAJOR = _ELEMENTWISE | _numpy(
    "all amax amin any append argmax argmin argsort around column_stack concat concatenate "
    "cumprod cumsum cumulative_prod cumulative_sum diag diff dot dstack hstack kron max mean min "
    "nan_to_num pad prod roll round sort stack std sum tensordot tile tril triu var vstack"
)
"""Their results are row-major if the axes of all their arguments are in that order."""


def layout_of(x: Any) -> Layout:
    if isinstance(x, Tracer):
        return x.layout
    if isinstance(x, np.ndarray):
        return Layout.of(x)
    return dense(() if isinstance(x, int | float | complex | np.generic) else lift(x).type.shape)


def may_be_reordered(x: Any) -> bool:
    """Whether a row-major copy of `x` may have its elements in another order in memory."""
    return isinstance(x, Tracer | np.ndarray) and not layout_of(x).is_ordered


def of_ufunc(name: str, result: Tracer, operands: Sequence[Any], order: Any = None) -> Layout:
    shape, order = result.type.shape, (order or "K").upper()
    if len(shape) < 2 or order in "CF":
        return dense(shape).copied(order)
    layouts = list(map(layout_of, operands))
    if all(x.is_ordered for x in layouts) or (name == "matmul" and len(shape) == 2):
        return dense(shape) if order == "K" or name == "matmul" else Layout(shape, None)
    axes = iteration_order(len(shape), layouts)
    if axes is None or order != "K" or name in ("matmul", "vecdot"):
        return Layout(shape, None)
    made = dense(shape, axes)
    if result.type.is_static and math.prod(shape) * result.dtype.itemsize < _REUSED_FROM:
        return made
    is_agreed = all(x.copied("K") == made for x in layouts if sum(n != 1 for n in x.shape) > 1)
    return made if is_agreed else Layout(shape, None)


def _arrays(arguments: Sequence[Any]) -> Iterator[Any]:
    for x in arguments:
        if isinstance(x, tuple | list):
            yield from _arrays(x)
        elif isinstance(x, Tracer | np.ndarray):
            yield x


def laid_out(name: str, result: Any, arguments: Sequence[Any]) -> Any:
    """What a function of `pir.numpy` returned, as the new arrays of NumPy's function `name`."""
    if type(result) in (tuple, list) and name in _ROW_MAJOR:
        return type(result)(laid_out(name, x, arguments) for x in result)
    if not isinstance(result, Tracer):
        return result
    made = lift(result)
    if made.ndim > 1 and name in _ELEMENTWISE and len(arrays := [*_arrays(arguments)]) > 0:
        is_whole = not any(isinstance(x, tuple | list) for x in arguments)
        made.cell.layout = of_ufunc(name, made, arrays) if is_whole else made.layout
    elif made.ndim > 1:
        is_kept = name in _KEEP_ROW_MAJOR and not any(map(may_be_reordered, _arrays(arguments)))
        made.cell.is_row_major = is_kept or name in _ROW_MAJOR
    return made
