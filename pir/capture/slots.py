"""The slots of a template: what fills them on one path, and the value that they make again."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from pir.capture.templates import (
    MERGED,
    NOTHING,
    Leaf,
    ListOf,
    Node,
    OneOf,
    Option,
    Template,
    alternatives_of,
    as_option,
    child,
    describe,
    fits,
    why_fixed,
)
from pir.capture.transfers import blank, exception_like
from pir.capture.variables import (
    UNDEFINED,
    Choice,
    Maybe,
    duplicates_of,
    note_duplicate,
)
from pir.ir.types import ListType, Type
from pir.numpy._methods import FIELD, field_for
from pir.state.holders import holders_of
from pir.state.journal import journal


def slots(
    template: Template, given: Template = NOTHING
) -> Iterator[tuple[Leaf | ListOf, Template]]:
    """Each slot of a template, with the part of `given` that fills it."""
    if template.source is not MERGED:
        return
    if isinstance(template, Leaf | ListOf):
        yield template, given
    elif isinstance(template, Node):
        for key, part in zip(template.keys, template.children, strict=True):
            yield from slots(part, child(given, key))
    elif isinstance(template, Option):
        option = as_option(given, template.otherwise)
        yield from slots(template.flag, option.flag)
        yield from slots(template.inner, option.inner)
    elif isinstance(template, OneOf):
        yield from _choice_slots(template, given)


def _choice_slots(template: OneOf, given: Template) -> Iterator[tuple[Leaf | ListOf, Template]]:
    own = () if given.source is UNDEFINED else alternatives_of(given)
    places = [next(i for i, y in enumerate(template.alternatives) if fits(y, x)) for x in own]
    if not isinstance(given, OneOf):
        yield from slots(template.index, describe(places[0]) if own else NOTHING)
    elif places == list(range(len(own))):
        yield from slots(template.index, given.index)
    else:
        renumbered = Renumbered(given.index.source, places)
        yield from slots(template.index, evolve(describe(0), source=renumbered))
    for i, alternative in enumerate(template.alternatives):
        yield from slots(alternative, own[places.index(i)] if i in places else NOTHING)


class Renumbered(NamedTuple):
    """Fills a slot with `table[index]`."""

    position: Any
    table: list[int]


def type_of(slot: Leaf | ListOf) -> Type:
    if isinstance(slot, Leaf):
        return slot.type
    return ListType(tuple(type_of(field) for field, _ in slots(slot.row)))


def rebuild(template: Template, filled: Iterator[Any]) -> Any:
    """Build the value that a template describes, from the contents of its slots."""
    if template.source is not MERGED:
        return template.source
    if isinstance(template, Option):
        flag = rebuild(template.flag, filled)
        return Maybe(rebuild(template.inner, filled), flag, template.otherwise, template.name)
    if isinstance(template, OneOf):
        index = rebuild(template.index, filled)
        return Choice(index, tuple(rebuild(x, filled) for x in template.alternatives))
    if not isinstance(template, Node):
        return next(filled)
    return _like(template, [rebuild(part, filled) for part in template.children])


def _like(template: Node, parts: Sequence[Any]) -> Any:
    like = template.examples[0]
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts)
    if isinstance(like, str):
        shown = iter(parts)
        return FIELD.sub(lambda found: field_for(next(shown), found[2]), like)
    if isinstance(like, BaseException):
        args, *values = parts
        pairs = zip(template.keys[1:], values, strict=True)
        attributes = dict((key, x) if type(key) is str else key for key, x in pairs)
        return exception_like(like, args, attributes)
    log, made = journal(), journal().made(blank(like))
    for number, holder in enumerate(holders_of(made)):
        own = {
            key[2] if number else key: part
            for key, part in zip(template.keys, parts, strict=True)
            if (key[1] if type(key) is tuple and key[:1] == (...,) else 0) == number
        }
        holder.restore(list(own), list(own.values()))
    for other in template.examples:
        if why := why_fixed(other):
            log.frozen |= dict.fromkeys([id(made), *(id(x.target) for x in holders_of(made))], why)
        for relative in [other, *(x for x, _, _ in duplicates_of(other))]:
            note_duplicate(made, relative)
            note_duplicate(relative, made)
    return made
