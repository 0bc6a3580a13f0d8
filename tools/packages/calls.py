"""What a round is made of: calls into packages, each a function from a few floats to a float."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from tools.packages import rounds

Function = Callable[..., float]
Point = tuple[float, ...]

REQUESTS = ("requests", "certifi", "charset-normalizer", "idna", "urllib3")
"""Some packages import these, though no call here uses them."""


class Call(NamedTuple):
    package: "Package"
    function: Function
    points: tuple[Point, ...]

    @property
    def name(self) -> str:
        return self.function.__name__


class Package:
    """A distribution. `needs` has what it imports, beyond pir's own development environment."""

    def __init__(self, requirement: str, field: str, needs: tuple[str, ...] = ()) -> None:
        self.name, _, version = requirement.partition("==")
        self.field = field
        self.requirements = (requirement, *needs) if version else needs
        self.calls: list[Call] = []

    def at(self, *points: Point) -> Callable[[Function], Function]:
        """A decorator that adds a call, to be checked at these points."""

        def add(function: Function) -> Function:
            self.calls.append(Call(self, function, points))
            return function

        return add


def round_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(rounds.__path__)]


def packages_of(round_name: str) -> list[Package]:
    module = importlib.import_module(f"{rounds.__name__}.{round_name}")
    return [x for x in vars(module).values() if isinstance(x, Package)]


def calls_of(round_name: str) -> list[Call]:
    return [call for package in packages_of(round_name) for call in package.calls]
