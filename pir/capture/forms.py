"""Finds one type for the Python values that different paths leave in a place.

A value is described as a tree, its *form*. Two forms join in one whose *slots* are where they
differ: the slots become results of a branch, or the state of a loop.
"""

import copy
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, frozen

from pir.capture.values import NEVER, Lost, Uncertain, holder_of, is_traceable, watch
from pir.dialects.tensor.promotion import Kind, common_dtype
from pir.ir import types
from pir.ir.types import BOOL, SPELLINGS, ListType, TensorType, Type
from pir.location import caller
from pir.numpy._numbers import ANY_INT, is_ordered
from pir.tracing.heap import is_record, is_same
from pir.tracing.holders import MISSING
from pir.tracing.tracer import COUNT, Listed, Tracer, active_trace

MERGED: Any = object()
"""The source of a form that stands for more than one value."""

_LONG = 16
"""A list of more numbers than this is kept whole, and not as a slot for each."""


@frozen(eq=False)
class Fixed:
    """Anything that cannot be traced, and so must be the same on every path."""

    source: Any


@frozen(eq=False)
class Leaf:
    source: Any
    type: TensorType
    weak: bool
    is_array: bool = False
    is_ordered: bool = False
    reach: float = COUNT


@frozen(eq=False)
class Node:
    """A tuple, a list, a dict or an object. A merged one is rebuilt as a copy of `likes[0]`."""

    source: Any
    likes: tuple[Any, ...]
    keys: tuple[Any, ...]
    children: tuple["Form", ...]


@frozen(eq=False)
class Option:
    source: Any
    inner: "Form"
    flag: "Form"
    otherwise: Any
    name: str


@frozen(eq=False)
class Rows:
    """A list of any length."""

    source: Any
    row: "Form"


Form: TypeAlias = Fixed | Leaf | Node | Option | Rows
NOTHING = Fixed(NEVER)


def describe(x: Any, around: tuple[int, ...] = ()) -> Form:
    if is_traceable(x):
        x = active_trace().array(x, may_have_changed=False)
    if isinstance(x, Tracer):
        spoiled = (m.spoiled[x.cell] for m in active_trace().outwards() if x.cell in m.spoiled)
        if where := next(spoiled, None):
            return Fixed(Lost(f"this array may share memory with one written at {where}; copy it"))
        reach = COUNT if x.reach <= COUNT or x.dtype.kind != "i" else ANY_INT
        return Leaf(x, x.type, x.weak, x.is_array, is_ordered(x), reach)
    if isinstance(x, bool | int | float | np.generic) and np.asarray(x).dtype in SPELLINGS:
        reach = ANY_INT if type(x) is int and abs(x) > COUNT else COUNT
        return Leaf(
            x, TensorType((), np.asarray(x).dtype), not isinstance(x, np.generic), reach=reach
        )
    if isinstance(x, Uncertain):
        return Option(x, describe(x.value, around), describe(x.is_there), x.otherwise, x.name)
    x = x.items if isinstance(x, Listed) else x
    if type(x) is list and x and isinstance(x[0], Listed) and x[0].fills(x):
        return Rows(x, x[0].row)
    is_object = is_record(x) and not isinstance(x, type | Enum)
    if id(x) in around or not (isinstance(x, tuple | list | dict) or is_object):
        return Fixed(x)
    holder = holder_of(list(x) if isinstance(x, tuple) else x)
    keys = tuple(holder.keys())
    children = (describe(child, (*around, id(x))) for child in holder.values()[: len(keys)])
    return Node(x, (x,), keys, tuple(children))


def is_lost(form: Form) -> bool:
    if isinstance(form, Node):
        return form.source is MERGED and any(map(is_lost, form.children))
    if isinstance(form, Option | Rows):
        return is_lost(form.inner if isinstance(form, Option) else form.row)
    return isinstance(form.source, Lost)


