"""The forms in which a rule can ask for an operand, by annotating its parameter.

Paddle passes shapes, axes and plain numbers as tensors. They are read back here, as Python
numbers where the program fixes them and as scalar values where it does not.
"""

from collections.abc import Callable
from enum import Enum
from typing import Annotated, Any, NamedTuple, TypeAlias

from pir.dialects.legacy import FAIL
from pir.dialects.tensor.constants import constant_of
from pir.dialects.tensor.indexing import INDEX, key
from pir.dialects.tensor.layout import CONCAT, EXPAND_DIMS, SQUEEZE
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import RESHAPE, Size, reshape
from pir.errors import DomainError, Error, ShapeError
from pir.ir import Value
from pir.ir.traits import Family
from pir.ir.types import INT64, Array, HandleType, ListType, TensorType, Type
from pir.providers import provider

Lowered: TypeAlias = Value | list[Value] | None
"""What stands for one of Paddle's values: a vec is a Python list, and an absent operand None."""

_MOST_ENTRIES = 4096
_LOOK_BACK = 12
"""How far back to search for what a small tensor holds. Beyond, it is read at run time."""


class Form(Enum):
    TENSOR = "a tensor"
    VEC = "a vec"
    ARRAY = "a tensor array"
    HANDLE = "a handle of a stack"
    NULL = "absent"

    @staticmethod
    def of_type(type: Type) -> "Form":
        if isinstance(type, TensorType):
            return Form.TENSOR
        if isinstance(type, HandleType):
            return Form.HANDLE
        if isinstance(type, ListType) or str(type).startswith("pd_op."):
            return Form.ARRAY
        return Form.VEC if str(type).startswith("vec") else Form.NULL

    @staticmethod
    def of(lowered: Lowered) -> "Form":
        if isinstance(lowered, Value):
            return Form.of_type(lowered.type)
        return Form.NULL if lowered is None else Form.VEC


class Operand(NamedTuple):
    forms: tuple[Form, ...]
    read: Callable[[Any], Any] = lambda lowered: lowered
    is_axis: bool = False
    """Whether the rule needs its numbers as it builds, even if they are found only at run time."""


def known(x: Value, depth: int = _LOOK_BACK) -> Array | None:
    """The elements of a small tensor, if they follow from constants."""
    op = x.op
    if op is None or not op.operands:
        return constant_of(x)
    is_simple = op.definition.family in (Family.ELEMENTWISE, Family.INDEX_MAP)
    if depth <= 0 or op.definition.expand or not (is_simple or op.definition in (CONCAT, RESHAPE)):
        return None
    if not 0 <= x.tensor.size <= _MOST_ENTRIES:
        return None
    arrays = []
    for operand in op.operands:
        if (array := known(operand, depth - len(op.operands))) is None:
            return None
        arrays.append(array)
    try:
        result: Array = provider("evaluate")(op, arrays)
    except Error:
        return None
    return result


def entries(x: Value | list[Value], depth: int = _LOOK_BACK) -> list[Any]:
    """The elements of a small tensor, or of a vec of them: each a number or a scalar value."""
    if isinstance(x, list):
        return [entry for piece in x for entry in entries(piece, depth)]
    if not 0 <= x.tensor.size <= _MOST_ENTRIES:
        raise ShapeError(f"expected a short list of numbers, of fixed length; found {x.type}")
    if (array := known(x)) is not None:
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
    return isinstance(x.type, TensorType) and x.ndim <= 1 and 0 <= x.type.size <= _MOST_ENTRIES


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


_TENSOR, _LISTED = (Form.TENSOR,), (Form.TENSOR, Form.VEC)

Tensor: TypeAlias = Annotated[Value, Operand(_TENSOR)]
MaybeTensor: TypeAlias = Annotated[Value | None, Operand((Form.TENSOR, Form.NULL))]
Vec: TypeAlias = Annotated[list[Value], Operand((Form.VEC,))]
MaybeVec: TypeAlias = Annotated[list[Value] | None, Operand((Form.VEC, Form.NULL))]
TensorArray: TypeAlias = Annotated[Value, Operand((Form.ARRAY,))]
Data: TypeAlias = Annotated[Value, Operand((Form.TENSOR, Form.ARRAY))]
Unread: TypeAlias = Annotated[Lowered, Operand(tuple(Form))]

Scalar: TypeAlias = Annotated[Value | float, Operand(_TENSOR, _scalar)]
Integer: TypeAlias = Annotated[Size, Operand(_TENSOR, lambda x: _integer(_scalar(x)))]
Integers: TypeAlias = Annotated[list[Size], Operand(_LISTED, _integers)]
Axis: TypeAlias = Annotated[int, Operand(_TENSOR, lambda x: _integer(_scalar(x)), is_axis=True)]
Axes: TypeAlias = Annotated[list[int], Operand(_LISTED, _integers, is_axis=True)]


def poison(beside: Value, message: str, type: Type) -> Value:
    """A value that raises only if the program needs it: lowering drops it before it expands it."""
    return beside.builder.create(FAIL, [], {"message": message}, types=[type]).result
