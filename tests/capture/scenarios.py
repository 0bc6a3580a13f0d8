"""Runs a scenario with Python and with `pir.jit`, and compares all that it yields and says.

A scenario is a generator function. It takes `jit`, which for Python changes nothing.
"""

import contextlib
import functools
import io
import warnings

import numpy as np
import pytest

import pir

RETRACED, PLAIN = "traced again at every call", "as plain Python"


def plain(x):
    """A copy that compares equal if the values do, give or take rounding."""
    if isinstance(x, np.ndarray | np.generic):
        return plain(x.tolist())
    if isinstance(x, dict):
        return [(key, plain(value)) for key, value in x.items()]
    if isinstance(x, tuple | list):
        return [plain(part) for part in x]
    return f"{x:.11g}" if isinstance(x, int | float) and not isinstance(x, bool) else x


def attempt(function, *args):
    """A result, or the built-in class and the message of an exception."""
    try:
        return function(*args)
    except Exception as error:
        kind = next(x for x in type(error).__mro__ if not x.__module__.startswith("pir."))
        return kind.__name__


def _run(steps, jit):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with contextlib.redirect_stdout(io.StringIO()) as output:
            seen = [plain(x) for x in steps(jit)]
    slow = [str(w.message) for w in caught if w.category is pir.PerformanceWarning]
    others = [w for w in caught if w.category is not pir.PerformanceWarning]
    return (seen, output.getvalue(), [(str(w.message), w.filename, w.lineno) for w in others]), slow


def scenario(steps=None, *, slow=None):
    """Make a test of a scenario. `slow` is a part of the one warning that pir is to give."""
    if steps is None:
        return functools.partial(scenario, slow=slow)

    def test():
        wanted, _ = _run(steps, lambda function, **options: function)
        found, warned = _run(steps, functools.partial(pir.jit, engine="interpreter"))
        assert wanted[0] and found == wanted
        assert [slow in message for message in warned] == [True] if slow else not warned

    test.__name__ = steps.__name__
    return test


def refusal(message):
    return pytest.raises(pir.Error, match=message)
