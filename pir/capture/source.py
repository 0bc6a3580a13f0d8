"""Finds the syntax tree of a function, and compiles one in the function's place."""

import __future__

import ast
import copy
import dis
import linecache
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any, NamedTuple

from pir.capture.syntax import definition, parameters
from pir.forks import new_lock

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_CONTEXTUAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "PRECALL"}
"""Instructions that depend on a function's surroundings, such as the imports of its module."""
_QUIET_FILE = "<pir.capture>"
_COMPILING = new_lock()


class NoSourceError(Exception):
    """Says why a function cannot be rewritten."""


class FunctionSource(NamedTuple):
    tree: ast.FunctionDef
    owner: str
    """The name of the enclosing class, which decides how private names are mangled."""


def _compile_quietly(source: str | ast.Module, flags: int) -> Any:
    """Compile without repeating the warnings that Python gave when it first loaded the source.

    `warnings.catch_warnings` would silence other threads too; this filter matches only this call.
    """
    with _COMPILING:
        warnings.filterwarnings("ignore", module=_QUIET_FILE)  # which moves it to the front
        return compile(source, _QUIET_FILE, "exec", flags, dont_inherit=True)


def _functions(node: ast.AST, owner: str) -> Iterator[tuple[ast.FunctionDef | ast.Lambda, str]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child, owner
        yield from _functions(child, child.name if isinstance(child, ast.ClassDef) else owner)


@lru_cache(maxsize=32)
def _by_line(text: str) -> dict[int, list[tuple[ast.FunctionDef | ast.Lambda, str]]]:
    found: dict[int, list[tuple[ast.FunctionDef | ast.Lambda, str]]] = {}
    for node, owner in _functions(_compile_quietly(text, ast.PyCF_ONLY_AST), "_"):
        first = [*getattr(node, "decorator_list", ()), node][0]
        found.setdefault(first.lineno, []).append((node, owner))
    return found


def _bare(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """A copy of a function without its defaults, annotations and decorators."""
    arguments, body = copy.deepcopy((node.args, node.body))
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for parameter in ast.walk(arguments):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    statements: Any = (
        body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]
    )
    return ast.copy_location(definition(".function", arguments, statements), node)


def find(code: CodeType, namespace: dict[str, Any]) -> FunctionSource:
    """Find the source of a code object, and check that it still compiles to that code."""
    is_unnamed = code.co_filename.startswith(("<frozen ", "<dynamic-code>"))  # cloudpickle's
    file = namespace.get("__file__", "") if is_unnamed else code.co_filename
    text = "".join(linecache.getlines(file, namespace))
    if not text:
        raise NoSourceError("Python has no source for it; define it in a file or a notebook")
    try:
        candidates = _by_line(text).get(code.co_firstlineno, [])
    except SyntaxError:
        candidates = []
    for node, owner in candidates:
        if getattr(node, "name", "<lambda>") == code.co_name:
            source = FunctionSource(_bare(node), owner)
            if _is_instrumented(code) or _outline(compiled(source, code)) == _outline(code):
                return source
    raise NoSourceError("its source has changed since it was loaded; load it again")


def _is_instrumented(code: CodeType) -> bool:
    """pytest rewrites `assert`, so such code cannot be compared with its source."""
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    return "@pytest_ar" in code.co_names or any(map(_is_instrumented, inner))


def _outline(code: CodeType) -> list[Any]:
    kept = [i for i in dis.get_instructions(code) if i.opname not in _CONTEXTUAL]
    offsets = [i.offset for i in kept]

    def operand(i: dis.Instruction) -> Any:
        if isinstance(i.argval, CodeType):
            return _outline(i.argval)
        if i.opcode in _JUMPS:
            return bisect_left(offsets, i.argval)
        return i.argval if isinstance(i.argval, frozenset) else repr(i.argval)

    outline = [(i.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(i)) for i in kept]
    is_class = "__qualname__" in code.co_names  # a class body's code depends on where it is defined
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    signature = counts, code.co_varnames, code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
    return [] if is_class else [signature, *outline]


def compiled(source: FunctionSource, like: CodeType, free: Sequence[str] = ()) -> CodeType:
    """Compile source with the name, file and free variables of `like`, plus those in `free`."""
    scope = definition(".scope", parameters(*like.co_freevars, *free), [source.tree])
    owner: Any = ast.parse(f"class {source.owner}: pass").body[0]
    owner.body = [scope]
    module = ast.fix_missing_locations(ast.Module([owner], []))
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: CodeType = _compile_quietly(module, flags)
    while code.co_name != ".function":
        code = next(x for x in code.co_consts if isinstance(x, CodeType))
    return _named(code, like)


def _named(code: CodeType, like: CodeType) -> CodeType:
    """Give every part of a function that function's name and file, for tracebacks."""
    constants = tuple(_named(x, like) if isinstance(x, CodeType) else x for x in code.co_consts)
    if code.co_name.startswith("."):
        code = code.replace(co_name=like.co_name, co_qualname=like.co_qualname)
    return code.replace(co_consts=constants, co_filename=like.co_filename)
