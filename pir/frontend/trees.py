"""Pytrees: tuples, lists, dicts and None, nested around arrays."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import optree

from pir.errors import TypeMismatchError
from pir.location import caller

Tree: TypeAlias = Any
Structure: TypeAlias = optree.PyTreeSpec


def flatten(tree: Tree) -> tuple[list[Any], Structure]:
    return optree.tree_flatten(tree)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Tree:
    return structure.unflatten(leaves)


def map_leaves(function: Callable[[Any], Any], tree: Tree) -> Tree:
    return optree.tree_map(function, tree)


def leaf_names(structure: Structure, name: str) -> list[str]:
    """How the user would write each leaf of a variable: `state[1]['h']`."""
    return [accessor.codify(name) for accessor in structure.accessors()]


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """What a function calls its first positional arguments."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"arg{i}" for i in range(len(names), count))][:count]


def describe(structure: Structure, leaves: Sequence[object]) -> str:
    """The tree with a word in place of each leaf."""
    first, *rest = repr(unflatten(structure, ["\0"] * len(leaves))).split(repr("\0"))
    return first + "".join(f"{leaf}{text}" for leaf, text in zip(leaves, rest, strict=True))


def flatten_like(tree: Tree, structure: Structure, role: str) -> list[Any]:
    leaves, found = flatten(tree)
    if found != structure:
        wanted = describe(structure, "*" * structure.num_leaves)
        raise TypeMismatchError(
            f"expected {role} with the structure {wanted}, "
            f"found {describe(found, '*' * len(leaves))}",
            caller(),
        )
    return leaves
