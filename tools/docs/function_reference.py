"""The text of docs/functions.md, from the tables by which pir finds its version of a function."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

import pir.scipy
from pir.numpy import _dispatch, _ufuncs

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"

_INTRODUCTION = """\
# Functions of NumPy and SciPy

This page is generated from the code by `python -m tools.docs.op_reference`.

pir has its own version of each function below, which it uses when the library's is called on
traced values. [Array functions](numpy.md) and [Complex numbers and SciPy](science.md) say how they
behave. Any other function is called while tracing if its arguments depend on no data, and else its
own Python is captured. If that fails too, the error names the function and points to
[`pir.callback`](derivatives.md).

| Package | Functions |
|---|---|"""
_METHODS = """
These methods take traced values, on an object of the class or of a subclass, wherever it was made.

| Class | Methods |
|---|---|"""


def _has_version(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return _ufuncs._counterpart(function) is not None
    is_named = callable(function) and hasattr(function, "__name__")
    is_dtype = inspect.isclass(function) and issubclass(function, np.generic | np.dtype | Exception)
    return is_named and not is_dtype and _dispatch.counterpart(function) is not None


def _names(package: str) -> list[str]:
    module = import_module(package)
    return sorted(
        {
            name
            for name in getattr(module, "__all__", dir(module))
            if _has_version(getattr(module, name))
        }
    )


def _row(subject: str, names: list[str]) -> str:
    return f"| `{subject}` | {', '.join(f'`{name}`' for name in names)} |"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    scipys = [f"scipy.{name}" for name in sorted(pir.scipy.SUBPACKAGES)]
    for package in ("numpy", *sorted(_dispatch._SUBPACKAGES), *scipys):
        if names := _names(package):
            yield _row(package, names)
    yield _METHODS
    for package in scipys:
        methods = sorted(name.split(".") for name in pir.scipy.versions(package) if "." in name)
        for kind, group in groupby(methods, itemgetter(0)):
            yield _row(f"{package}.{kind}", [name for _, name in group])


def page() -> str:
    return "\n".join(_lines()) + "\n"
