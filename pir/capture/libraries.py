"""Whose code a function is, and what pir knows of the code that it does not capture."""

import datetime
import decimal
import inspect
import random
import re
import sys
from argparse import Namespace
from collections import ChainMap, UserDict, UserList
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache
from numbers import Number
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pir.location import STANDARD_LIBRARY
from pir.numpy._dispatch import counterpart
from pir.state.holders import ATOMS
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import current_trace


class Conduct(Enum):
    PURE = auto()
    """Its result depends on its arguments alone. It is called while tracing."""
    QUERY = auto()
    """It reads something that may change. It is called while tracing, and again by a guard."""
    OPAQUE = auto()
    """It may do anything, so it runs as often as Python would run it."""


_TRUSTED = {
    "pir",
    "executor",
    "numpy",
    "scipy",
    "pandas",
    "attr",
    "attrs",
    "optree",
    "torch",
    "cupy",
}
_UNCAPTURED = _TRUSTED | {"_pytest", "IPython"}
_PURE = _TRUSTED | {
    *("abc", "array", "ast", "base64", "binascii", "bisect", "builtins", "calendar", "cmath"),
    *("collections", "collections_abc", "contextlib", "copy", "copyreg", "dataclasses"),
    *("datetime", "decimal", "enum", "fractions", "functools", "hashlib", "heapq", "inspect"),
    *("itertools", "json", "keyword", "math", "numbers", "operator", "pprint", "re", "reprlib"),
    *("statistics", "string", "struct", "textwrap", "types", "typing", "unicodedata", "zlib"),
}
_EXCEPTIONS = {
    Conduct.OPAQUE: (
        "builtins:input", "builtins:breakpoint", "builtins:eval", "builtins:exec", "builtins:print",
        "datetime:*now", "datetime:*today", "inspect:*stack", "inspect:*frame*", "json:load",
        "json:dump", "pprint:pp*", "decimal:*context", "statistics:*samples",
        "numpy*:load*", "numpy*:save*", "numpy*:genfromtxt", "numpy*:*fromfile", "numpy*:*tofile",
        "numpy*:fromregex", "numpy*:*memmap*", "numpy*:NpzFile*", "numpy*:set_*", "numpy*:seterr*",
        "numpy.random*", "numpy.ctypeslib*", "scipy.io*", "scipy.datasets*", "scipy*:*rvs",
        "scipy*:*_npz", "scipy.stats._qmc*", "pandas.io*", "pandas*:*now", "pandas*:*.sample",
        "pandas*:*.to_csv", "pandas*:*.to_pickle", "pandas*:*.to_parquet", "pandas*:*.to_excel",
        "pandas*:*.to_json", "pandas*:*.to_sql", "pandas*:*.to_hdf", "pandas.plotting*",
        "torch*:*rand*", "torch*:*seed", "torch*:load", "torch*:save", "cupy.random*",
    ),
    Conduct.QUERY: (
        "contextvars:ContextVar.get", "os:getenv", "os:_Environ.__getitem__", "os:cpu_count",
        "posix:cpu_count", "posix:getpid", "posix:getcwd", "genericpath:exists", "genericpath:is*",
        "logging:getLogger", "logging:*.isEnabledFor", "logging:*.getEffectiveLevel",
        "sys:getrecursionlimit", "thread:get_ident", "threading:current_thread",
        "importlib:import_module", "weakref:ReferenceType*", "builtins:mappingproxy.*",
        "functools:_lru_cache_wrapper*", "decimal:getcontext",
    ),
    Conduct.PURE: (
        "posixpath:join", "posixpath:split*", "posixpath:*name", "posix:fspath", "sys:intern",
        "sys:exc_info", "sys:exception",
        "pathlib*:PurePath*", "pathlib*:*Path", "argparse:Namespace*", "weakref:ref",
        "numpy.random*:SeedSequence*", "traceback:format_exception_only",
    ),
}  # fmt: skip
"""Patterns of `module:name`, for what differs from its package. The last match holds."""
_FIXED = (
    *(Enum, Number, str, bytes, np.generic, np.dtype, np.ufunc, np.finfo, np.iinfo, PurePath),
    *(re.Pattern, datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, ModuleType),
)
_SEEDS = {"rng", "seed", "random_state"}


def is_library(module: str | None) -> bool:
    """Whether a module is one whose functions are not captured."""
    trace = current_trace()
    is_adopted = trace is not None and trace.root.journal and module in trace.root.journal.modules
    return is_never_users(module) and not is_adopted


@lru_cache(maxsize=1024)
def is_never_users(module: str | None) -> bool:
    """Whether a module is a library's, even if this trace has chosen to capture it."""
    if module not in sys.modules or module == "__main__":
        return False
    file = getattr(sys.modules[module], "__file__", None) or STANDARD_LIBRARY
    is_standard = file.startswith(STANDARD_LIBRARY) and "site-packages" not in file
    return is_standard or module.partition(".")[0] in _UNCAPTURED


