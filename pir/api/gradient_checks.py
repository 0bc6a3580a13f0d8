"""Checks a function's derivatives against finite differences."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pir import numpy as xp
from pir.api.capturing import captured
from pir.api.derivatives import grad, jvp
from pir.api.differentiable import array_of
from pir.api.jit import jit
from pir.api.records import opened
from pir.devices import HOST, Sharded, device_of, is_foreign
from pir.dialects.tensor.complex import parts_of
from pir.errors import DerivativeError, InputError, located
from pir.ir.dtypes import DType, has_derivative, is_complex
from pir.ir.types import Array, Shape
from pir.tracing import trees
from pir.tracing.arrays import type_of
from pir.tracing.tracer import lift, wrap

_MODES = {"fwd": "forward", "rev": "reverse"}
_PARTS = 64
"""A larger input is checked in this many parts, and then again within a part that disagrees."""


@located
def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("fwd", "rev"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
    *,
    engine: str = "native",
) -> None:
    """Compare the derivatives of `f` at `args`, up to `order`, with central differences.

    Every sequence of `modes` is tried. The first that disagrees raises a `DerivativeError`, which
    names the input, the element and both numbers. Arguments that hold no floats stay fixed. `eps`
    is the first step, relative to an element above 1; it and the tolerances default by dtype.
    """
    f = captured(f)
    if not isinstance(args, tuple | list):
        raise InputError(f"check_grads: expected the arguments as a tuple, found {args!r}")
    if type(order) is not int or order < 1:
        raise InputError(f"check_grads: expected an order of 1 or more, found {order!r}")
    if not modes or not set(modes) <= set(_MODES):
        raise InputError(f"check_grads: expected modes 'fwd' or 'rev', found {modes!r}")
    leaves, structure = trees.flatten((opened(tuple(args)), {}))
    free = [i for i, leaf in enumerate(leaves) if _holds_floats(leaf)]
    if not free:
        raise InputError("check_grads: expected an argument that holds floats")
    names = trees.argument_names(f, structure)
    likes = [array_of(leaves[i]) for i in free]

    def scalar(xs: Sequence[Any]) -> Any:
        return _weighted(f(*structure.unflatten(trees.replaced(leaves, free, xs))[0]))

    epsilon = max(float(np.finfo(type_of(x).dtype).eps) for x in likes)
    step, tolerance = epsilon ** (1 / 3), 300 * epsilon ** (2 / 3) if epsilon > 1e-10 else 1e-6
    checker = _Comparison(likes, [names[i] for i in free], engine, step if eps is None else eps)
    checker.atol, checker.rtol = (tolerance if x is None else x for x in (atol, rtol))
    level = {"": scalar}
    for _ in range(order):
        level = {
            f"{_MODES[mode]} {'over ' * bool(path)}{path}": checker.check(g, mode, path)
            for path, g in level.items()
            for mode in modes
        }


def _holds_floats(leaf: Any) -> bool:
    return has_derivative((type_of(leaf) if is_foreign(leaf) else np.asarray(leaf)).dtype)


def _fetched(x: Any) -> Array:
    return np.asarray(x) if isinstance(x, Sharded) else (device_of(x) or HOST).get(x)


def _placed(x: Array, like: Any) -> Any:
    """Put an array on the device, or in the layout, of the argument that it replaces."""
    if isinstance(like, Sharded):
        return like._spread(x)
    return (device_of(like) or HOST).put(x)


def _weighted(result: Any) -> Any:
    """Reduce a result to one number, by a weighted sum of all its floats."""
    arrays = [x for x in map(lift, trees.flatten(opened(result))[0]) if has_derivative(x.dtype)]
    arrays = [y for x in arrays for y in map(wrap, parts_of(x.value))]
    if len(arrays) == 1 and not arrays[0].ndim:
        return arrays[0]
    total = lift(0.0)
    for position, x in enumerate(arrays):
        weights = 1 + xp.sin(xp.arange(x.size) * 2.4 + position) / 2
        total = total + xp.sum(xp.ravel(x) * weights)
    return total


class _Comparison:
    atol: float
    rtol: float

    def __init__(self, likes: list[Any], names: list[str], engine: str, step: float) -> None:
        self.likes, self.names, self.engine, self.step = likes, names, engine, step
        self.point = list(map(_fetched, likes))
        self.random = np.random.default_rng(0)

    def check(self, g: Callable[..., Any], mode: str, path: str) -> Callable[..., Any]:
        """Check one derivative of a scalar function, and return it, along a random direction."""

        def along(xs: Sequence[Any], direction: Sequence[Any]) -> Any:
            if mode == "fwd":
                return jvp(g, (xs,), (direction,))[1]
            return sum((a * b).sum().real for a, b in zip(grad(g)(xs), direction, strict=True))

        value, slope = self._compiled(g), self._compiled(along)
        for position, x in enumerate(self.point):
            if problem := self._search(value, slope, position, np.arange(x.size)):
                order = path.count("over") + 1 + bool(path)
                how = f"{_MODES[mode]} {'over ' * bool(path)}{path}mode"
                raise DerivativeError(f"check_grads: at order {order}, {how} {problem}")
        direction = [self._weights(x.shape, x.dtype) for x in self.point]
        return lambda xs: along(xs, direction)

    def _weights(self, shape: Shape, dtype: DType) -> Array:
        """Random numbers. Complex ones are off both axes, so that both parts are checked."""
        draw = partial(self.random.uniform, 0.5, 1, shape)
        return np.asarray(draw() + 1j * draw() if is_complex(dtype) else draw(), dtype)

    def _compiled(self, g: Callable[..., Any]) -> Callable[..., float]:
        run = jit(g, engine=self.engine)
        return lambda *points: float(run(*(list(map(_placed, xs, self.likes)) for xs in points)))

    def _search(self, value: Any, slope: Any, position: int, elements: Array) -> str | None:
        x = self.point[position]
        for part in np.array_split(elements, min(len(elements), _PARTS)) if len(elements) else ():
            direction = [np.zeros_like(y) for y in self.point]
            weights = self._weights(part.shape, x.dtype)
            direction[position].flat[part] = weights / abs(weights).max()
            step = self.step * max(1, float(np.min(np.abs(x.flat[part]))))
            found = slope(self.point, direction)
            expected, noise = self._difference(value, direction, step, x.dtype)
            for finer in (step / 8, step / 64):  # high curvature needs a smaller step
                if self._agree(found, expected, noise):
                    break
                closer, louder = self._difference(value, direction, finer, x.dtype)
                if not abs(closer - expected) > louder:
                    break
                expected, noise = closer, louder
            if self._agree(found, expected, noise):
                continue
            if len(part) == 1:
                index = [int(i) for i in np.unravel_index(part[0], x.shape)]
                where = f"`{self.names[position]}{index or ''}`"
                return f"gives {found:.9g} by {where}, but finite differences give {expected:.9g}"
            if problem := self._search(value, slope, position, part):
                return problem
        return None

    def _difference(
        self, value: Any, direction: list[Array], step: float, dtype: DType
    ) -> tuple[float, float]:
        """A central difference, and a bound on its rounding error."""
        after, before = (
            value([y + h * v for y, v in zip(self.point, direction, strict=True)])
            for h in (step, -step)
        )
        return (after - before) / (2 * step), 4 * float(np.finfo(dtype).eps) * abs(after) / step

    def _agree(self, found: float, expected: float, noise: float) -> bool:
        return abs(found - expected) <= self.atol + self.rtol * abs(expected) + noise
