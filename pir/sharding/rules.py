"""The signature of each op, from its family where that is enough."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from attrs import evolve

from pir.dialects.tensor.constants import number_of
from pir.dialects.tensor.indexing import key
from pir.dialects.tensor.subscripts import select
from pir.ir import Operation, Value
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC, Shape
from pir.sharding import transforms
from pir.sharding.signatures import (
    Label,
    Labels,
    Signature,
    along,
    broadcast_labels,
    broadcasting,
    contracting,
    reducing,
)

_Rule: TypeAlias = Callable[[Operation], Signature]

_FOLDS = {"sum": "sum", "prod": "prod", "max": "max", "min": "min", "any": "max", "all": "min"}


def _shapes(values: Sequence[Value]) -> list[Shape]:
    return [x.shape for x in values]


def _elementwise(op: Operation) -> Signature:
    return broadcasting(_shapes(op.operands), _shapes(op.results))


def _reduction(op: Operation) -> Signature:
    fold, axes = _FOLDS.get(op.name.removeprefix("tensor.")), op.attributes["axis"]
    shape = op.operands[0].shape
    found = reducing(shape, axes, op.attributes["keepdims"], fold or "sum")
    return found.without([axis for axis in axes if fold is None or shape[axis] == 0])


def _along_axis(op: Operation) -> Signature:
    return along([op.attributes["axis"]], _shapes(op.operands), _shapes(op.results))


def _shifting(op: Operation) -> Signature:
    found = along((), _shapes(op.operands), _shapes(op.results))
    return evolve(found, shifted=[op.attributes["axis"]])


def _batched(op: Operation, inner: int) -> Signature:
    """For an op that does the same for each place in all but the last dims of its operand."""
    rank = op.operands[0].ndim
    axes = range(rank - inner, max(x.ndim for x in (*op.operands, *op.results)))
    return along(axes, _shapes(op.operands), _shapes(op.results))


def _transformed(op: Operation, make: Callable[..., list[transforms.Transform]]) -> Signature:
    shape = op.operands[0].shape
    (attribute,) = op.attributes.values()
    return transforms.signature(shape, make(shape, attribute))


def _subscripted(op: Operation) -> Signature:
    """An indexed dim is summed over, as if by a product with rows of the identity matrix."""
    is_update = op.definition.family is Family.UPDATE
    x, indices = op.operands[0], op.operands[1 + is_update :]
    windows, points, position = select(key(op), x.ndim)
    places: Labels = tuple(("place", a) for a in range(max((i.ndim for i in indices), default=0)))
    by_index = [broadcast_labels(index.shape, places) for index in indices]
    selected: list[Label | None] = [window and window[0] for window in windows]
    selected[position:position] = [p if any(p in i for i in by_index) else None for p in places]
    whole: list[Label] = [axis for axis, _ in points if x.shape[axis] == 0]
    shifted = []
    for axis, window in filter(None, windows):
        if any(isinstance(part, Value) for part in (window.start, window.stop, window.step)):
            whole.append(axis)
        elif range(x.shape[axis])[window] != range(x.shape[axis]):
            shifted.append(axis)
    own = tuple(range(x.ndim))
    if not is_update:
        return Signature([own, *by_index], [tuple(selected)], shifted=shifted).without(whole)
    if op.name == "tensor.index_set":  # of equal indices the last must win, wherever it is
        whole += places
    return Signature([own, tuple(selected), *by_index], [own], shifted=shifted).without(whole)


def _search(op: Operation) -> Signature:
    labels = tuple(range(op.result.ndim))
    return Signature([(None,), labels], [labels])


_BY_FAMILY: dict[Family, _Rule] = {Family.ELEMENTWISE: _elementwise, Family.REDUCTION: _reduction}

_BY_NAME: dict[str, _Rule] = {
    "matmul": lambda op: contracting(*_shapes(op.operands)),
    "permute_dims": lambda op: Signature([tuple(range(op.result.ndim))], [op.attributes["axes"]]),
    "squeeze": lambda op: _transformed(op, transforms.squeeze),
    "expand_dims": lambda op: _transformed(op, transforms.unsqueeze),
    "reshape": lambda op: _transformed(op, transforms.reshape),
    "searchsorted": _search,
    "pixel_shuffle": lambda op: _batched(op, 3),
    "windows": lambda op: _batched(op, len(op.attributes["window"])),
    "overlap_add": lambda op: _batched(op, 2 * len(op.attributes["window"])),
    **dict.fromkeys(["broadcast_to", "arange", "eye", "stop_gradient"], _elementwise),
    **dict.fromkeys(["roll", "concat"], _shifting),
    **dict.fromkeys(["index", "index_set", "index_add"], _subscripted),
    **dict.fromkeys(["cumulative_sum", "cumulative_prod", "argsort"], _along_axis),
    **dict.fromkeys(
        ["solve", "solve_triangular", "det", "slogdet", "cholesky", "eigh", "qr", "svd"],
        lambda op: _batched(op, 2),
    ),
}


def _rule(op: Operation) -> _Rule | None:
    return _BY_NAME.get(op.name.removeprefix("tensor.")) or _BY_FAMILY.get(op.definition.family)


def has_rule(op: Operation) -> bool:
    return _rule(op) is not None


def signature_of(op: Operation) -> Signature:
    """An op with no rule replicates. A dim whose size is known only at run time is never cut."""
    rule = _rule(op)
    found = rule(op) if rule else _replicating(op)
    scalars = [()] * (len(op.operands) - len(found.operands))
    found = evolve(found, operands=[*found.operands, *scalars])
    tensors = zip([*found.operands, *found.results], [*op.operands, *op.results], strict=True)
    dims = (pair for labels, x in tensors for pair in zip(labels, x.shape, strict=True))
    return found.without({label for label, size in dims if size == DYNAMIC})


def _replicating(op: Operation) -> Signature:
    operands, results = ([(None,) * x.ndim for x in side] for side in (op.operands, op.results))
    return Signature(operands, results)


def _is_plain_factor(x: Value) -> bool:
    """Whether scaling each term scales the sum. By infinity, a term of 0 would become NaN."""
    number = number_of(x)
    return number is not None and number != 0 and math.isfinite(number)


def summands(op: Operation) -> Sequence[int]:
    """The operands that may stay partial sums, if they all do: the op distributes over them."""
    match op.name.removeprefix("tensor."):
        case "add" | "subtract" | "index_set" | "index_add":
            return 0, 1
        case "negative" | "sum" | "index" | "reshape" | "squeeze" | "expand_dims" | "permute_dims":
            return (0,)
        case "multiply" | "divide" if _is_plain_factor(op.operands[1]):
            return (0,)
        case "multiply" if _is_plain_factor(op.operands[0]):
            return (1,)
    return ()
