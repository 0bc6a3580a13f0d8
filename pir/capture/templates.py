"""Finds one type for the Python values that different paths leave in a place.

A value is described by a tree, its *template*. Joining two templates gives one that has a *slot*
wherever they differ. The slots become the results of a branch, or the state of a loop.
"""

from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, frozen

from pir.capture.libraries import is_record
from pir.capture.transfers import CHOSEN
from pir.capture.variables import (
    UNDEFINED,
    Choice,
    Conflict,
    Deferred,
    Maybe,
    as_surrogate,
    identity,
    is_traceable,
    traced_array,
)
from pir.dialects.tensor.promotion import WEAK_TYPES, Kind, common_dtype, weak_kind
from pir.errors import NeedsPythonError
from pir.ir import types
from pir.ir.dtypes import BOOL, is_complex, is_integer, real_dtype
from pir.ir.types import TensorType
from pir.location import caller
from pir.numpy._methods import FIELD
from pir.numpy._operators import MAX_INT
from pir.state.holders import MISSING, Items, holders_of, is_same
from pir.state.journal import journal
from pir.tracing.arrays import is_plain_number
from pir.tracing.tracer import MAX_COUNT, Tracer, active_trace, is_dynamic

MERGED: Any = object()
"""The `source` of a template that stands for more than one value."""

_MAX_UNPACKED = 16
"""A list of more numbers than this takes one slot as a whole, and not one for each number."""


@frozen(eq=False)
class Opaque:
    """Anything that cannot be traced, and so must be the same on every path."""

    source: Any


@frozen(eq=False)
class Leaf:
    """A number or an array."""

    source: Any
    type: TensorType
    weak: bool
    is_array: bool = False
    is_row_major: bool = False
    bound: float = MAX_COUNT
    is_widened: bool = False
    """Whether it computes otherwise than it did, to hold a value from another path: a narrow NumPy
    scalar has become a Python number, or a real value complex."""


@frozen(eq=False)
class Node:
    """A tuple, a list, a dict or an object. A merged one is rebuilt as a copy of `examples[0]`."""

    source: Any
    examples: tuple[Any, ...]
    keys: tuple[Any, ...]
    children: tuple["Template", ...]


@frozen(eq=False)
class Option:
    """A value that is present where `flag` is true, and is `otherwise` elsewhere."""

    source: Any
    inner: "Template"
    flag: "Template"
    otherwise: Any
    name: str


@frozen(eq=False)
class ListOf:
    """A list of any length."""

    source: Any
    row: "Template"
    why_fixed: str | None = None
    """Why it may not change, if it stands for a list that outlives the call."""


@frozen(eq=False)
class OneOf:
    """One of several values that have no common type. `index` says which."""

    source: Any
    index: "Template"
    alternatives: tuple["Template", ...]


Template: TypeAlias = Opaque | Leaf | Node | Option | ListOf | OneOf
NOTHING = Opaque(UNDEFINED)


def describe(x: Any, around: tuple[int, ...] = ()) -> Template:
    if is_traceable(x):
        x = traced_array(x)
    if isinstance(x, Tracer):
        writes = (trace.invalidated.get(x.cell) for trace in active_trace().ancestry())
        if where := next(filter(None, writes), None):
            reason = f"this array may share memory with one written at {where}; copy it"
            return Opaque(Conflict(reason))
        bound = MAX_COUNT if x.bound <= MAX_COUNT or x.dtype.kind != "i" else MAX_INT
        return Leaf(x, x.type, x.weak, x.is_array, bool(x.layout.is_contiguous), bound)
    if is_plain_number(x):
        bound = MAX_INT if type(x) is int and abs(x) > MAX_COUNT else MAX_COUNT
        return Leaf(
            x, TensorType((), np.asarray(x).dtype), not isinstance(x, np.generic), bound=bound
        )
    if isinstance(x, Maybe):
        return Option(x, describe(x.value, around), describe(x.is_present), x.otherwise, x.name)
    if type(x) is Choice:
        return _describe_choice(x, tuple(describe(y, around) for y in x.values))
    if type(x) is str and (fields := FIELD.findall(x)):
        shown = (describe(active_trace().root.formatted[int(n)]) for n, _ in fields)
        return Node(x, (x,), tuple(enumerate([FIELD.sub(r"{\2}", x)] * len(fields))), tuple(shown))
    if isinstance(x, BaseException) and not journal().is_outside(x):
        parts: dict[Any, Any] = {(...,): x.args} | {
            (key, y) if key[0] == "." else key: y for key, y in vars(x).items()
        }
        # pir's own notes on it are in the keys, where they are compared by value.
        shown = (
            Opaque(...) if len(key) == 2 and type(key) is tuple else describe(y)
            for key, y in parts.items()
        )
        return Node(x, (x,), tuple(parts), tuple(shown))
    if type(x) is Deferred:
        return Opaque(Conflict(x.reason, NeedsPythonError))
    log, x = journal(), as_surrogate(identity(x))
    if type(x) is list and is_dynamic(now := log.current(Items(x)).target):
        return ListOf(now, now[0].row, why_fixed(x))
    if id(x) in around or not (isinstance(x, tuple | list | dict) or is_record(x)):
        return Opaque(x)
    parts = dict(enumerate(x)) if isinstance(x, tuple) else _parts(x)
    children = (describe(child, (*around, id(x))) for child in parts.values())
    return Node(x, (x,), tuple(parts), tuple(children))


