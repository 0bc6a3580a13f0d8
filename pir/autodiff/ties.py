"""Both modes for `eig`, `eigh` and `svd`: their rules, and a warning where ties defeat them.

The vectors of equal values are one basis of many, and the rule holds that basis still. So it drops
the part of a change that would mix them. That is right for a function of the values that treats
the equal ones alike, and for a function of the vectors that depends only on their span. A function
of both may be smooth too, as `v @ diag(exp(w)) @ v.T` is, but its derivative then needs a slope
that no cotangent holds. Where the equal eigenvalues of `eig` lack a full set of vectors, the rule
is not to be trusted for any function.
"""

from collections.abc import Container, Sequence
from functools import reduce
from operator import or_

import numpy as np

from pir.analysis.spectra import is_used_symmetrically, positions_read
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.forward import Forward, Tangents, by_definition
from pir.autodiff.reverse import Seeds
from pir.autodiff.transforms import Autodiff
from pir.dialects.tensor.complex import conj
from pir.dialects.tensor.debug import warn_if
from pir.dialects.tensor.factorizations import (
    EIG,
    EIGH,
    SVD,
    are_tied,
    are_zeros,
    largest_magnitude,
    turns_of_eigenvectors,
)
from pir.dialects.tensor.layout import matrix_transpose as transpose
from pir.dialects.tensor.matrices import adjoint, diagonal, tril
from pir.dialects.tensor.shapes import apply, dim
from pir.dialects.tensor.solves import identity_like, inverse
from pir.ir import Operation, Value
from pir.ir.dtypes import BOOL

_MESSAGE = (
    "this derivative passes through equal {}, where single values and their vectors have none, "
    "so it may be wrong. Compute the result without them if you can, as pinv, lstsq and U @ Vt "
    "do, or move the matrix off the tie"
)
_DEFECTIVE = (
    "this derivative passes through the eigenvalues of a matrix that lacks a full set of "
    "eigenvectors, or nearly so, and may be wrong. Compute the result without them if you can"
)


class _Spectrum:
    """An op's results by role, and how the program uses them. `made` stands for those results."""

    def __init__(self, op: Operation, made: Sequence[Value], active: Container[Value]) -> None:
        self._op, self._active = op, active
        self.is_singular = op.definition is SVD
        self.position = 1 if self.is_singular else 0
        self.vector_axes = {0: -1, 2: -2} if self.is_singular else {1: -1}
        """For each result that holds vectors, the axis that numbers them."""
        self.values = made[self.position]
        self.bases = [self.columns(i, made[i]) for i in self.vector_axes]
        self.uses_vectors = any(op.results[i] in active for i in self.vector_axes)
        self.treats_values_alike = is_used_symmetrically(op.results[self.position], active)

    def columns(self, position: int, x: Value) -> Value:
        """A result or its cotangent, with one column for each value."""
        upright = x if self.vector_axes[position] == -1 else adjoint(x)
        return upright[..., : dim(self.values, self.values.ndim - 1)]

    def values_read(self) -> Value:
        return self._read(self.position, -1)

    def vectors_read(self) -> Value:
        return reduce(or_, (self._read(i, axis) for i, axis in self.vector_axes.items()))

    def _read(self, position: int, axis: int) -> Value:
        """For each pair of values, whether a derivative passes through this result of either."""
        result, builder = self._op.results[position], self.values.builder
        mask = positions_read(result, axis, self._active)
        if mask is None or result not in self._active:
            return builder.constant(result in self._active, BOOL)
        read = builder.constant(mask[: self.values.shape[-1]])
        return read[:, None] | read

    def warn(self, is_at_risk: Value) -> None:
        """Warn if a pair of different positions is both tied and at risk."""
        is_tied = are_tied(self.values)
        kind = "singular values" if self.is_singular else "eigenvalues"
        is_pair = ~identity_like(is_tied)
        warn_if(apply("any", is_tied & is_pair & is_at_risk), _MESSAGE.format(kind))


