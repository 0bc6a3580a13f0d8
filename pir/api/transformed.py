"""What a transform returns: a function that can be pickled, as the call that made it."""

import sys
from collections.abc import Callable
from functools import lru_cache, partial, update_wrapper, wraps
from inspect import isfunction
from types import MethodType
from typing import Any, ParamSpec, Self

from attrs import field, frozen

P = ParamSpec("P")

_REBUILT_KEPT = 16


class Wrapper:
    """Stands in for a function, and is pickled as that would be wherever it has taken its name.

    Otherwise it is pickled as its state. In the main script it needs both: `pickle` can reach the
    function that a decorator has replaced only by name, and the workers that `cloudpickle` serves
    do not run the script. So the state goes as a function that returns it, which each of the two
    handles in its own way.
    """

    __slots__ = ("__dict__", "__weakref__", "_state_getter")
    __qualname__: str

    def _state(self) -> Any:
        raise NotImplementedError

    def _restore(self, state: Any) -> None:
        raise NotImplementedError

    def _has_its_name(self) -> bool:
        found: object = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return found is self

    @property
    def _get_state(self) -> Callable[[], Any]:
        if not hasattr(self, "_state_getter"):
            self._renew_getter()
        return self._state_getter

    def _renew_getter(self) -> None:
        state = self._state()
        self._state_getter: Callable[[], Any] = lambda: state
        self._state_getter.__module__ = self.__module__
        self._state_getter.__qualname__ = f"{self.__qualname__}._get_state"

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not self._has_its_name():
            return object.__new__, (type(self),), self._state()
        if self.__module__ != "__main__" or protocol < 4:  # the first with dotted names
            return self.__qualname__
        self._renew_getter()
        return object.__new__, (type(self),), self._state_getter

    def __setstate__(self, state: Any) -> None:
        self._restore(state() if isfunction(state) else state)


@frozen
class _Recipe:
    """A call of a transform. Two are equal if they are given the very same function."""

    transform: Callable[..., "Transformed"]
    args: tuple[Any, ...] = field(eq=lambda args: tuple(map(_identity, args)))
    kwargs: dict[str, Any] = field(eq=lambda given: (*given, *map(_identity, given.values())))

    def follow(self) -> Callable[..., Any]:
        return self.transform(*self.args, **self.kwargs)._call


def _identity(x: Any) -> object:
    return id(x._call if isinstance(x, Transformed) else x) if callable(x) else repr(x)


_follow_once = lru_cache(_REBUILT_KEPT)(_Recipe.follow)
"""A worker unpickles the function for every task, and should compile it for only the first."""


class Transformed(Wrapper):
    __slots__ = ("_call", "_recipe")

    def __init__(self, call: Callable[..., Any], recipe: _Recipe) -> None:
        update_wrapper(self, call)
        self.__wrapped__ = getattr(call, "__wrapped__", call)
        self._call, self._recipe = call, recipe

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<pir.{self._recipe.transform.__name__} of {self._call.__qualname__}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def _state(self) -> _Recipe:
        return self._recipe

    def _restore(self, state: _Recipe) -> None:
        # Any other callable is a new object each time, and could only crowd the cache.
        given = filter(callable, (*state.args, *state.kwargs.values()))
        may_recur = all(isfunction(x) or isinstance(x, Transformed) for x in given)
        Transformed.__init__(self, _follow_once(state) if may_recur else state.follow(), state)


def transformation(make: Callable[P, Any]) -> Callable[P, Callable[..., Any]]:
    """Make the functions that a transform returns picklable. It may also return a decorator."""

    @wraps(make)
    def transform(*args: P.args, **kwargs: P.kwargs) -> Any:
        made = make(*args, **kwargs)
        if isinstance(made, partial | Transformed):
            return made
        return Transformed(made, _Recipe(transform, args, kwargs))

    return transform