def reason(form: Form) -> str:
    """Why a form is lost."""
    if isinstance(form, Node):
        return reason(next(filter(is_lost, form.children)))
    if isinstance(form, Option | Rows):
        return reason(form.inner if isinstance(form, Option) else form.row)
    return str(form.source.reason)


def merged(form: Form) -> Form:
    """The form of values like this one, with a slot for each number and array in it."""
    match form:
        case Node():
            return evolve(form, source=MERGED, children=tuple(map(merged, form.children)))
        case Option():
            return evolve(form, source=MERGED, inner=merged(form.inner), flag=merged(form.flag))
        case Leaf() | Rows():
            return evolve(form, source=MERGED)
    return form


def _is_absent(form: Form) -> bool:
    return form.source is None or form.source is MISSING


def as_option(form: Form, otherwise: Any, name: str = "") -> Option:
    if isinstance(form, Option):
        return form
    is_there = not (_is_absent(form) or form.source is otherwise)
    return Option(object(), form if is_there else NOTHING, describe(is_there), otherwise, name)


def join(a: Form, b: Form, name: str) -> Form:
    """A form that holds both: `a` itself, if that does."""
    if a.source is not MERGED and is_same(a.source, b.source):
        return a
    if b.source is NEVER:
        return a if a.source is MERGED else merged(a)
    if a.source is NEVER:
        return merged(b)
    if isinstance(a.source, Lost) or isinstance(b.source, Lost):
        return a if isinstance(a.source, Lost) else b
    made: Form | None = None
    if any(isinstance(x, Option) or _is_absent(x) for x in (a, b)):
        made = _join_options(a, b, name)
    elif isinstance(a, Leaf) and isinstance(b, Leaf):
        made = _join_leaves(a, b)
    elif _are_alike(a, b):
        made = _join_nodes(a, b, name)  # type: ignore[arg-type]
    elif is_list(a) and is_list(b):
        row = join(row_of(a, name), row_of(b, name), f"an element of {name}")
        made = (
            a if isinstance(a, Rows) and a.source is MERGED and row is a.row else Rows(MERGED, row)
        )
    return made or Fixed(Lost(_conflict(a, b, name)))


def _conflict(a: Form, b: Form, name: str) -> str:
    return (
        f"{name} is {_spell(a)} on one path through {caller()} and {_spell(b)} on another; "
        "give it one type on both: numbers, or arrays of one rank and dtype"
    )


def _spell(form: Form) -> str:
    if isinstance(form, Leaf):
        return f"{form.type.dtype}{list(form.type.shape)}" if form.is_array else "a number"
    if isinstance(form, Node):
        return f"a {type(form.likes[0]).__name__} of {len(form.keys)}"
    if isinstance(form, Option):
        return f"{_spell(form.inner)} or {form.otherwise!r}"
    return "a list" if isinstance(form, Rows) else f"{form.source!r:.40}"


def _join_options(a: Form, b: Form, name: str) -> Form | None:
    ways = [
        x.otherwise if isinstance(x, Option) else x.source
        for x in (a, b)
        if isinstance(x, Option) or _is_absent(x)
    ]
    # Where it may be None or unset, to read it fails in both cases; a test for None would not.
    otherwise = ways[0] if ways[0] is ways[-1] else Lost(f"{name} has no usable value here")
    if isinstance(a, Option) and isinstance(a.otherwise, Lost):
        otherwise = a.otherwise
    first, second = as_option(a, otherwise), as_option(b, otherwise)
    inner, flag = join(first.inner, second.inner, name), merged(describe(True))
    if a.source is MERGED and first is a and inner is first.inner and otherwise is first.otherwise:
        return a
    return Option(MERGED, inner, flag, otherwise, name)


