"""A differential equation as the methods see it: its slope, and the norm that judges a step."""

import math
from collections.abc import Callable
from typing import ClassVar, TypeAlias

from attrs import frozen

from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.layout import concat, matrix_transpose
from pir.dialects.tensor.shapes import apply, reshape
from pir.ir import Value
from pir.scipy._solving.flow import EPSILON, finite_or_zero, larger, length

Field: TypeAlias = Callable[[Value, Value], Value]
"""A function of the time and the state."""

_SHORTEST_PROBED_STEP = 1e4 * EPSILON
"""Relative to the time. So a sensitivity that is singular cannot stop a solution that is not."""


@frozen
class System:
    """`y' = slope(t, y)` in `size` real numbers. Of complex ones, the real parts come first."""

    size: int
    slope: Field
    jacobian: Field
    rtol: Value
    atol: Value
    is_complex: bool
    lag: ClassVar[int] = 0
    """How many more iterations Newton's method needs, for what the Jacobian leaves out."""

    def own(self, x: Value) -> Value:
        """The part of the last axis that belongs to the user's equation."""
        return x

    def blockwise(self, matrix: Value, x: Value) -> Value:
        """The product by a matrix of the Jacobian's size."""
        return matrix @ x

    def scale(self, *states: Value) -> Value:
        """The error that each element may have, in a step between these states."""
        rows = [reshape(y, [y.shape[0] // self.size, self.size]) for y in states]
        size = larger(self._magnitude(rows[0]), self._magnitude(rows[-1]))
        # A complex number counts once in the mean, and has two parts.
        return reshape(self.atol + self.rtol * size, states[0].shape) / math.sqrt(
            1 + self.is_complex
        )

    def _magnitude(self, rows: Value) -> Value:
        if not self.is_complex:
            return abs(rows)
        return concat([apply("hypot", rows[:, : self.size // 2], rows[:, self.size // 2 :])] * 2, 1)

    def norm(self, x: Value, t: Value, h: Value) -> Value:
        """The size of an error that has been scaled, in a step of `h` from `t`."""
        return _mean_size(x)


@frozen
class ProbedSystem(System):
    """An equation followed by that of one of its sensitivities, which has the same Jacobian."""

    lag = 2

    def own(self, x: Value) -> Value:
        return x[..., : self.size]

    def blockwise(self, matrix: Value, x: Value) -> Value:
        return reshape(reshape(x, [2, self.size]) @ matrix_transpose(matrix), x.shape)

    def norm(self, x: Value, t: Value, h: Value) -> Value:
        probed = finite_or_zero(_mean_size(x[..., self.size :]))
        counts = abs(h) > _SHORTEST_PROBED_STEP * abs(t)
        return larger(_mean_size(self.own(x)), where(counts, probed, 0))


def _mean_size(x: Value) -> Value:
    return length(x) / math.sqrt(x.tensor.size)
