"""SciPy's private helpers for piecewise formulas, which pick elements out by a mask.

These compute every piece for all elements instead, so that shapes stay static.
"""

from typing import Any

from pir.capture.functions import call
from pir.numpy import _functions as numpy

__all__ = ["_lazyselect", "_lazywhere", "apply_where"]


def apply_where(
    cond: Any, args: Any, f1: Any, f2: Any = None, /, *, fill_value: Any = None, xp: Any = None
) -> Any:
    return _lazywhere(cond, args if isinstance(args, tuple) else (args,), f1, fill_value, f2)


def _lazywhere(cond: Any, arrays: Any, f: Any, fillvalue: Any = None, f2: Any = None) -> Any:
    return _lazyselect([cond], [f], arrays, fillvalue if f2 is None else call(f2, *arrays))


def _lazyselect(condlist: Any, choicelist: Any, arrays: Any, default: Any = 0) -> Any:
    """Where several conditions hold, the last one counts."""
    result = default
    for condition, piece in zip(condlist, choicelist, strict=True):
        result = numpy.where(condition, call(piece, *arrays), result)
    return numpy.broadcast_arrays(result, *arrays)[0]
