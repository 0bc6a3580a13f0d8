"""Reads an op's signature to find the layouts in which the op can run shard by shard.

Axes with one label are cut alike, an axis with none is never cut, and a cut label that no result
has leaves the results partial. Inference is the same in both directions: tensors claim mesh dims
for their labels, and the first claim wins.
"""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from attrs import evolve

from pir.dialects.dist.layouts import WHOLE, Dims, Layout, Mesh
from pir.ir import Operation
from pir.ir.dimensions import Label, Labels, Signature
from pir.ir.types import DYNAMIC

Cuts: TypeAlias = Mapping[Label, int]
"""The mesh dim of each label that is cut."""


def signature_of(op: Operation) -> Signature:
    """The op's signature, with labels for every operand and none on a dim of unknown size."""
    dimensions = op.definition.dimensions
    if dimensions is None:  # it runs on replicas
        operands, results = ([(None,) * x.ndim for x in xs] for xs in (op.operands, op.results))
        return Signature(operands, results)
    found = dimensions(op)
    scalars = [()] * (len(op.operands) - len(found.operands))
    found = evolve(found, operands=[*found.operands, *scalars])
    tensors = zip([*found.operands, *found.results], [*op.operands, *op.results], strict=True)
    dims = (pair for labels, x in tensors for pair in zip(labels, x.shape, strict=True))
    return found.without({label for label, size in dims if size == DYNAMIC})


def infer_cuts(
    signature: Signature, mesh: Mesh, operands: Iterable[Dims] = (), results: Iterable[Dims] = ()
) -> Cuts:
    """Infer forward from the operands' `dims_mapping`s, backward from the results', or both."""
    cuts: dict[Label, int] = {}
    for tensors, mappings in ((signature.operands, operands), (signature.results, results)):
        claims = [
            (label, m)
            for labels, mapping in zip(tensors, mappings, strict=False)
            for label, m in zip(labels, mapping, strict=True)
            if label is not None and m != WHOLE
        ]
        for label, m in sorted(claims, key=lambda claim: signature.priority.get(claim[0], 0)):
            if m not in cuts.values() and signature.multiples.get(label, 0) % mesh.shape[m] == 0:
                cuts.setdefault(label, m)
    return cuts


def layouts_for(signature: Signature, mesh: Mesh, cuts: Cuts) -> tuple[list[Layout], list[Layout]]:
    """The layouts that the operands must have for these cuts, and that the results then have."""

    def mapping(labels: Labels) -> Dims:
        return tuple(cuts.get(label, WHOLE) for label in labels)

    kept = {label for labels in signature.results for label in labels}
    partial = tuple(sorted(m for label, m in cuts.items() if label not in kept))
    return (
        [Layout(mesh, mapping(x)) for x in signature.operands],
        [Layout(mesh, mapping(x), partial, signature.reduction) for x in signature.results],
    )
