"""Compiles a call on the guess that it can be compiled once, where there is a slower way too.

`jit` guesses that a function uses only the values in a record, and not the object. A derivative
outside `jit` guesses that its trace will serve again. A wrong guess shows while tracing, before
anything has had an effect, so the caller can then do what it would have done without the guess.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pir.api import records
from pir.api.arguments import JitCall, read_call
from pir.api.compilation import (
    SIGNATURES_KEPT,
    Compilation,
    Declined,
    Options,
    Variants,
    is_mutable_node,
)
from pir.errors import Error

_MOST_NUMBERS = 64
"""More Python numbers than this are a table, which compiles faster as a constant."""


class _Guesses(Variants):
    def __init__(self) -> None:
        super().__init__()
        self.has_failed = False


class Speculation:
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self._function, self._options = function, options._replace(is_tentative=True)
        self._guesses = lru_cache(SIGNATURES_KEPT)(lambda *key: _Guesses())

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The function's result. Raises `Declined` or `RestartInPython` if nothing was done."""
        call, objects = self._read(args, kwargs)
        guesses = self._guesses(*call[:3])
        for compilation in guesses.compilations:
            if compilation.matches(call):
                break
        else:
            compilation = self._compile(call, guesses)
        if not compilation.reached.keys().isdisjoint(objects) and compilation.obstacle is None:
            raise Declined  # the function has another way to an argument, and may tell the copy
        try:
            return compilation.run(call)
        except OverflowError:  # as a constant, the int would have had any size
            if compilation.has_effects:
                raise
            raise Declined from None

    def _read(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[JitCall, list[int]]:
        """The call with its records opened, and the ids of the objects that tracing copies."""
        try:
            nodes = list(records.walk((*args, *kwargs.values())))
            objects = [id(x) for x in nodes if is_mutable_node(x)]
            is_table = sum(type(x) in (int, float, complex) for x in nodes) > _MOST_NUMBERS
            if is_table or len(set(objects)) < len(objects) or any(map(_is_entity, nodes)):
                raise Declined
            args, kwargs = records.opened((args, kwargs), all_fields=True)
            return read_call(self._function, args, kwargs), objects
        except (Error, RecursionError):
            raise Declined from None

    def _compile(self, call: JitCall, guesses: _Guesses) -> Compilation:
        if guesses.has_failed:
            raise Declined
        try:
            made = Compilation(self._function, call, self._options, guesses.compilations)
        except Declined:
            guesses.has_failed = True
            raise
        if made.obstacle is None:
            guesses.keep(made)
        else:
            guesses.has_failed = True
        return made


def _is_entity(x: Any) -> bool:
    """Whether this is a record that equals only itself, so that no copy can stand in for it."""
    kind: Any = type(x)
    return records.is_record(x) and kind.__eq__ is object.__eq__
