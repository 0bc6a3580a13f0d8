"""Python values that the data chooses. To use one is to branch on it."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from pir.capture.branches import choose, truth
from pir.capture.variables import Choice, Maybe, load


def split(x: Choice, use: Callable[[Any], Any], blocks: Sequence[Any] = ()) -> Any:
    """Trace `use` on each of the alternatives, and merge what it gives."""

    def between(start: int, stop: int) -> Any:
        if stop - start == 1:
            return use(x.values[start])
        middle = (start + stop) // 2
        halves = partial(between, start, middle), partial(between, middle, stop)
        return choose(truth(x.index < middle), *halves, blocks=blocks)

    return between(0, len(x.values))


def on_each(function: Callable[..., Any], args: Sequence[Any], is_none_fine: bool = False) -> Any:
    """Call a function with each alternative of the first argument that has several."""
    for i, x in enumerate(args):

        def use(value: Any, i: int = i) -> Any:
            return on_each(function, [*args[:i], load(value), *args[i + 1 :]], is_none_fine)

        if type(x) is Choice:
            return split(x, use)
        if type(x) is Maybe and is_none_fine:
            return choose(x.is_present, lambda: use(x.value), lambda: use(None))  # noqa: B023
        if type(x) is Maybe and type(x.value) is Choice:
            return use(x)
    return function(*args)


def splitting(function: Callable[..., Any], count: int | None = None) -> Callable[..., Any]:
    """Let a function take choices, among its first `count` arguments or among all."""

    @wraps(function)
    def wrapper(*args: Any) -> Any:
        if Choice not in map(type, given := args[:count]):
            return function(*args)
        return load(on_each(lambda *xs: function(*xs, *args[len(given) :]), given))

    return wrapper
