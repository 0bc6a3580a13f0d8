"""Work on a program that is done once, and then found on disk."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar

from pir.cache.keys import Key, NoKey, is_self_contained, source_is_running
from pir.cache.pickles import dumps, loads
from pir.cache.store import Store
from pir.errors import NOTED_WARNINGS, warn_at
from pir.ir import Program
from pir.scopes import collector_paused, setting

P = ParamSpec("P")
T = TypeVar("T")

_MIN_SECONDS = 0.02
"""Quicker work is not worth an entry."""
_MIN_OPS = 100
"""Nor is the transform of a smaller program worth looking for."""


def recall(program: Program | None, settings: Sequence[Any], work: Callable[[], T]) -> T:
    """The result of `work`, which may depend only on the program, the settings and pir itself."""
    store = Store.usable()
    if store is None:
        return work()
    try:
        key = Key(program, settings)
    except NoKey:
        key = None
    if key is None:
        return work()
    result: T
    if (found := _load(store, key)) is not None:
        result, warnings = found
        for warning in warnings:
            warn_at(*warning)
        return result
    start, outer = time.perf_counter(), NOTED_WARNINGS.get()
    with setting(NOTED_WARNINGS, warnings := []):
        result = work()
    if outer is not None:
        outer += warnings
    if time.perf_counter() - start >= _MIN_SECONDS and source_is_running():
        with suppress(NoKey), collector_paused():
            store.write(key.digest, dumps((result, warnings), key))
    return result


@collector_paused()
def _load(store: Store, key: Key) -> Any:
    data = store.read(key.digest)
    with suppress(NoKey):
        return None if data is None else loads(data, key)
    return None


def remembered(
    transform: Callable[Concatenate[Program, P], T],
) -> Callable[Concatenate[Program, P], T]:
    """Keep the results of a function of a program and of plain values, such as positions."""

    @wraps(transform)
    def wrapper(program: Program, /, *args: P.args, **kwargs: P.kwargs) -> T:
        is_large = any(islice(program.walk(), _MIN_OPS, None))
        if not (is_large and is_self_contained(program)):
            return transform(program, *args, **kwargs)
        settings = transform.__module__, transform.__qualname__, args, [*kwargs.items()]
        return recall(program, settings, lambda: transform(program, *args, **kwargs))

    return wrapper
