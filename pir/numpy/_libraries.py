"""Finds pir's versions of SciPy's functions, which a higher layer declares, and names the rest."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_LACKING = " cannot be traced: pir has no version of it, so call it through pir.callback"
_LIBRARIES: dict[str, Callable[[str], Mapping[str, Any]]] = {}


def declare_library(library: str, versions: Callable[[str], Mapping[str, Any]]) -> None:
    """Let a higher layer say, for each package of a library, which functions it replaces."""
    _LIBRARIES[library] = versions


def versions_in(package: str) -> Mapping[str, Any]:
    """By name, what pir has for a package such as `scipy.linalg`."""
    versions = _LIBRARIES.get(package.partition(".")[0])
    return versions(package) if versions else {}


def method_version(owner: Any, name: str) -> Any:
    """pir's version of a method of a library's object, unless a subclass has one of its own."""
    for kind in type(owner).__mro__:
        own = versions_in(public_package(kind)).get(f"{kind.__name__}.{name}")
        if own or name in vars(kind):
            return own
    return None


def public_package(function: Any) -> str:
    """The package that a user finds a function in, or "" if it does not say."""
    if isinstance(function, np.ufunc):  # those of SciPy name no module
        homes = (sys.modules.get(x) for x in ("numpy", "scipy.special._ufuncs"))
        found = (x.__name__ for x in homes if x and vars(x).get(function.__name__) is function)
        return next(found, "").partition("._")[0]
    return str(getattr(function, "__module__", None) or "").partition("._")[0]


def public_name(function: Any) -> str:
    """Such as `scipy.special.jv`, or `scipy.interpolate.BSpline.insert_knot` for a method."""
    if not hasattr(function, "__name__"):
        function = type(function)
    name = getattr(function, "__qualname__", function.__name__)
    name = function.__name__ if "<" in name else name
    return f"{public_package(function)}.{name}".removeprefix(".")


def no_version(name: str, obstacle: str = "") -> str:
    """The message for a function that pir lacks. `obstacle` kept its source from being captured."""
    inner, is_lacking, _ = obstacle.partition(_LACKING)
    if is_lacking:
        return f"{name}{_LACKING}. Its own code needs {inner}"
    return f"{name}{_LACKING}. In its own code, {obstacle}" if obstacle else name + _LACKING
