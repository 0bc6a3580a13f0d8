"""Gives the errors of a function that users call the line from which they called it."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pir.errors import Error
from pir.location import caller

P = ParamSpec("P")
T = TypeVar("T")


def located(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except Error as error:
            error.at(caller())
            raise

    return wrapper
