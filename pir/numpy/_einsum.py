"""`einsum`, as a series of batched matrix products."""

import re
import sys
from collections import Counter
from itertools import combinations
from string import ascii_letters
from typing import Any, TypeAlias

import numpy as np

from pir.dialects.tensor.products import Term, contract
from pir.errors import InputError, ShapeError, count
from pir.ir.types import DYNAMIC
from pir.numpy._arguments import common_shape, promoted, same_size
from pir.numpy._creation import asarray, diagonal
from pir.numpy._manipulation import broadcast_to
from pir.tracing.tracer import wrap

__all__ = ["einsum"]

_Label: TypeAlias = str | int
"""A letter, or for an axis that `...` covers, its negative position from the end of those."""

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_TYPICAL_SIZE = 1000
"""What the choice of order assumes for a size that is known only at run time."""
_MAX_EXHAUSTIVE = 4
"""For up to this many operands every order is tried; for more, the search is greedy."""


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


def _without_repeats(x: Any, labels: list[_Label]) -> Term:
    for a, b in combinations(range(len(labels)), 2):
        if labels[a] == labels[b]:
            n = same_size(x.shape[a], x.shape[b], f"the axes labelled {labels[a]!r}")
            rest = [label for axis, label in enumerate(labels) if axis not in (a, b)]
            return _without_repeats(diagonal(x, 0, a, b)[..., :n], [*rest, labels[a]])
    return Term(x.value, labels)


def labels_of(subscripts: str, ranks: list[int]) -> tuple[list[list[_Label]], list[_Label]]:
    """The labels of operands of these ranks, and those of the result."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(ranks):
        raise InputError(f"expected {count(len(texts), 'operand')}, found {len(ranks)}")
    labels = list(map(_labels, texts, ranks))
    uses = Counter(label for each in labels for label in each)
    once = sorted(label for label, n in uses.items() if n == 1 and isinstance(label, str))
    spare = sum(isinstance(label, int) for label in uses)
    result = _labels(output if arrow else "..." + "".join(once), None, spare)
    if len(set(result)) < len(result) or not set(result) <= set(uses):
        raise InputError(
            f"expected the result to have labels of the operands, once each: {output!r}"
        )
    return labels, result


def _contraction_path(terms: list[Term], result: list[_Label]) -> list[Any]:
    """For each step, the positions of the terms to multiply; their product then goes last."""
    sizes = {x: n for array, own in terms for x, n in zip(own, array.shape, strict=True)}
    if len(terms) < 3 or len(sizes) > len(ascii_letters):  # NumPy names each axis by a letter
        return [range(len(terms))]
    letters = dict(zip(sizes, ascii_letters, strict=False))
    *inputs, output = ("".join(map(letters.__getitem__, x)) for _, x in [*terms, (None, result)])
    shapes = ([_TYPICAL_SIZE if sizes[x] == DYNAMIC else sizes[x] for x in t.labels] for t in terms)
    arrays = [np.empty(shape, dtype=[]) for shape in shapes]  # of elements that take no memory
    search = ("optimal" if len(terms) <= _MAX_EXHAUSTIVE else "greedy", sys.maxsize)
    return np.einsum_path(f"{','.join(inputs)}->{output}", *arrays, optimize=search)[0][1:]


def einsum(subscripts: str, /, *operands: Any, optimize: Any = True) -> Any:
    """Pairs are contracted in the order that `numpy.einsum_path` finds, whatever `optimize` is."""
    if not isinstance(subscripts, str) or not operands:
        raise InputError("expected subscripts such as 'ij,jk->ik', and then the arrays")
    arrays = promoted(*map(asarray, operands))
    given, result = labels_of(subscripts, [x.ndim for x in arrays])
    terms = list(map(_without_repeats, arrays, given))
    sizes: dict[_Label, Any] = {}
    for array, labels in terms:
        for label, n in zip(labels, wrap(array).shape, strict=True):
            (sizes[label],) = common_shape([n], [sizes.get(label, 1)])
    for i, (array, labels) in enumerate(terms):
        terms[i] = Term(broadcast_to(wrap(array), [sizes[x] for x in labels]).value, labels)

    for step in _contraction_path(terms, result):
        group = [terms.pop(i) for i in sorted(step, reverse=True)]
        product = group.pop()
        while group:
            factor = group.pop()
            wanted = {*result, *(x for term in terms + group for x in term.labels)}
            product = contract(product, factor, wanted)
        terms.append(product)
    return wrap(terms[0].keeping(result).ordered(result))