def _join_leaves(a: Leaf, b: Leaf) -> Form | None:
    def kind(x: Leaf) -> Kind:
        return {"i": int, "f": float}.get(x.type.dtype.kind, BOOL) if x.weak else x.type.dtype

    dtype = common_dtype([kind(a), kind(b)])
    type = types.join(TensorType(a.type.shape, dtype), TensorType(b.type.shape, dtype))
    is_widened = any(
        x.type.dtype != dtype and not x.weak and _keeps_dtype(x, dtype) for x in (a, b)
    )
    if not isinstance(type, TensorType) or is_widened:
        return None
    fields = (type, a.weak and b.weak, a.is_array and b.is_array, a.is_ordered and b.is_ordered)
    made = Leaf(MERGED, *fields, max(a.reach, b.reach))
    is_known = a.source is MERGED and fields == (a.type, a.weak, a.is_array, a.is_ordered)
    return a if is_known and a.reach == made.reach else made


def _keeps_dtype(x: Leaf, wider: Any) -> bool:
    """A scalar may become a float or an int64. Any other change would alter what is computed."""
    return bool(x.type.shape) or x.type.dtype.kind == wider.kind


def is_list(form: Form) -> bool:
    return isinstance(form, Rows) or (isinstance(form, Node) and type(form.likes[0]) is list)


def _are_alike(a: Form, b: Form) -> bool:
    if not (isinstance(a, Node) and isinstance(b, Node)):
        return False
    is_long = is_list(a) and len(a.keys) > _LONG and all(map(_is_number, a.children + b.children))
    return type(a.likes[0]) is type(b.likes[0]) and set(a.keys) == set(b.keys) and not is_long


def _is_number(form: Form) -> bool:
    return isinstance(form, Leaf) and not form.is_array


def child(form: Form, key: Any) -> Form:
    return form.children[form.keys.index(key)] if isinstance(form, Node) else NOTHING


def _join_nodes(a: Node, b: Node, name: str) -> Form:
    pairs = zip(a.keys, a.children, strict=True)
    children = tuple(join(x, child(b, key), f"part {key!r} of {name}") for key, x in pairs)
    if a.source is MERGED and all(x is y for x, y in zip(children, a.children, strict=True)):
        return a
    return Node(MERGED, (*a.likes, *b.likes), a.keys, children)


def row_of(form: Form, name: str) -> Form:
    """What holds each element of a list."""
    if isinstance(form, Rows):
        return form.row
    row: Form = NOTHING
    for element in getattr(form, "children", ()):
        row = join(row, element, f"an element of {name}")
    return row


def slots(form: Form, given: Form = NOTHING) -> Iterator[tuple[Leaf | Rows, Form]]:
    """Each slot of a form, with the part of another form that fills it."""
    if form.source is not MERGED:
        return
    if isinstance(form, Leaf | Rows):
        yield form, given
    elif isinstance(form, Node):
        for key, part in zip(form.keys, form.children, strict=True):
            yield from slots(part, child(given, key))
    elif isinstance(form, Option):
        option = as_option(given, form.otherwise)
        yield from slots(form.flag, option.flag)
        yield from slots(form.inner, option.inner)


def type_of(slot: Leaf | Rows) -> Type:
    if isinstance(slot, Leaf):
        return slot.type
    return ListType(tuple(type_of(field) for field, _ in slots(slot.row)))


def rebuild(form: Form, filled: Iterator[Any]) -> Any:
    """The value with this form, given what is in each of its slots."""
    if form.source is not MERGED:
        return form.source
    if isinstance(form, Option):
        flag = rebuild(form.flag, filled)
        return Uncertain(rebuild(form.inner, filled), flag, form.otherwise, form.name)
    if not isinstance(form, Node):
        return next(filled)
    return _like(form, [rebuild(part, filled) for part in form.children])


def _like(form: Node, parts: Sequence[Any]) -> Any:
    like = form.likes[0]
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts)
    made = copy.copy(like)
    holder_of(made).restore(form.keys, parts)
    twins = active_trace().root.twins
    for other in form.likes:
        relatives = [kept.holder.target for kept, _ in twins.get(id(other), (other, []))[1]]
        for relative in [other, *relatives]:
            watch(made, relative)
            watch(relative, made)
    return made
