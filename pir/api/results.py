"""Takes a jitted function's result apart. Beyond a pytree, it may hold strings and dataclasses."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from pir.tracing import trees
from pir.tracing.tracer import DynamicList

Rebuild = Callable[[Iterator[Any]], Any]


def split(tree: Any, arrays: list[Any]) -> Rebuild | None:
    """Append a result's arrays to `arrays`. Unless it is a plain pytree, return its rebuilder."""
    rebuild = _split_tree(tree, arrays)
    return rebuild if any(map(_is_special, trees.flatten(tree)[0])) else None


def _is_instance(leaf: Any) -> bool:
    return dataclasses.is_dataclass(leaf) and not isinstance(leaf, type)


def _is_special(leaf: Any) -> bool:
    return isinstance(leaf, str | DynamicList) or _is_instance(leaf)


def _split_tree(tree: Any, arrays: list[Any]) -> Rebuild:
    leaves, structure = trees.flatten(tree)
    parts = [_split_leaf(leaf, arrays) for leaf in leaves]
    return lambda outputs: structure.unflatten([part(outputs) for part in parts])


def _split_leaf(leaf: Any, arrays: list[Any]) -> Rebuild:
    if isinstance(leaf, str):
        return lambda outputs: leaf
    if not _is_instance(leaf):
        arrays.append(leaf)
        return (lambda outputs: list(next(outputs))) if isinstance(leaf, DynamicList) else next
    fields = {f.name: _split_tree(getattr(leaf, f.name), arrays) for f in dataclasses.fields(leaf)}

    def instance(outputs: Iterator[Any]) -> Any:
        made = copy.copy(leaf)
        for name, rebuild in fields.items():
            object.__setattr__(made, name, rebuild(outputs))
        return made

    return instance