def _size(x: Value) -> Value:
    return largest_magnitude(largest_magnitude(x)[..., 0])[..., None]


def _is_significant(x: Value, size: Value) -> Value:
    return apply("greater", abs(x), size * float(np.finfo(x.dtype).eps) ** 0.5)


def _differences(x: Value) -> Value:
    return x[..., :, None] - x[..., None, :]


def _warn_if_defective(values: Value, vectors: Value) -> None:
    """Rounding splits such eigenvalues, unless the matrix is triangular, so there are two signs.

    The condition numbers are those that no change of units alters.
    """
    limit = float(np.finfo(values.dtype).eps) ** 0.4
    conditions = apply("sum", abs(inverse(vectors)) * abs(transpose(vectors)), axis=-1)
    are_parallel = abs(adjoint(vectors) @ vectors) > 1 - limit
    are_merged = are_parallel & are_tied(values) & ~identity_like(are_parallel)
    warn_if(apply("any", are_merged) | ~apply("all", conditions * limit < 1), _DEFECTIVE)


def forward(autodiff: Autodiff, op: Operation, walk: Forward) -> tuple[Sequence[Value], Tangents]:
    """What comes later is not known yet, so any tangent that breaks a tie is at risk."""
    made, tangents = by_definition(op, walk)
    spectrum, (change,) = _Spectrum(op, made, walk.active), walk.dense(op.operands)
    if op.definition is EIG:
        _warn_if_defective(*made)
    if spectrum.treats_values_alike and not spectrum.uses_vectors:
        return made, tangents
    is_read = spectrum.vectors_read()
    if not spectrum.treats_values_alike:
        is_read |= spectrum.values_read()
    if op.definition is EIGH:
        change = tril(change) + adjoint(tril(change, -1))
    if op.definition is EIG:
        mixing = coupling = inverse(made[1]) @ change @ made[1]
    else:
        mixing = adjoint(spectrum.bases[0]) @ change @ spectrum.bases[-1]
        coupling = mixing + adjoint(mixing)
    splitting = abs(coupling) + abs(_differences(diagonal(coupling, 0)))
    breaks_tie = _is_significant(splitting, _size(change))
    if spectrum.is_singular:
        breaks_tie |= are_zeros(spectrum.values) & _is_significant(mixing, _size(change))
    spectrum.warn(is_read & breaks_tie)
    return made, tangents


def reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    """The cotangents show whether the function tells tied values, or their vectors, apart."""
    assert op.definition.vjp is not None
    (term,) = op.definition.vjp(op, *map(seeds.get, range(len(op.results))))
    cotangents.add(op.operands[0], term)
    spectrum = _Spectrum(op, op.results, cotangents.active)
    if op.definition is EIG:
        _warn_if_defective(*op.results)
    risks = []
    if (by_values := seeds.get(spectrum.position)) is not None and not spectrum.treats_values_alike:
        risks.append(_is_significant(_differences(by_values), _size(by_values[..., None])))
    bases = zip(spectrum.vector_axes, spectrum.bases, strict=True)
    if seeded := [(basis, spectrum.columns(i, seeds[i])) for i, basis in bases if i in seeds]:
        if op.definition is EIG:
            turns = [turns_of_eigenvectors(*seeded[0])]
        else:
            turns = [x - adjoint(x) for x in (adjoint(basis) @ conj(g) for basis, g in seeded)]
        size = _size(seeded[0][1]) + _size(seeded[-1][1])
        risks.append(_is_significant(sum(turns[1:], turns[0]), size))
        if spectrum.is_singular:  # the two bases of a null space turn independently
            risks.append(are_zeros(spectrum.values) & _is_significant(turns[0], size))
        risks.append(spectrum.values_read() & spectrum.vectors_read())
    if risks:
        spectrum.warn(reduce(or_, risks))
