"""Takes a jitted function's result apart. Beyond a pytree, it may hold strings and objects."""

import dataclasses
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from pir.capture.exposure import exposed
from pir.capture.transfers import Transfer, blank
from pir.capture.variables import load
from pir.devices import is_foreign
from pir.state.holders import MISSING, holders_of
from pir.state.journal import journal
from pir.state.performance import Performance
from pir.tracing import trees
from pir.tracing.arrays import is_plain_number
from pir.tracing.tracer import DynamicList, Tracer

Rebuild: TypeAlias = Callable[[Performance, Iterator[Any]], Any]


def split(tree: Any, arrays: list[Any]) -> Rebuild | None:
    """Append a result's arrays to `arrays`. Unless it is a plain pytree, return its rebuilder."""
    return None if all(map(_is_array, trees.flatten(tree)[0])) else _split_tree(tree, arrays)


def _is_array(leaf: Any) -> bool:
    if isinstance(leaf, Tracer):
        return leaf.plain is leaf
    return is_plain_number(leaf) or is_foreign(leaf)


def _split_tree(tree: Any, arrays: list[Any]) -> Rebuild:
    leaves, structure = trees.flatten(exposed(tree))
    parts = [_split_leaf(load(leaf), arrays) for leaf in leaves]
    return lambda *given: structure.unflatten([part(*given) for part in parts])


def _split_leaf(leaf: Any, arrays: list[Any]) -> Rebuild:
    if _is_array(leaf) or isinstance(leaf, DynamicList):
        arrays.append(leaf)
        convert = list if isinstance(leaf, DynamicList) else lambda x: x
        return lambda performance, outputs: convert(next(outputs))
    if dataclasses.is_dataclass(type(leaf)) and not journal().is_visible(leaf):
        return _split_instance(leaf, arrays)
    transfer = Transfer(is_kept=False, is_result=True)
    recipe, count = transfer.whole(leaf), len(transfer.operands)
    arrays += transfer.operands
    return lambda performance, outputs: recipe(performance, list(islice(outputs, count)))


def _split_instance(leaf: Any, arrays: list[Any]) -> Rebuild:
    """Like a pytree, a dataclass gives its numbers as arrays."""
    like = blank(leaf)
    fields = [
        {
            key: _split_tree(x, arrays)
            for key in list(holder.keys())
            if (x := holder.get(key)) is not MISSING
        }
        for holder in holders_of(leaf)
    ]

    def instance(*given: Any) -> Any:
        for holder, parts in zip(holders_of(made := blank(like)), fields, strict=True):
            holder.restore(list(parts), [rebuild(*given) for rebuild in parts.values()])
        return made

    return instance
