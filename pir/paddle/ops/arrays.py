"""Tensor arrays, as lists of records with one field.

An array does not say what it will hold. Until it is first written to, it is a list of no fields.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.layout import along, concat, expand_dims, moveaxis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dim, dims, full_like, product
from pir.dialects.tensor.shapes import reshape as reshaped
from pir.ir import Value
from pir.ir.attributes import normal_axis
from pir.ir.dtypes import INT32
from pir.ir.types import DYNAMIC, ListType, TensorType, Type
from pir.paddle.ops.operands import Integer, Integers, Tensor, TensorArray, Vec
from pir.paddle.ops.rules import Rule, Site

UNWRITTEN = ListType(())


def _at(array: Value, i: Size) -> Value:
    return lists.get(array, i)[0]


def _typed(array: Value, element: Type) -> Value:
    return lists.empty_list(array.builder, [element]) if array.type == UNWRITTEN else array


def _tabulate(like: Value, n: Size, type: Type, element: Callable[[Value], Value]) -> Value:
    empty = lists.empty_list(like.builder, [type])
    return repeat(like.builder, n, [empty], lambda i, made: [lists.append(made, element(i))])[0]


def _tabulate_like(array: Value, n: Size, element: Callable[[Value], Value]) -> Value:
    """A new array of `n` elements, of the same type as those of `array`."""
    if array.type == UNWRITTEN:
        return array
    return _tabulate(array, n, lists.fields_of(array)[0], element)


def create_array(*, site: Site) -> Value:
    return lists.empty_list(site.builder, [])


def create_array_like(array: TensorArray, *, val: float = 0) -> Value:
    return _tabulate_like(array, lists.length(array), lambda i: full_like(_at(array, i), val))


def array_length(array: TensorArray) -> Value:
    return expand_dims(lists.length(array), 0)


def array_read(array: TensorArray, i: Integer, *, site: Site) -> Value:
    return _at(_typed(array, site.hints[0]), i)


def slice_array_dense(array: TensorArray, starts: Integers, *, site: Site) -> Value:
    return array_read(array, starts[0], site=site)


def slice_array(array: TensorArray, starts: Integers, ends: Integers) -> Value:
    n = lists.length(array)

    def clamp(bound: Size) -> Value:
        given = array.builder.value(bound)
        return apply("maximum", apply("where", given < 0, given + n, apply("minimum", given, n)), 0)

    start = clamp(starts[0])
    return _tabulate_like(array, clamp(ends[0]) - start, lambda i: _at(array, start + i))


def array_write_(array: TensorArray, x: Tensor, i: Integer) -> Value:
    """Writing at the length appends. Places that a write skips hold zeros."""
    measured = i.made_by(lists.LENGTH) if isinstance(i, Value) else None
    if measured is not None and measured.operands[0] is array:
        return lists.append(_typed(array, x.type), x)
    array = _typed(array, x.type)
    missing = i + 1 - lists.length(array)
    (array,) = repeat(x.builder, missing, [array], lambda _, a: [lists.append(a, full_like(x, 0))])
    return lists.replace(array, i, x)


def _array_pop(array: TensorArray, *, index: int = -1, site: Site) -> tuple[Value, Value]:
    array = _typed(array, site.hints[1])
    if index == -1:
        rest, last = lists.split_last(array)
        return rest, last
    n = lists.length(array)
    gap = index if index >= 0 else n + index
    rest = _tabulate_like(array, n - 1, lambda i: _at(array, i + (i >= gap)))
    return rest, _at(array, index)


def array_to_tensor(
    array: TensorArray, *, axis: int = 0, use_stack: bool = False, site: Site
) -> tuple[Value, Value]:
    """The elements stacked or joined, and the length of each along `axis`."""
    hint = site.hints[0]
    if isinstance(hint, TensorType):
        shape = [
            n for a, n in enumerate(hint.shape) if not use_stack or a != axis % len(hint.shape)
        ]
        array = _typed(array, TensorType(tuple(shape), hint.dtype))
    (element,) = lists.fields_of(array)
    assert isinstance(element, TensorType)
    rank, n, builder = len(element.shape), lists.length(array), array.builder
    axis = normal_axis(axis, rank + use_stack)

    def length(i: Value) -> Value:
        return builder.value(dim(_at(array, i), axis) if axis < rank else 1)

    lengths = _tabulate(array, n, n.type, length)
    sizes = astype(lists.to_tensor(lengths), INT32)
    if not use_stack and element.shape[axis] == DYNAMIC:
        join = lambda i, done: [concat([done, *lists.get(array, i + 1)], axis)]  # noqa: E731
        return repeat(builder, n - 1, lists.get(array, 0), join)[0], sizes
    stacked = moveaxis(lists.to_tensor(array), 0, axis)
    if use_stack:
        return stacked, sizes
    found = dims(stacked)
    found[axis : axis + 2] = [product(found[axis : axis + 2])]
    return reshaped(stacked, found), sizes


def tensor_to_array(
    x: TensorArray, dout: Tensor, *, axis: int = 0, use_stack: bool = False
) -> Value:
    """The gradient of `array_to_tensor`: `dout` in pieces like the elements of `x`."""
    axis = normal_axis(axis, dout.ndim)

    def cut(i: Value, start: Value, pieces: Value) -> Sequence[Value]:
        stop = start + (1 if use_stack else dim(_at(x, i), axis))
        piece = dout[along(axis, i if use_stack else slice(start, stop))]
        return stop, lists.append(pieces, reshaped(piece, dims(_at(x, i))))

    initial = [x.builder.constant(0), lists.empty_list(x.builder, lists.fields_of(x))]
    return x if x.type == UNWRITTEN else repeat(x.builder, lists.length(x), initial, cut)[1]


def add_n_array(x: Vec) -> Value:
    return reduce(lists.add, [array for array in x if array.type != UNWRITTEN] or x[:1])


def blank(like: Value, type: Type) -> Value:
    """A placeholder of this type for an unset variable, added by the builder of `like`."""
    if isinstance(type, ListType):
        return lists.empty_list(like.builder, type.fields)
    assert isinstance(type, TensorType)
    return broadcast_to(like.builder.constant(0, type.dtype), [abs(n) for n in type.shape])


OTHER_RULES = {"pd_op.array_pop": Rule.of(_array_pop, writes={0: 0})}  # in place, despite its name