def _describe_choice(x: Choice, alternatives: tuple[Template, ...]) -> Template:
    slotted = [y for y in alternatives if not _is_itself(y)]
    if any(fits(y, z) for y, z in combinations(slotted, 2)):
        return Opaque(Conflict("this is one of several similar values; use it where it is chosen"))
    return OneOf(x, describe(x.index), alternatives)


def _parts(x: Any) -> dict[Any, Any]:
    """An object's items and attributes. Nothing is guarded until it turns out to be merged."""
    log, parts = journal(), {}
    for number, holder in enumerate(log.holders_of(x)):
        age = log.note(holder.target)
        for key, value in log.current(holder).contents().items():
            log.note(value, age)
            parts[(..., number, key) if number else key] = value
    return parts


def rely_on(template: Template) -> None:
    """Guard the contents of the object that a template describes."""
    if isinstance(template, Node) and template.source is not MERGED:
        for holder in (
            () if isinstance(template.source, tuple | str) else holders_of(template.source)
        ):
            journal().whole(holder)


def is_numeric(template: Template) -> bool:
    """Whether a value is made of numbers and arrays alone."""
    if isinstance(template, Node):
        return all(map(is_numeric, template.children))
    return isinstance(template, Leaf | ListOf) or template is NOTHING


def is_widened(template: Template) -> bool:
    if isinstance(template, Node):
        return template.source is MERGED and any(map(is_widened, template.children))
    return isinstance(template, Leaf) and template.is_widened


def has_choice(template: Template) -> bool:
    if isinstance(template, Node):
        return template.source is MERGED and any(map(has_choice, template.children))
    return (
        has_choice(template.inner) if isinstance(template, Option) else isinstance(template, OneOf)
    )


def conflict_in(template: Template) -> Conflict | None:
    """The first part of a template for which the paths left values with no common type."""
    if isinstance(template, Node):
        parts = template.children if template.source is MERGED else ()
        return next(filter(None, map(conflict_in, parts)), None)
    if isinstance(template, Option | ListOf):
        return conflict_in(template.inner if isinstance(template, Option) else template.row)
    return template.source if isinstance(template.source, Conflict) else None


def merged(template: Template) -> Template:
    """Generalise a template, so that each number and array in it is a slot."""
    match template:
        case Node():
            rely_on(template)
            return evolve(template, source=MERGED, children=tuple(map(merged, template.children)))
        case Option():
            return evolve(
                template, source=MERGED, inner=merged(template.inner), flag=merged(template.flag)
            )
        case OneOf():
            return _join_choices(evolve(template, alternatives=()), template, "this choice")
        case Leaf() | ListOf():
            return evolve(template, source=MERGED)
    return template


def _is_absent(template: Template) -> bool:
    return template.source is None or template.source is MISSING


def as_option(template: Template, otherwise: Any, name: str = "") -> Option:
    may_be_none = template.source is None or getattr(template, "otherwise", ...) is None
    is_nested = may_be_none and otherwise is MISSING  # None is then a value like any other
    if isinstance(template, Option) and not is_nested:
        return template
    is_present = is_nested or not (_is_absent(template) or template.source is otherwise)
    return Option(
        object(), template if is_present else NOTHING, describe(is_present), otherwise, name
    )


