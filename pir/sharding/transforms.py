"""Dimension transforms: what squeeze, unsqueeze, flatten and reshape make each dim of.

    [6, 4, 1] -> [1, 2, 12]    is    Singleton(), Split(group, (2, 12), 0), Split(group, (2, 12), 1)
                               for   group = Flatten((InputDim(0), InputDim(1)))

Only the outermost dim of a flatten or a split has shards that are runs of the whole in row-major
order, and only equal shards are the same runs on both sides.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import TypeAlias

from attrs import frozen

from pir.ir.types import DYNAMIC, Shape
from pir.sharding.signatures import Label, Signature


@frozen
class InputDim:
    axis: int


@frozen
class Singleton:
    pass


@frozen
class Flatten:
    dims: tuple[InputDim, ...]


@frozen
class Split:
    source: InputDim | Flatten
    sizes: Shape
    piece: int


Transform: TypeAlias = InputDim | Singleton | Flatten | Split


def _merged(axes: Sequence[int]) -> InputDim | Flatten:
    return InputDim(axes[0]) if len(axes) == 1 else Flatten(tuple(map(InputDim, axes)))


def _passed(shape: Shape, axis: int) -> Transform:
    return Singleton() if shape[axis] == 1 else InputDim(axis)


def squeeze(shape: Shape, axes: Collection[int]) -> list[Transform]:
    return [_passed(shape, axis) for axis in range(len(shape)) if axis not in axes]


def unsqueeze(shape: Shape, axes: Collection[int]) -> list[Transform]:
    """`axes` are counted in the result."""
    old = iter(squeeze(shape, ()))
    return [Singleton() if a in axes else next(old) for a in range(len(shape) + len(axes))]


def flatten(shape: Shape, start: int, stop: int) -> list[Transform]:
    """The axes from `start` up to `stop` become one."""
    before, after = map(InputDim, range(start)), map(InputDim, range(stop, len(shape)))
    return [*before, _merged(range(start, stop)), *after]


def _groups(shape: Shape, result: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes on each side that hold the same elements, as far as is known."""
    i = j = 0
    while i < len(shape) and j < len(result):
        if (shape[i] == 1) != (result[j] == 1):
            i, j = i + (shape[i] == 1), j + (result[j] == 1)
            continue
        stop, end = i + 1, j + 1
        while True:
            if min(*shape[i:stop], *result[j:end]) <= 0 or stop > len(shape) or end > len(result):
                return
            before, after = math.prod(shape[i:stop]), math.prod(result[j:end])
            if before == after:
                break
            stop, end = stop + (before < after), end + (before > after)
        yield (
            [a for a in range(i, stop) if a == i or shape[a] != 1],
            [a for a in range(j, end) if a == j or result[a] != 1],
        )
        i, j = stop, end


def reshape(shape: Shape, result: Shape) -> list[Transform]:
    """From the first size that is 0 or unknown on, a dim is made of nothing that can be cut."""
    made: list[Transform] = [Singleton()] * len(result)
    for sources, targets in _groups(shape, result):
        source, sizes = _merged(sources), tuple(result[a] for a in targets)
        for piece, axis in enumerate(targets):
            made[axis] = Split(source, sizes, piece) if len(sizes) > 1 else source
    return made


def _outermost(transform: Transform, shape: Shape) -> tuple[int | None, int]:
    """The input dim whose cut this one can take over, and what the parts must divide (0: any)."""
    match transform:
        case InputDim(axis) if shape[axis] != DYNAMIC:
            return axis, 0
        case Flatten((InputDim(axis), *_)):
            return axis, shape[axis]
        case Split(source, sizes, 0):
            outer, _ = _outermost(source, shape)
            assert outer is not None
            return outer, math.gcd(shape[outer], sizes[0])
    return None, 0


def signature(shape: Shape, transforms: Sequence[Transform]) -> Signature:
    found = [_outermost(transform, shape) for transform in transforms]
    multiples: dict[Label, int] = {axis: n for axis, n in found if axis is not None}
    operand = tuple(axis if axis in multiples else None for axis in range(len(shape)))
    return Signature([operand], [tuple(axis for axis, _ in found)], multiples=multiples)
