"""`einsum`, as a series of batched matrix products."""

import math
import re
from collections import Counter
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from pir.errors import InputError, ShapeError, count
from pir.numpy._arguments import common_shape, promoted, same_size
from pir.numpy._creation import asarray, diagonal
from pir.numpy._manipulation import broadcast_to, permute_dims
from pir.numpy._products import total
from pir.tracing.tracer import Tracer

__all__ = ["einsum"]

_Label: TypeAlias = str | int
"""A letter; or an axis under the `...`, counted from its end."""

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_TYPICAL_SIZE = 1000


class _Term(NamedTuple):
    array: Tracer
    labels: list[_Label]

    def ordered(self, labels: list[_Label]) -> Any:
        return permute_dims(self.array, [self.labels.index(label) for label in labels])

    def keeping(self, wanted: set[_Label]) -> "_Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        labels = [label for label in self.labels if label in wanted]
        return _Term(total(self.array, axes), labels) if axes else self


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


def _without_repeats(x: Any, labels: list[_Label]) -> _Term:
    for a, b in combinations(range(len(labels)), 2):
        if labels[a] == labels[b]:
            n = same_size(x.shape[a], x.shape[b], f"the axes labelled {labels[a]!r}")
            rest = [label for axis, label in enumerate(labels) if axis not in (a, b)]
            return _without_repeats(diagonal(x, 0, a, b)[..., :n], [*rest, labels[a]])
    return _Term(x, labels)


def _contract(a: _Term, b: _Term, wanted: set[_Label], sizes: dict[_Label, Any]) -> _Term:
    a, b = a.keeping({*wanted, *b.labels}), b.keeping({*wanted, *a.labels})
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = [x for x in shared if x in wanted], [x for x in shared if x not in wanted]
    left, right = ([x for x in term.labels if x not in shared] for term in (a, b))

    def grouped(term: _Term, *groups: list[_Label]) -> Any:
        array = term.ordered([label for group in (batch, *groups) for label in group])
        merged = [math.prod(sizes[label] for label in group) for group in groups]
        return array.reshape([*(sizes[label] for label in batch), *merged])

    rows, columns = grouped(a, left, summed), grouped(b, summed, right)
    if not left and not right:
        product = total(rows * columns.mT, -1)
    else:
        product = rows @ columns if summed else rows * columns
    labels = batch + left + right
    return _Term(product.reshape([sizes[label] for label in labels]), labels)


def _read(subscripts: str, arrays: list[Tracer]) -> tuple[list[_Term], list[_Label]]:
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


def einsum(subscripts: str, /, *operands: Any, optimize: Any = True) -> Any:
    """Pairs of operands are always contracted in turn, the cheapest first."""
    if not isinstance(subscripts, str) or not operands:
        raise InputError("expected subscripts such as 'ij,jk->ik', and then the arrays")
    terms, result = _read(subscripts, promoted(*map(asarray, operands)))
    sizes: dict[_Label, Any] = {}
    for array, labels in terms:
        for label, n in zip(labels, array.shape, strict=True):
            (sizes[label],) = common_shape([n], [sizes.get(label, 1)])
    terms = [_Term(broadcast_to(x, [sizes[k] for k in labels]), labels) for x, labels in terms]

    def cost(pair: tuple[int, int]) -> int:
        labels = {label for i in pair for label in terms[i].labels}
        return math.prod(n if isinstance(n := sizes[x], int) else _TYPICAL_SIZE for x in labels)

    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=cost)
        b, a = terms.pop(j), terms.pop(i)
        terms.append(_contract(a, b, {*result, *(x for term in terms for x in term.labels)}, sizes))
    return terms[0].keeping(set(result)).ordered(result)