def is_users(function: Any) -> bool:
    """Whether this is a function to capture: the user's, or a thin layer over the user's."""
    if type(function) is not FunctionType:
        return False
    module, name = function.__globals__.get("__name__"), function.__code__.co_qualname
    if module in ("collections", "collections.abc", "_collections_abc", "contextlib"):
        return "." in name and not name.startswith("namedtuple")
    if module in ("attr.validators", "attr.converters", "attr._make"):
        return name.endswith(("__call__", "evolve"))
    if module == "functools":
        return "_from_" in name  # the comparisons of `total_ordering`
    # To adopt a library's module does not displace pir's versions of its functions.
    return not (is_library(module) or (is_never_users(module) and counterpart(function)))


def is_record(x: Any) -> bool:
    """Whether all of an object's state is in attributes or items that captured code may use."""
    kind = type(x)
    if issubclass(kind, type | Enum | ModuleType | np.ndarray):
        return False
    standard = SimpleNamespace, Namespace, ChainMap, UserDict, UserList, Surrogate
    return issubclass(kind, standard) or kind.__module__ == "contextlib" or is_users_class(kind)


def is_fixed(x: Any) -> bool:
    """Whether an object cannot change, or is a part of a library's interface."""
    kind = type(x)
    if kind in ATOMS or kind is object or issubclass(kind, (*_FIXED, type)):
        return True
    if kind.__name__.endswith("_gen") and is_distribution(x) and not is_users_class(kind):
        return True
    is_function = kind is type(len) and receiver(x) is None
    is_factorization = kind.__name__ == "SuperLU"  # SciPy's, which names no module of its own
    return (
        is_function
        or is_factorization
        or kind.__module__ in ("typing", "numpy.lib._index_tricks_impl")
    )


def is_users_class(kind: type) -> bool:
    return not is_library(kind.__module__)


def is_rng(x: Any) -> bool:
    """Whether `x` is a generator of random numbers."""
    kind = type(x)
    is_numpys = kind.__module__.startswith("numpy.random")
    return kind.__name__ in ("Generator", "RandomState") if is_numpys else kind is random.Random


def is_distribution(x: Any) -> bool:
    """Whether `x` is one such as `scipy.stats.norm`, or an instance of a subclass of the user's."""
    return any(
        kind.__name__ in ("rv_generic", "multi_rv_generic") and kind.__module__.startswith("scipy.")
        for kind in type(x).__mro__
    )


def receiver(function: Any) -> Any:
    """The object whose method this is, or None."""
    is_bound = type(function) is MethodType or type(function).__module__ == "builtins"
    owner = getattr(function, "__self__", None) if is_bound else None
    return None if isinstance(owner, ModuleType) else owner


def full_name(function: Any) -> str:
    """`module:name`, by where the code really is: `functools.wraps` has no part in it."""
    code: Any = function.__func__ if type(function) is MethodType else function
    name = getattr(code, "__name__", "")
    if type(code).__name__ == "fortran":  # a routine that NumPy's f2py has wrapped
        return f"numpy.f2py:{name}"
    if type(code) is FunctionType:
        return f"{code.__globals__.get('__name__')}:{code.__code__.co_qualname}"
    if (
        not isinstance(code, type)
        and type(inspect.getattr_static(type(code), "__call__", None)) is FunctionType
    ):
        bases = type(code).__mro__
        kind = next(x for x in bases if "__call__" in vars(x) or not is_users_class(x))
        return f"{kind.__module__}:{kind.__qualname__}"
    if (owner := receiver(function)) is not None or hasattr(code, "__objclass__"):
        start = code.__objclass__ if owner is None else owner
        bases = (start if isinstance(start, type) else type(start)).__mro__
        kind = next((x for x in bases if name in vars(x) and not is_users_class(x)), bases[-1])
        return f"{kind.__module__}:{kind.__qualname__}.{name}"
    if isinstance(code, type) or (inspect.isroutine(code) and not hasattr(code, "cache_info")):
        return f"{getattr(code, '__module__', None) or type(code).__module__}:{name}"
    return f"{type(code).__module__}:{type(code).__qualname__}"


@lru_cache(maxsize=4096)
def conduct_of(name: str) -> Conduct:
    name = name.removeprefix("_")
    matching = (x for x, patterns in _EXCEPTIONS.items() for p in patterns if fnmatchcase(name, p))
    usual = Conduct.PURE if package_of(name) in _PURE else Conduct.OPAQUE
    return [usual, *matching][-1]


def package_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0].removeprefix("_")


def draws_unseeded(function: Any, args: Any, kwargs: Any) -> bool:
    """Whether a call leaves out the seed that the function takes."""
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    if code is None or (
        "__wrapped__" not in vars(function) and _SEEDS.isdisjoint(code.co_varnames)
    ):
        return False
    try:
        signature = inspect.signature(function)
        given = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return False
    is_seeded = any(given.get(x) is not None or kwargs.get(x) is not None for x in _SEEDS)
    return not _SEEDS.isdisjoint(signature.parameters) and not is_seeded
