"""The annotations by which a rule says what kind each operand is, and how it wants it passed.

Paddle passes shapes, axes and plain numbers as tensors. They are read back here, as Python
numbers where the program fixes them and as scalar values where it does not.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Annotated, Any, NamedTuple, TypeAlias

from pir.dialects.tensor.constants import constant_of
from pir.dialects.tensor.indexing import INDEX, key
from pir.dialects.tensor.layout import CONCAT, EXPAND_DIMS, SQUEEZE
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import RESHAPE, Size, reshape
from pir.errors import DomainError, Error, ShapeError, verbatim
from pir.ir import OpBuilder, Operation, Value, attributes, types_of
from pir.ir.backend import backend
from pir.ir.core import Field, OpDef
from pir.ir.dtypes import INT64
from pir.ir.traits import Family
from pir.ir.types import Array, HandleType, ListType, TensorType, Type

Lowered: TypeAlias = Value | list[Value] | None
"""What stands for one of Paddle's values: a vec is a Python list, and an absent operand None."""

_MAX_ENTRIES = 4096
_SEARCH_DEPTH = 12
"""How far up its operands a small tensor is followed before it is left to run time."""


class OperandKind(Enum):
    """What sort of thing an operand is, in the words of error messages."""

    TENSOR = "a tensor"
    VEC = "a vec"
    ARRAY = "a tensor array"
    HANDLE = "a handle of a stack"
    NULL = "absent"

    @staticmethod
    def of_type(type: Type) -> "OperandKind":
        if isinstance(type, TensorType):
            return OperandKind.TENSOR
        if isinstance(type, HandleType):
            return OperandKind.HANDLE
        if isinstance(type, ListType) or str(type).startswith("pd_op."):
            return OperandKind.ARRAY
        return OperandKind.VEC if str(type).startswith("vec") else OperandKind.NULL

    @staticmethod
    def of(lowered: Lowered) -> "OperandKind":
        if isinstance(lowered, Value):
            return OperandKind.of_type(lowered.type)
        return OperandKind.NULL if lowered is None else OperandKind.VEC


class OperandSpec(NamedTuple):
    kinds: tuple[OperandKind, ...]
    read: Callable[[Any], Any] = lambda lowered: lowered
    is_axis: bool = False
    """Whether the rule needs Python numbers, even if the operand is known only at run time."""


def constant_elements(x: Value, depth: int = _SEARCH_DEPTH) -> Array | None:
    """The elements of a small tensor, if they follow from constants."""
    op = x.op
    if op is None or not op.operands:
        return constant_of(x)
    is_simple = op.definition.family in (Family.ELEMENTWISE, Family.INDEX_MAP)
    if depth <= 0 or op.definition.expand or not (is_simple or op.definition in (CONCAT, RESHAPE)):
        return None
    if not 0 <= x.tensor.size <= _MAX_ENTRIES:
        return None
    arrays = []
    for operand in op.operands:
        if (array := constant_elements(operand, depth - len(op.operands))) is None:
            return None
        arrays.append(array)
    try:
        result: Array = backend().evaluate(op, arrays)
    except Error:
        return None
    return result


def entries(x: Value | list[Value], depth: int = _SEARCH_DEPTH) -> list[Any]:
    """The elements of a small tensor, or of a vec of them: each a number or a scalar value."""
    if isinstance(x, list):
        return [entry for piece in x for entry in entries(piece, depth)]
    if not 0 <= x.tensor.size <= _MAX_ENTRIES:
        raise ShapeError(f"expected a short list of numbers, of fixed length; found {x.type}")
    if (array := constant_elements(x)) is not None:
        return list(array.ravel().tolist())
    op = x.op
    if op is not None and depth > 0 and all(_is_short(operand) for operand in op.operands):
        if op.definition in (CONCAT, EXPAND_DIMS, SQUEEZE, RESHAPE):
            return entries(list(op.operands), depth - len(op.operands))
        if op.definition is INDEX and len(op.operands) == len(key(op)) == op.operands[0].ndim == 1:
            (at,), found = key(op), entries(op.operands[0], depth - 1)
            if isinstance(at, slice):
                return found[at]
            if isinstance(at, int) and -len(found) <= at < len(found):
                return [found[at]]
    if x.ndim == 0:
        return [x]
    flat = reshape(x, [x.tensor.size])
    return [flat[i] for i in range(x.tensor.size)]


def _is_short(x: Value) -> bool:
    return isinstance(x.type, TensorType) and x.ndim <= 1 and 0 <= x.type.size <= _MAX_ENTRIES


def _scalar(x: Value) -> Any:
    if not x.tensor.is_static:
        return reshape(x, [])
    if x.tensor.size != 1:
        raise ShapeError(f"expected a tensor of one element, found {x.type}")
    return entries(x)[0]


def _integer(n: Any) -> Size:
    if isinstance(n, Value):
        return astype(n, INT64)
    if not abs(n) <= 2**63:
        raise DomainError(f"expected an integer, found {n}")
    return int(n)


def _integers(x: Value | list[Value]) -> list[Size]:
    return [_integer(n) for n in entries(x)]


_TENSOR, _LISTED = (OperandKind.TENSOR,), (OperandKind.TENSOR, OperandKind.VEC)

Tensor: TypeAlias = Annotated[Value, OperandSpec(_TENSOR)]
MaybeTensor: TypeAlias = Annotated[
    Value | None, OperandSpec((OperandKind.TENSOR, OperandKind.NULL))
]
Vec: TypeAlias = Annotated[list[Value], OperandSpec((OperandKind.VEC,))]
MaybeVec: TypeAlias = Annotated[
    list[Value] | None, OperandSpec((OperandKind.VEC, OperandKind.NULL))
]
TensorArray: TypeAlias = Annotated[Value, OperandSpec((OperandKind.ARRAY,))]
Data: TypeAlias = Annotated[Value, OperandSpec((OperandKind.TENSOR, OperandKind.ARRAY))]
Unread: TypeAlias = Annotated[Lowered, OperandSpec(tuple(OperandKind))]

Scalar: TypeAlias = Annotated[Value | float, OperandSpec(_TENSOR, _scalar)]
Integer: TypeAlias = Annotated[Size, OperandSpec(_TENSOR, lambda x: _integer(_scalar(x)))]
Integers: TypeAlias = Annotated[list[Size], OperandSpec(_LISTED, _integers)]
Axis: TypeAlias = Annotated[int, OperandSpec(_TENSOR, lambda x: _integer(_scalar(x)), is_axis=True)]
Axes: TypeAlias = Annotated[list[int], OperandSpec(_LISTED, _integers, is_axis=True)]


def _raise(builder: OpBuilder, op: Operation) -> Sequence[Value]:
    return builder.fail(verbatim(op.attributes["message"]), types_of(op.results))


_POISON = OpDef(
    "pd_op.poison",
    "A value that raises `message` if it is needed. No text holds it: `lower` expands it.",
    lambda op: types_of(op.results),
    operands=0,
    attributes={"message": Field(attributes.string)},
    declared=True,
    expand=_raise,
)


def poison(beside: Value, message: str, type: Type) -> Value:
    """A value that raises only if it is needed, since dead ops are dropped before expansion."""
    return beside.builder.create(_POISON, [], {"message": message}, types=[type]).result
