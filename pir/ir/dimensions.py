"""How the axes of an op's operands and results correspond, written with labels as in einsum.

A matrix product is `mk, kn -> mn`. An op works independently at each position along a label, and
reduces over a label that no result has. An axis with no label is one that it needs whole.

`vmap` reads a signature to add an axis, sharding to see which axes may be cut, and fusion to see
which may be merged into one loop.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, field, frozen

from pir.ir.types import Shape

Label: TypeAlias = Hashable
Labels: TypeAlias = tuple[Label | None, ...]


@frozen
class Signature:
    """An op that has one also accepts extra leading axes, as with einsum's `...`.

    If it has an attribute `axis`, that counts those axes too.
    """

    operands: Sequence[Labels]
    """The labels of the leading operands. Any others are scalar parameters, such as sizes."""
    results: Sequence[Labels]
    broadcasts: bool = False
    """Whether an operand may lack leading axes that another has."""
    fixed_rank: Collection[int] = ()
    """The operands that accept no more leading axes."""
    reduction: str = "sum"
    """What combines the results for parts of a reduced label: "sum", "prod", "max" or "min"."""
    additive: Sequence[int] = ()
    """The operands in which the op is jointly linear, so that they may stay partial sums."""
    multiples: Mapping[Label, int] = field(factory=dict)
    """Labels that may be split only into a number of parts that divides this one."""
    shifted: Collection[Label] = ()
    """Labels along which elements change position, as they do in a roll or a slice."""
    priority: Mapping[Label, int] = field(factory=dict)
    """Labels with a lower number are cheaper to split. Those that are not listed have 0."""

    def inverse(self) -> "Signature":
        return evolve(self, operands=self.results, results=self.operands)

    def without(self, labels: Collection[Label]) -> "Signature":
        """The signature in which the axes with these labels are needed whole."""

        def kept(tensors: Sequence[Labels]) -> list[Labels]:
            return [tuple(None if label in labels else label for label in x) for x in tensors]

        return evolve(self, operands=kept(self.operands), results=kept(self.results))


def broadcast_labels(shape: Shape, labels: Labels) -> Labels:
    """The labels of an operand that is broadcast against axes with these. A size of 1 has none."""
    last = labels[len(labels) - len(shape) :]
    return tuple(None if n == 1 else label for n, label in zip(shape, last, strict=True))


def broadcasting(
    operands: Iterable[Shape], result: Shape, additive: Sequence[int] = ()
) -> Signature:
    labels = tuple(range(len(result)))
    each = [broadcast_labels(shape, labels) for shape in operands]
    return Signature(each, [broadcast_labels(result, labels)], broadcasts=True, additive=additive)


def along(axes: Collection[int], operands: Iterable[Shape], results: Iterable[Shape]) -> Signature:
    """For an op that needs these axes whole, and does the same at each position in the others."""

    def labels(shapes: Iterable[Shape]) -> list[Labels]:
        return [tuple(None if a in axes else a for a in range(len(shape))) for shape in shapes]

    return Signature(labels(operands), labels(results))


def reducing(shape: Shape, axes: Collection[int], keepdims: bool, reduction: str) -> Signature:
    labels = tuple(range(len(shape)))
    result = tuple(None if a in axes else a for a in labels if keepdims or a not in axes)
    return Signature([labels], [result], reduction=reduction)


def contracting(a: Shape, b: Shape) -> Signature:
    """The signature of `numpy.matmul`. Splitting `k` costs a reduction, so it comes last."""
    batch = tuple(range(max(len(a), len(b)) - 2))
    m, n = ("m",) if len(a) > 1 else (), ("n",) if len(b) > 1 else ()
    left, right = broadcast_labels(a[:-2], batch), broadcast_labels(b[:-2], batch)
    result = tuple(label if label in left + right else None for label in batch)
    operands = [(*left, *m, "k"), (*right, "k", *n)]
    return Signature(operands, [(*result, *m, *n)], priority={"m": 1, "n": 2, "k": 3})


def squeezing(shape: Shape, axes: Collection[int]) -> Signature:
    labels = tuple(None if n == 1 or a in axes else a for a, n in enumerate(shape))
    kept = tuple(label for a, label in enumerate(labels) if a not in axes)
    return Signature([labels], [kept], additive=(0,))


def reshaping(shape: Shape, result: Shape) -> Signature:
    """A reshape merges and splits groups of axes: [6, 4, 5] -> [2, 12, 5] has two groups.

    Only the outermost axis of a group has parts that are contiguous in row-major order, and where
    the two sides differ, only equal parts hold the same elements on both.
    """
    starts = dict(_group_starts(shape, result))
    multiples: dict[Label, int] = {
        i: math.gcd(shape[i], result[j]) for j, i in starts.items() if shape[i] != result[j]
    }
    before = tuple(i if i in starts.values() else None for i in range(len(shape)))
    after = tuple(map(starts.get, range(len(result))))
    return Signature([before], [after], additive=(0,), multiples=multiples)


def _group_starts(shape: Shape, result: Shape) -> Iterator[tuple[int, int]]:
    """Where each group starts in `result` and in `shape`, up to a size that is 0 or unknown."""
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
        yield j, i
        i, j = stop, end
