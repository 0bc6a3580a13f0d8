"""`einsum`, as a series of batched matrix products."""

import math
import re
import sys
from collections import Counter
from itertools import combinations
from string import ascii_letters
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pir.errors import InputError, ShapeError, count
from pir.ir.types import DYNAMIC
from pir.numpy._arguments import common_shape, promoted, same_size
from pir.numpy._creation import asarray, diagonal
from pir.numpy._manipulation import broadcast_to, permute_dims
from pir.numpy._products import total
from pir.tracing.tracer import Tracer

__all__ = ["einsum"]

_Label: TypeAlias = str | int
"""A letter, or for an axis that `...` covers, its negative position from the end of those."""

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_TYPICAL_SIZE = 1000
"""What the choice of order assumes for a size that is known only at run time."""
_MAX_EXHAUSTIVE = 4
"""For up to this many operands every order is tried; for more, the search is greedy."""


class _Operand(NamedTuple):
    array: Tracer
    labels: list[_Label]

    def ordered(self, labels: list[_Label]) -> Any:
        return permute_dims(self.array, [self.labels.index(label) for label in labels])

    def keeping(self, wanted: set[_Label]) -> "_Operand":
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        labels = [label for label in self.labels if label in wanted]
        return _Operand(total(self.array, axes), labels) if axes else self


def _labels(text: str, rank: int | None, spare: int = 0) -> list[_Label]:
    """The labels of an operand of this rank, or of the result, whose `...` has `spare` axes."""
    match = _TERM.fullmatch(text)
    if match is None:
        raise InputError(f"expected letters and at most one '...', found {text!r}")
    before, dots, after = match.groups()
    spare = spare if rank is None else rank - len(before + after)
    if spare < 0 or (spare and not dots):
        wanted = "'...' in the result" if rank is None else f"{count(rank, 'label')}"
        raise ShapeError(f"expected {wanted}, found {text!r}")
    return [*before, *range(-spare, 0), *after]


def _without_repeats(x: Any, labels: list[_Label]) -> _Operand:
    for a, b in combinations(range(len(labels)), 2):
        if labels[a] == labels[b]:
            n = same_size(x.shape[a], x.shape[b], f"the axes labelled {labels[a]!r}")
            rest = [label for axis, label in enumerate(labels) if axis not in (a, b)]
            return _without_repeats(diagonal(x, 0, a, b)[..., :n], [*rest, labels[a]])
    return _Operand(x, labels)


def _contract(a: _Operand, b: _Operand, wanted: set[_Label], sizes: dict[_Label, Any]) -> _Operand:
    a, b = a.keeping({*wanted, *b.labels}), b.keeping({*wanted, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = [x for x in shared if x in wanted], [x for x in shared if x not in wanted]
    left, right = ([x for x in term.labels if x not in shared] for term in (a, b))

    def grouped(term: _Operand, *groups: list[_Label]) -> Any:
        array = term.ordered([label for group in (batch, *groups) for label in group])
        merged = [math.prod(sizes[label] for label in group) for group in groups]
        return array.reshape([*(sizes[label] for label in batch), *merged])

    rows, columns = grouped(a, left, summed), grouped(b, summed, right)
    if not left and not right:
        product = total(rows * columns.mT, -1)
    else:
        product = rows @ columns if summed else rows * columns
    labels = batch + left + right
    return _Operand(product.reshape([sizes[label] for label in labels]), labels)


def _read(subscripts: str, arrays: list[Tracer]) -> tuple[list[_Operand], list[_Label]]:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(arrays):
        raise InputError(f"expected {count(len(texts), 'operand')}, found {len(arrays)}")
    labels = [_labels(text, x.ndim) for text, x in zip(texts, arrays, strict=True)]
    uses = Counter(label for each in labels for label in each)
    once = sorted(label for label, n in uses.items() if n == 1 and isinstance(label, str))
    spare = sum(isinstance(label, int) for label in uses)
    result = _labels(output if arrow else "..." + "".join(once), None, spare)
    if len(set(result)) < len(result) or not set(result) <= set(uses):
        raise InputError(
            f"expected the result to have labels of the operands, once each: {output!r}"
        )
    return list(map(_without_repeats, arrays, labels)), result


def _contraction_path(terms: list[_Operand], result: list[_Label]) -> list[Any]:
    """For each step, the positions of the terms to multiply; their product then goes last."""
    sizes = {x: n for array, own in terms for x, n in zip(own, array.type.shape, strict=True)}
    if len(terms) < 3 or len(sizes) > len(ascii_letters):  # NumPy names each axis by a letter
        return [range(len(terms))]
    letters = dict(zip(sizes, ascii_letters, strict=False))
    *inputs, output = ("".join(map(letters.__getitem__, x)) for _, x in [*terms, (None, result)])
    shapes = ([_TYPICAL_SIZE if sizes[x] == DYNAMIC else sizes[x] for x in t.labels] for t in terms)
    arrays = [np.empty(shape, dtype=[]) for shape in shapes]  # of elements that take no memory
    search = ("optimal" if len(terms) <= _MAX_EXHAUSTIVE else "greedy", sys.maxsize)
    return np.einsum_path(f"{','.join(inputs)}->{output}", *arrays, optimize=search)[0][1:]


def einsum(subscripts: str, /, *operands: Any, optimize: Any = True) -> Any:
    """It contracts pairs in the order that `numpy.einsum_path` finds, and ignores `optimize`."""
    if not isinstance(subscripts, str) or not operands:
        raise InputError("expected subscripts such as 'ij,jk->ik', and then the arrays")
    terms, result = _read(subscripts, promoted(*map(asarray, operands)))
    sizes: dict[_Label, Any] = {}
    for array, labels in terms:
        for label, n in zip(labels, array.shape, strict=True):
            (sizes[label],) = common_shape([n], [sizes.get(label, 1)])
    terms = [_Operand(broadcast_to(x, [sizes[k] for k in labels]), labels) for x, labels in terms]

    for step in _contraction_path(terms, result):
        group = [terms.pop(i) for i in sorted(step, reverse=True)]
        product = group.pop()
        while group:
            factor = group.pop()
            wanted = {*result, *(x for term in terms + group for x in term.labels)}
            product = _contract(product, factor, wanted, sizes)
        terms.append(product)
    return terms[0].keeping(set(result)).ordered(result)
