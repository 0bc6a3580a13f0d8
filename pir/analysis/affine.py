"""Affine expressions over the integers of a program, such as `2 * i + n - 1`."""

from collections.abc import Mapping
from typing import TypeAlias

from attrs import field, frozen

from pir.ir import Block, Value

Symbol: TypeAlias = Value | Block
"""An integer scalar; or a loop's body, which stands for the number of trips before this one."""


@frozen
class Affine:
    """A constant plus a multiple of each symbol. Its arithmetic is exact, and never wraps."""

    constant: int = 0
    terms: Mapping[Symbol, int] = field(factory=dict)

    @staticmethod
    def of(symbol: Symbol) -> "Affine":
        return Affine(0, {symbol: 1})

    def __add__(self, other: "Affine | int") -> "Affine":
        if isinstance(other, int):
            return Affine(self.constant + other, self.terms)
        terms = dict(self.terms)
        for symbol, factor in other.terms.items():
            terms[symbol] = terms.get(symbol, 0) + factor
        return Affine(self.constant + other.constant, {x: n for x, n in terms.items() if n})

    def __mul__(self, factor: int) -> "Affine":
        terms = {x: n * factor for x, n in self.terms.items() if factor}
        return Affine(self.constant * factor, terms)

    def __neg__(self) -> "Affine":
        return self * -1

    def __sub__(self, other: "Affine | int") -> "Affine":
        return self + -other

    def substituted(self, symbol: Symbol, new: "Affine") -> "Affine":
        return self + (new - Affine.of(symbol)) * self.terms.get(symbol, 0)