def join(a: Template, b: Template, name: str) -> Template:
    """The narrowest template that covers `a` and `b`. Returns `a` if it already does."""
    if a.source is not MERGED and is_same(a.source, b.source):
        return a
    if b.source is UNDEFINED:
        return a if a.source is MERGED else merged(a)
    if a.source is UNDEFINED:
        return merged(b)
    if isinstance(a.source, Conflict) or isinstance(b.source, Conflict):
        return a if isinstance(a.source, Conflict) else b
    made: Template | None = None
    if any(isinstance(x, Option) or _is_absent(x) for x in (a, b)):
        made = _join_options(a, b, name)
    elif isinstance(a, Leaf) and isinstance(b, Leaf):
        made = _join_leaves(a, b)
    elif isinstance(a, OneOf) or isinstance(b, OneOf):
        made = _join_choices(a, b, name)
    elif _are_alike(a, b):
        made = _join_nodes(a, b, name)  # type: ignore[arg-type]
    elif is_list(a) and is_list(b):
        row = join(row_of(a, name), row_of(b, name), f"an element of {name}")
        why = _why_list_is_fixed(a) or _why_list_is_fixed(b)
        is_covered = isinstance(a, ListOf) and a.source is MERGED and row is a.row
        made = a if is_covered and _why_list_is_fixed(a) == why else ListOf(MERGED, row, why)
    else:
        made = _join_choices(a, b, name)
    return made or Opaque(Conflict(_conflict(a, b, name)))


def alternatives_of(template: Template) -> tuple[Template, ...]:
    return template.alternatives if isinstance(template, OneOf) else (template,)


def _is_itself(template: Template) -> bool:
    """Whether a value keeps its identity as an alternative, and so needs no slots."""
    is_object = isinstance(template, Node) and is_record(template.source)
    return isinstance(template, Opaque) or (is_object and journal().is_outside(template.source))


def fits(alternative: Template, x: Template) -> bool:
    if _is_itself(alternative) or _is_itself(x):
        return is_same(alternative.source, x.source)
    if isinstance(alternative, Leaf) and isinstance(x, Leaf):
        return _join_leaves(alternative, x) is not None
    are_options = isinstance(alternative, Option) and isinstance(x, Option)
    return are_options or _are_alike(alternative, x) or (is_list(alternative) and is_list(x))


def _join_choices(a: Template, b: Template, name: str) -> Template:
    is_merged = isinstance(a, OneOf) and a.source is MERGED
    made = list(alternatives_of(a)) if is_merged else []
    for x in (*(() if is_merged else alternatives_of(a)), *alternatives_of(b)):
        i = next((i for i, known in enumerate(made) if fits(known, x)), len(made))
        if i == len(made):
            made.append(Opaque(x.source) if _is_itself(x) else merged(x))
        elif not _is_itself(x):
            made[i] = join(made[i], x, name)
    if is_merged and list(map(id, made)) == list(map(id, alternatives_of(a))):
        return a
    return OneOf(MERGED, merged(describe(0)), tuple(made))


def _conflict(a: Template, b: Template, name: str) -> str:
    return (
        f"{name} is {_spell(a)} on one path through {caller()} and {_spell(b)} on another; "
        "give it one type on both: numbers, or arrays of one rank and dtype"
    )


def _spell(template: Template) -> str:
    if isinstance(template, Leaf):
        return (
            f"{template.type.dtype}{list(template.type.shape)}" if template.is_array else "a number"
        )
    if isinstance(template, Node):
        return f"a {type(template.examples[0]).__name__} of {len(template.keys)}"
    if isinstance(template, Option):
        return f"{_spell(template.inner)} or {template.otherwise!r}"
    return "a list" if isinstance(template, ListOf) else f"{template.source!r:.40}"


def _join_options(a: Template, b: Template, name: str) -> Template | None:
    ways = [
        x.otherwise if isinstance(x, Option) else x.source
        for x in (a, b)
        if isinstance(x, Option) or _is_absent(x)
    ]
    otherwise = ways[0] if ways[0] is ways[-1] else MISSING
    if any(isinstance(way, Conflict) for way in ways) and ways[0] is not ways[-1]:
        otherwise = Conflict(f"{name} has no usable value here")
    if isinstance(a, Option) and isinstance(a.otherwise, Conflict):
        otherwise = a.otherwise
    first, second = as_option(a, otherwise), as_option(b, otherwise)
    inner, flag = join(first.inner, second.inner, name), merged(describe(True))
    if a.source is MERGED and first is a and inner is first.inner and otherwise is first.otherwise:
        return a
    return Option(MERGED, inner, flag, otherwise, name)


