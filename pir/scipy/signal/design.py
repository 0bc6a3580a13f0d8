"""Filters designed for a traced frequency, by capturing SciPy's own Python."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from scipy import signal

from pir import numpy as xp
from pir.capture.numerics import own_source
from pir.numpy._untraced import unless_static
from pir.tracing.tracer import lift


def _with_real_coefficients(design: Callable[..., Any]) -> Callable[..., Any]:
    """SciPy finds that they are real by looking at them, which would leave them complex here."""

    @unless_static(design)
    @wraps(design)
    def version(*args: Any, **kwargs: Any) -> Any:
        made = own_source(design)(*args, **kwargs)
        given = signature(design).bind(*args, **kwargs).arguments
        if given.get("output", "ba") != "ba":
            return made
        count = -1 if given.get("analog") else given["N"] * lift(given["Wn"]).size + 1
        return tuple(xp.reshape(xp.real(x), count) for x in made)

    return version


butter, cheby1, cheby2 = map(_with_real_coefficients, (signal.butter, signal.cheby1, signal.cheby2))
