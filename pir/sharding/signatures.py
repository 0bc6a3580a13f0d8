"""How the dimensions of an op's operands and results belong together, as in einsum.

A matrix product is `mk, kn -> mn`. Dims with one label are cut alike, a dim with none is never
cut, and a cut label that no result has leaves the results partial. Inference is the same in both
directions: tensors claim mesh dims for their labels, and the first claim wins.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, field, frozen

from pir.dialects.dist.layouts import WHOLE, Dims, Layout, Mesh
from pir.ir.types import Shape

Label: TypeAlias = Hashable
Labels: TypeAlias = tuple[Label | None, ...]
Cuts: TypeAlias = Mapping[Label, int]
"""The mesh dim of each label that is cut."""


@frozen
class Signature:
    operands: Sequence[Labels]
    results: Sequence[Labels]
    reduction: str = "sum"
    multiples: Mapping[Label, int] = field(factory=dict)
    """Labels that only a mesh dim whose size divides this number may cut."""
    shifted: Collection[Label] = ()
    """Labels along which elements change place, so that shards must exchange their edges."""
    priority: Mapping[Label, int] = field(factory=dict)
    """Labels with a lower number claim first. The others have 0."""
    additive: Sequence[int] = ()

    def without(self, labels: Collection[Label]) -> "Signature":
        def kept(tensors: Sequence[Labels]) -> list[Labels]:
            return [tuple(None if label in labels else label for label in x) for x in tensors]

        return evolve(self, operands=kept(self.operands), results=kept(self.results))

    def infer(
        self, mesh: Mesh, operands: Iterable[Dims] = (), results: Iterable[Dims] = ()
    ) -> Cuts:
        """Forward from the operands' `dims_mapping`s, in reverse from the results', or both."""
        cuts: dict[Label, int] = {}
        for tensors, mappings in ((self.operands, operands), (self.results, results)):
            claims = [
                (label, m)
                for labels, mapping in zip(tensors, mappings, strict=False)
                for label, m in zip(labels, mapping, strict=True)
                if label is not None and m != WHOLE
            ]
            for label, m in sorted(claims, key=lambda claim: self.priority.get(claim[0], 0)):
                if m not in cuts.values() and self.multiples.get(label, 0) % mesh.shape[m] == 0:
                    cuts.setdefault(label, m)
        return cuts

    def layouts(self, mesh: Mesh, cuts: Cuts) -> tuple[list[Layout], list[Layout]]:
        """What the operands must be for these cuts, and what the results then are."""

        def mapping(labels: Labels) -> Dims:
            return tuple(cuts.get(label, WHOLE) for label in labels)

        kept = {label for labels in self.results for label in labels}
        partial = tuple(sorted(m for label, m in cuts.items() if label not in kept))
        return (
            [Layout(mesh, mapping(labels)) for labels in self.operands],
            [Layout(mesh, mapping(labels), partial, self.reduction) for labels in self.results],
        )


def broadcast_labels(shape: Shape, labels: Labels) -> Labels:
    """The labels of an operand that is broadcast against dims with these. A size of 1 has none."""
    last = labels[len(labels) - len(shape) :]
    return tuple(None if n == 1 else label for n, label in zip(shape, last, strict=True))


def broadcasting(operands: Iterable[Shape], results: Sequence[Shape]) -> Signature:
    labels = tuple(range(len(results[0])))
    return Signature(
        [broadcast_labels(shape, labels) for shape in operands],
        [broadcast_labels(shape, labels) for shape in results],
    )


def along(axes: Collection[int], operands: Iterable[Shape], results: Iterable[Shape]) -> Signature:
    """For an op that needs these axes whole, and does the same at each place in the others."""

    def labels(shapes: Iterable[Shape]) -> list[Labels]:
        return [tuple(None if a in axes else a for a in range(len(shape))) for shape in shapes]

    return Signature(labels(operands), labels(results))


def reducing(shape: Shape, axes: Collection[int], keepdims: bool, reduction: str) -> Signature:
    """An average of averages is right only if the shards are equal."""
    labels = tuple(range(len(shape)))
    result = tuple(None if a in axes else a for a in labels if keepdims or a not in axes)
    multiples: dict[Label, int] = {a: shape[a] for a in axes if reduction == "avg"}
    return Signature([labels], [result], reduction, multiples)


def contracting(a: Shape, b: Shape) -> Signature:
    """`numpy.matmul`. Cutting `k` costs a reduction, so it comes last."""
    batch = tuple(range(max(len(a), len(b)) - 2))
    m, n = ("m",) if len(a) > 1 else (), ("n",) if len(b) > 1 else ()
    left, right = broadcast_labels(a[:-2], batch), broadcast_labels(b[:-2], batch)
    result = tuple(label if label in left + right else None for label in batch)
    return Signature(
        [(*left, *m, "k"), (*right, "k", *n)],
        [(*result, *m, *n)],
        priority={"m": 1, "n": 2, "k": 3},
    )
