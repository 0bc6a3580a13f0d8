"""Probabilities that have no closed form, by quadrature."""

from collections.abc import Callable
from typing import Any

from pir.api.control_flow import fori_loop
from pir.numpy import _functions as xp


def integral(f: Callable[..., Any], low: Any, high: Any, *parameters: Any) -> Any:
    """Of `f(x, *parameters)`, for each element. It is 0 unless `low < high` and all are numbers."""
    from pir.scipy.integrate import quad  # few distributions need it, and it is slow to import

    arrays = xp.broadcast_arrays(xp.astype(low, float), xp.astype(high, float), *parameters)
    columns = [xp.ravel(x) for x in arrays]

    def fill(i: Any, totals: Any) -> Any:
        a, b, *rest = (x[i] for x in columns)
        is_due = (a < b) & ~xp.any(xp.isnan([a, *rest]))
        a, b = xp.where(is_due, a, 0.0), xp.where(is_due, b, 0.0)
        return totals.at[i].set(quad(f, a, b, (*rest,), epsabs=1e-300, epsrel=1e-11, limit=200)[0])

    return fori_loop(0, columns[0].size, fill, xp.zeros_like(columns[0])).reshape(arrays[0].shape)
