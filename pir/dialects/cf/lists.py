"""Lists of records: ordinary immutable values, which engines update in place when they can.

The cotangent of a list is a list of the same length, with only the fields that have one.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from pir.dialects.builtin import check_data
from pir.dialects.cf.assertions import check
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dims, full_like, narrow
from pir.errors import ProgramError, ShapeError, TypeMismatchError
from pir.ir import OpBuilder, Operation, Value, types_of
from pir.ir.core import Cotangent, Sparse, just_before
from pir.ir.definition import always, define
from pir.ir.dtypes import has_derivative
from pir.ir.traits import MANY, Family
from pir.ir.types import DYNAMIC, INDEX, ListType, TensorType, Type, fits, join_each, spell


def fields_of(value: Value) -> tuple[Type, ...]:
    if not isinstance(value.type, ListType):
        raise TypeMismatchError(f"expected a list, found {value.type}")
    return value.type.fields


def _check_position(index: Value) -> None:
    if index.type != INDEX:
        raise TypeMismatchError(f"expected the position as {INDEX}, found {index.type}")


def _widened_for(records: Value, record: Sequence[Value]) -> Sequence[Type]:
    fields = join_each(fields_of(records), types_of(record))
    if fields is None:
        raise TypeMismatchError(
            f"expected a record of {spell(fields_of(records))}, found {spell(types_of(record))}"
        )
    return [ListType(fields)]


def _call(name: str, records: Value, *others: Any) -> tuple[Value, ...]:
    results = records.builder.op(f"cf.{name}", records, *others)
    return results if isinstance(results, tuple) else (results,)


@define("cf.list", operands=0, declared=True, safe=always, cheap=True)
def LIST(op: Operation) -> Sequence[Type]:
    """An empty list of the declared type."""
    if len(op.results) != 1:
        raise ProgramError("expected a signature such as `: () -> cf.list[tensor<f64>]`")
    check_data(fields_of(op.result), "in a record")
    return [op.result.type]


def empty_list(builder: OpBuilder, fields: Sequence[Type]) -> Value:
    return builder.create(LIST, [], {}, types=[ListType(tuple(fields))]).result


def _known_length(records: Value) -> Value | None:
    return records.builder.constant(0, INDEX.dtype) if records.made_by(LIST) else None


@define("cf.length", safe=always, cheap=True, simplify=_known_length)
def LENGTH(op: Operation) -> Sequence[Type]:
    """The number of records in a list."""
    fields_of(op.operands[0])
    return [INDEX]


def length(records: Value) -> Value:
    return _call("length", records)[0]


def _get_vjp(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
    terms = [g for g, x in zip(cotangents, op.results, strict=True) if has_cotangent(x.type)]

    def add_to(total: Value) -> Value:
        old = get(total, index := op.operands[1])
        new = (a if g is None else add(a, g) for a, g in zip(old, terms, strict=True))
        return replace(total, index, *new)

    return [Sparse(add_to)]


@define("cf.get", operands=2, vjp=_get_vjp, linear=True, cheap=True)
def GET(op: Operation) -> Sequence[Type]:
    """The record at a position, which counts from the end if it is negative."""
    _check_position(op.operands[1])
    return fields_of(op.operands[0])


def get(records: Value, index: Any) -> tuple[Value, ...]:
    return _call("get", records, index)


def _align(cotangents: Sequence[Value], record: Sequence[Value]) -> list[Value | None]:
    rest = iter(cotangents)
    return [next(rest) if has_cotangent(x.type) else None for x in record]


def _is_static(fields: Sequence[Type]) -> bool:
    return all(isinstance(type, TensorType) and type.is_static for type in fields)


def _set_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    records, index, *record = op.operands
    old = by_record = get(g, index)
    if not _is_static(fields_of(g)):
        # Read just before the update, so that a record holds the old sizes and not the whole list.
        with just_before(op):
            old = tuple(x for x in get(records, index) if has_cotangent(x.type))
    return replace(g, index, *map(zeros_like, old)), None, *_align(by_record, record)


@define("cf.set", operands=(2, MANY), family=Family.UPDATE, vjp=_set_vjp, linear=True)
def SET(op: Operation) -> Sequence[Type]:
    """The list with the record at a position replaced."""
    _check_position(op.operands[1])
    return _widened_for(op.operands[0], op.operands[2:])


def replace(records: Value, index: Any, *record: Value) -> Value:
    return _call("set", records, index, *record)[0]


def _append_vjp(op: Operation, g: Value) -> Sequence[Cotangent]:
    rest, *last = split_last(g)
    return rest, *_align(last, op.operands[1:])


@define("cf.append", operands=(1, MANY), family=Family.UPDATE, vjp=_append_vjp, linear=True)
def APPEND(op: Operation) -> Sequence[Type]:
    """The list with one more record."""
    return _widened_for(op.operands[0], op.operands[1:])


def append(records: Value, *record: Value) -> Value:
    return _call("append", records, *record)[0]


def _split_last_vjp(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
    pairs = zip(cotangents, op.results, strict=True)
    return [append(*(zeros_like(x) if g is None else g for g, x in pairs if has_cotangent(x.type)))]


@define("cf.split_last", family=Family.UPDATE, vjp=_split_last_vjp, linear=True)
def SPLIT_LAST(op: Operation) -> Sequence[Type]:
    """The list without its last record, then that record. It is to `append` as pop is to push."""
    return [op.operands[0].type, *fields_of(op.operands[0])]


def split_last(records: Value) -> tuple[Value, ...]:
    return _call("split_last", records)


def _to_tensor(builder: OpBuilder, op: Operation, records: Value) -> Sequence[Value]:
    n = length(records)
    (row,) = fields_of(records)
    assert isinstance(row, TensorType)
    sizes: Sequence[Any] = row.shape
    if not row.is_static:
        found = builder.branch(n > 0, lambda: dims(get(records, 0)[0]), lambda: [0] * len(sizes))
        sizes = [size if m == DYNAMIC else m for m, size in zip(row.shape, found, strict=True)]
    blank = broadcast_to(builder.constant(0, row.dtype), [n, *sizes])

    def fill(i: Value, rows: Value) -> Sequence[Value]:
        return [apply("index_set", rows, _with_checked_shape(get(records, i)[0], sizes), key=i)]

    return repeat(builder, n, [blank], fill)


def _with_checked_shape(row: Value, sizes: Sequence[Size]) -> Value:
    if row.tensor.is_static:
        return row
    builder, found, shape = row.builder, dims(row), f"[{', '.join(['{}'] * row.ndim)}]"
    is_alike = reduce(operator.and_, map(operator.eq, found, sizes), builder.constant(True))
    message = (
        "the results of a loop's trips, or of vmap's lanes, must have one shape to be stacked; "
        f"found {shape} and then {shape}"
    )
    check(is_alike, ShapeError, message, *map(builder.value, [*sizes, *found]))
    return row


@define("cf.to_tensor", expand=_to_tensor)
def TO_TENSOR(op: Operation) -> Sequence[Type]:
    """The tensors of a list with one field, as the rows of one. They must have one shape."""
    fields = fields_of(op.operands[0])
    if len(fields) != 1 or not isinstance(fields[0], TensorType):
        raise TypeMismatchError(f"expected records of one tensor, found {spell(fields)}")
    return [TensorType((DYNAMIC, *fields[0].shape), fields[0].dtype)]


def to_tensor(records: Value) -> Value:
    return _call("to_tensor", records)[0]


def collector(builder: OpBuilder, row: TensorType, rows: Size | None) -> Value:
    """The initial value of what collects a row on each trip: a tensor if it can be, else a list."""
    if rows is None or not row.is_static:
        return empty_list(builder, [row])
    return broadcast_to(builder.constant(0, row.dtype), [rows, *row.shape])


def collect(position: Value, rows: Value, row: Value) -> Value:
    if isinstance(rows.type, TensorType):
        return apply("index_set", rows, row, key=position)
    return append(rows, row)


def collected(rows: Value) -> Value:
    return rows if isinstance(rows.type, TensorType) else to_tensor(rows)


def has_cotangent(type: Type) -> bool:
    if isinstance(type, ListType):
        return any(map(has_cotangent, type.fields))
    return isinstance(type, TensorType) and has_derivative(type.dtype)


def cotangent_type(type: Type) -> Type:
    if isinstance(type, ListType):
        return ListType(tuple(cotangent_type(t) for t in type.fields if has_cotangent(t)))
    return type


def tabulate(like: Value, type: Type, record: Callable[[Value], Sequence[Value]]) -> Value:
    """The list of `record(i)`, for each position `i` of `like`."""
    assert isinstance(type, ListType)
    builder = like.builder
    empty = empty_list(builder, type.fields)
    return repeat(builder, length(like), [empty], lambda i, made: [append(made, *record(i))])[0]


def zeros_like(x: Value) -> Value:
    """The zero cotangent of a tensor or a list."""
    if isinstance(x.type, TensorType):
        return full_like(x, 0)
    fields = [type for type in fields_of(x) if has_cotangent(type)]

    def record(i: Value) -> Sequence[Value]:
        if _is_static(fields):  # then only the length of `x` is needed
            return [x.builder.placeholder(type) for type in fields]
        return [zeros_like(field) for field in get(x, i) if has_cotangent(field.type)]

    return tabulate(x, cotangent_type(x.type), record)


def add(a: Value, b: Value) -> Value:
    """The sum of two cotangents of one value."""
    if isinstance(a.type, TensorType):
        return a + b
    return tabulate(a, a.type, lambda i: list(map(add, get(a, i), get(b, i))))


def conform(g: Value, type: Type) -> Value:
    """The cotangent, with a type whose static sizes include those of `type`."""
    if fits(g.type, type):
        return g
    if isinstance(type, TensorType):
        return narrow(g, type)
    assert isinstance(type, ListType)
    return tabulate(g, type, lambda i: list(map(conform, get(g, i), type.fields)))
