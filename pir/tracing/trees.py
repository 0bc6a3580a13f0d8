"""Pytrees: tuples, lists, dicts and None, nested around arrays."""

import inspect
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias

import optree

from pir.errors import TypeMismatchError

Tree: TypeAlias = Any
Structure: TypeAlias = optree.PyTreeSpec


_NAMESPACE = "pir"


def register(
    kind: type, flatten: Callable[[Any], Any], unflatten: Callable[..., Any], **options: Any
) -> None:
    optree.register_pytree_node(kind, flatten, unflatten, namespace=_NAMESPACE, **options)


def flatten(tree: Tree) -> tuple[list[Any], Structure]:
    return optree.tree_flatten(tree, namespace=_NAMESPACE)


def flatten_with_none(tree: Tree) -> tuple[list[Any], Structure]:
    """Like `flatten`, but None is a leaf."""
    return optree.tree_flatten(tree, none_is_leaf=True, namespace=_NAMESPACE)


def nodes(tree: Tree, leaves: Container[int]) -> list[Any]:
    """The containers in a tree, down to the objects with these ids."""
    found: list[Any] = []

    def is_leaf(x: Any) -> bool:
        found.append(x)
        return id(x) in leaves

    optree.tree_leaves(tree, is_leaf, namespace=_NAMESPACE)
    return [x for x in found if id(x) not in leaves]


def map_leaves(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    return optree.tree_map(function, tree, *others, namespace=_NAMESPACE)


def replaced(items: Sequence[Any], positions: Iterable[int], new: Iterable[Any]) -> list[Any]:
    """A copy of `items`, with new ones at these positions."""
    given = dict(zip(positions, new, strict=True))
    return [given.get(i, item) for i, item in enumerate(items)]


def leaf_names(structure: Structure, name: str) -> list[str]:
    """How the user would write each leaf of a variable: `state[1]['h']`."""
    return [accessor.codify(name) for accessor in structure.accessors()]


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """The names of a function's first `count` positional parameters."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"arg{i}" for i in range(len(names), count))][:count]


def argument_names(function: Callable[..., Any], structure: Structure) -> list[str]:
    """A name for each leaf of the pair `(args, kwargs)` that a function is called with."""
    positional, keywords = structure.children()
    names = [*parameter_names(function, positional.num_children), *keywords.entries()]
    pairs = zip(names, [*positional.children(), *keywords.children()], strict=True)
    return [leaf for name, child in pairs for leaf in leaf_names(child, name)]


def describe(structure: Structure, leaves: Sequence[object]) -> str:
    """The text of a tree, with these strings in place of its leaves."""
    first, *rest = repr(structure.unflatten(["\0"] * len(leaves))).split(repr("\0"))
    return first + "".join(f"{leaf}{text}" for leaf, text in zip(leaves, rest, strict=True))


def fill(tree: Tree, structure: Structure, role: str) -> list[Any]:
    """Like `flatten_like`, but None may replace a subtree, and gives a None for each leaf of it."""
    parts, found = flatten_with_none(tree)
    try:
        likes = found.flatten_up_to(structure.unflatten(range(structure.num_leaves)))
    except ValueError:
        return flatten_like(tree, structure, role)
    pairs = zip(parts, likes, strict=True)
    whole = [map_leaves(lambda _: ..., like) if part is None else part for part, like in pairs]
    leaves = flatten_like(found.unflatten(whole), structure, role)
    return [None if leaf is ... else leaf for leaf in leaves]


def flatten_like(tree: Tree, structure: Structure, role: str) -> list[Any]:
    leaves, found = flatten(tree)
    if found != structure:
        wanted = describe(structure, "*" * structure.num_leaves)
        raise TypeMismatchError(
            f"expected {role} with the structure {wanted}, "
            f"found {describe(found, '*' * len(leaves))}"
        )
    return leaves


def unpack(returned: Any, length: int, expected: str) -> tuple[Any, ...]:
    """The items of the tuple or list that a user's function returned."""
    if not isinstance(returned, tuple | list) or len(returned) != length:
        raise TypeMismatchError(f"expected {expected}, found {returned!r}")
    return tuple(returned)
