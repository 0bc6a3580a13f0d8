"""The compiled part of `find_peaks`. SciPy's own Python then selects by height or threshold."""

from typing import Any

from pir import numpy as xp


def _local_maxima_1d(x: Any) -> tuple[Any, Any, Any]:
    """The middle, the first and the last place of each level stretch between a rise and a fall."""
    changes = xp.flatnonzero(x[1:] != x[:-1])
    before, after = changes[:-1], changes[1:]
    is_peak = (x[before] < x[before + 1]) & (x[after] > x[after + 1])
    first, last = before[is_peak] + 1, after[is_peak]
    return (first + last) // 2, first, last