def _join_leaves(a: Leaf, b: Leaf) -> Template | None:
    def kind(x: Leaf) -> Kind:
        return weak_kind(x.type.dtype) if x.weak else x.type.dtype

    dtype = common_dtype([kind(a), kind(b)])
    if not (a.type.shape or b.type.shape) and (narrows(a, dtype) or narrows(b, dtype)):
        wide = TensorType((), np.dtype({"c": complex, "f": float}.get(dtype.kind, int)))
        is_known = a.source is MERGED and a.weak and a.type == wide and a.bound >= b.bound
        return (
            a
            if is_known
            else Leaf(MERGED, wide, True, bound=max(a.bound, b.bound), is_widened=True)
        )
    type = types.join(TensorType(a.type.shape, dtype), TensorType(b.type.shape, dtype))
    changed = [x for x in (a, b) if x.type.dtype != dtype]
    if not isinstance(type, TensorType) or any(_keeps_dtype(x, dtype) for x in changed):
        return None
    becomes_complex = is_complex(dtype) and not is_complex(a.type.dtype)
    fields = (type, a.weak and b.weak, a.is_array and b.is_array, a.is_row_major and b.is_row_major)
    made = Leaf(MERGED, *fields, max(a.bound, b.bound), is_widened=becomes_complex)
    is_known = a.source is MERGED and fields == (a.type, a.weak, a.is_array, a.is_row_major)
    return a if is_known and a.bound == made.bound else made


def narrows(x: Leaf, dtype: Any) -> bool:
    """Whether a Python number might change if it took this dtype."""
    if not x.weak or x.type.dtype == BOOL or real_dtype(dtype).itemsize == 8:
        return False
    if type(x.source) not in WEAK_TYPES:
        return True
    if is_integer(dtype):
        return not np.iinfo(dtype).min <= x.source <= np.iinfo(dtype).max
    with np.errstate(all="ignore"):
        return bool(dtype.type(x.source).item() != x.source == x.source)


def _keeps_dtype(x: Leaf, wider: Any) -> bool:
    """Whether widening `x` would change results.

    A scalar may widen across kinds, and an array only to become complex.
    """
    may_widen = not x.type.shape or real_dtype(wider) == x.type.dtype
    return not x.weak and (not may_widen or x.type.dtype.kind == wider.kind)


def is_list(template: Template) -> bool:
    return isinstance(template, ListOf) or (
        isinstance(template, Node) and type(template.examples[0]) is list
    )


def _are_alike(a: Template, b: Template) -> bool:
    if not (isinstance(a, Node) and isinstance(b, Node)):
        return False
    if _is_itself(a) and _is_itself(b):
        return False
    is_long = (
        is_list(a) and len(a.keys) > _MAX_UNPACKED and all(map(is_number, a.children + b.children))
    )
    return type(a.examples[0]) is type(b.examples[0]) and set(a.keys) == set(b.keys) and not is_long


def is_number(template: Template) -> bool:
    return isinstance(template, Leaf) and not template.is_array


def child(template: Template, key: Any) -> Template:
    return template.children[template.keys.index(key)] if isinstance(template, Node) else NOTHING


def _join_nodes(a: Node, b: Node, name: str) -> Template:
    rely_on(a)
    rely_on(b)
    pairs = zip(a.keys, a.children, strict=True)
    children = tuple(join(x, child(b, key), f"part {key!r} of {name}") for key, x in pairs)
    if a.source is MERGED and all(x is y for x, y in zip(children, a.children, strict=True)):
        return a
    return Node(MERGED, (*a.examples, *b.examples), a.keys, children)


def row_of(template: Template, name: str) -> Template:
    """The template that covers every element of a list."""
    if isinstance(template, ListOf):
        return template.row
    rely_on(template)
    row: Template = NOTHING
    for element in getattr(template, "children", ()):
        row = join(row, element, f"an element of {name}")
    return row


def _why_list_is_fixed(template: Any) -> str | None:
    if isinstance(template, ListOf):
        return template.why_fixed
    return next(filter(None, map(why_fixed, template.examples)), None)


def why_fixed(x: Any) -> str | None:
    """Why a copy of `x` may not change: that would have to reach what outlives the call."""
    log = journal()
    if log.is_outside(x):
        return f"{CHOSEN}, so it cannot be changed or stored; make a copy"
    if id(x) in log.escaped:
        return "this object may have been stored outside, so it cannot be changed; make a copy"
    return log.frozen.get(id(x))
