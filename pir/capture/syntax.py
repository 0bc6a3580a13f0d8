"""Builds the syntax of rewritten code. Its own names start with a dot, as no user's can."""

import ast
from collections.abc import Sequence
from typing import Any, TypeVar

RUNTIME = ".pir"
"""The variable that holds the module `runtime`."""
OUTER = ".outer"
"""The variable that holds a function's globals and free variables, by name."""

Node = TypeVar("Node", bound=ast.AST)


def located(node: Node, like: ast.AST) -> Node:
    """Give a node, and any child that lacks one, the source position of `like`."""
    return ast.fix_missing_locations(ast.copy_location(node, like))


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def assignment(names: Sequence[str], value: ast.expr, like: ast.AST) -> ast.stmt:
    return located(ast.Assign([ast.Name(n, ast.Store()) for n in names], value), like)


def parameters(*names: str) -> ast.arguments:
    listed = [ast.arg(name) for name in names]
    return ast.arguments(posonlyargs=[], args=listed, kwonlyargs=[], kw_defaults=[], defaults=[])


def definition(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    fields: dict[str, Any] = {"type_params": []} if "type_params" in ast.FunctionDef._fields else {}
    return ast.FunctionDef(name=name, args=arguments, body=body, decorator_list=[], **fields)


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(parameters(*names), body)


def runtime_name(attribute: str) -> ast.expr:
    return ast.Attribute(name(RUNTIME), attribute, ast.Load())


def hook(function: str, *arguments: Any) -> ast.Call:
    given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return ast.Call(runtime_name(function), given, [])


def hook_name(node: ast.AST) -> str | None:
    """If a node calls the runtime, the name of the function."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=".pir"), attr=function)):
            return function
    return None


def outer_name(node: ast.AST) -> str | None:
    """If a node stands for a global, a built-in or a free variable, its name."""
    match node:
        case ast.Subscript(value=ast.Name(id=".outer"), slice=ast.Constant(value=str(found))):
            return found
    return None


def mangled(identifier: str, owner: str) -> str:
    """The real name of `__x`, in the class `owner`."""
    is_private = identifier.startswith("__") and not identifier.endswith("__")
    return f"_{owner.lstrip('_')}{identifier}" if is_private and owner.strip("_") else identifier
