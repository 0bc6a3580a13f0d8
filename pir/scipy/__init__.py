"""pir's versions of SciPy's functions. Users reach them by calling SciPy on traced values.

Each module has the name of a subpackage of SciPy, and its `__all__` lists what it replaces. It is
imported when a trace first calls into that subpackage. Its `METHODS`, if it has any, replace those
of SciPy's objects, by names such as `PPoly.__call__`.
"""

from importlib import import_module
from typing import Any

SUBPACKAGES = (
    "fft",
    "fftpack",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "sparse.linalg",
    "spatial.distance",
    "special",
    "stats",
)


def versions(package: str) -> dict[str, Any]:
    """What pir has for a package such as `scipy.linalg`, by name."""
    if package == "scipy":  # which is how its private helpers are known
        package = "scipy._lib"
    elif package.removeprefix("scipy.") not in SUBPACKAGES:
        return {}
    module = import_module(f"pir.{package}")
    return {name: getattr(module, name) for name in module.__all__} | getattr(module, "METHODS", {})


def surrogate_for(kind: type) -> Any:
    """The class that stands for one of SciPy's in a trace, or None."""
    if str(kind.__module__).startswith("scipy.sparse.") or kind.__name__ == "SuperLU":
        return import_module("pir.scipy.sparse.linalg").surrogate_for(kind)
    return None
