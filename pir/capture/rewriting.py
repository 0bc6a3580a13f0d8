"""Rewrites statements: the blocks of a branch or a loop become functions that `runtime` calls.

    while x > 1:                        def .test(): return x > 1
        half = x / 2                    def .body():
        x = half                            nonlocal half, x
                                            half = x / 2
                                            x = half
                                        .pir.while_(.test, .body, dead=("half",))

The variables stay the function's own, so all else in Python works as it did. Each node keeps its
position, which is how tracebacks and the IR's locations show the user's lines.
"""

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

from pir.capture.desugaring import desugar
from pir.capture.expressions import Expressions
from pir.capture.jumps import Jumps, jumps_from_finally
from pir.capture.liveness import LiveVariables, blocks, bound, contains, declared, walk
from pir.capture.scoping import resolve_names
from pir.capture.syntax import (
    definition,
    hook,
    located,
    name,
    outer_name,
    parameters,
    runtime_name,
    thunk,
)

_NEED_ONE_FRAME = {"locals", "eval", "exec"}


def _obstacle(function: ast.FunctionDef) -> str:
    """Why the function's blocks cannot be outlined, or "" if they can."""
    if contains(function.body, (ast.Yield, ast.YieldFrom)):
        return "is a generator"
    if used := _NEED_ONE_FRAME.intersection(map(outer_name, walk(function.body))):
        return f"uses `{min(used)}`"
    return "jumps out of a `finally`" if jumps_from_finally(function.body) else ""


def rewrite(function: ast.FunctionDef, owner: str) -> None:
    """Rewrite a function in place. `owner` is the name of the class around it."""
    desugar(function.body)
    resolve_names(function, owner)
    _outline(function, owner)


def _outline(function: ast.FunctionDef, owner: str) -> None:
    expressions = Expressions(owner, partial(_outline, owner=owner))
    function.body = _Statements(function, expressions).function()


class _Statements:
    def __init__(self, function: ast.FunctionDef, expressions: Expressions) -> None:
        self._expressions, self._jumps = expressions, Jumps()
        self._globals = declared(function.body, ast.Global)
        self._nonlocals = declared(function.body, ast.Nonlocal)
        self._obstacle = _obstacle(function)
        self._body = function.body
        if not self._obstacle:
            self._body = self._jumps.function(self._body, runtime_name("UNDEFINED"))
            self._liveness = LiveVariables(self._body)
        self._count = 0

    def function(self) -> list[ast.stmt]:
        own = sorted(bound(self._body) - self._globals - self._nonlocals)
        locals_ = [
            ast.AnnAssign(ast.Name(n, ast.Store()), ast.Constant(None), None, 1) for n in own
        ]
        heading = [*self._declarations(self._globals | self._nonlocals), *locals_]
        return [*(located(x, self._body[0]) for x in heading), *self._block(self._body)]

    def _declarations(self, names: set[str]) -> list[ast.stmt]:
        made: list[ast.stmt] = [ast.Global(sorted(self._globals))] if self._globals else []
        others = sorted(names - self._globals)
        return [*made, ast.Nonlocal(others)] if others else made

    def _block(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        outer = self._expressions.helpers
        for node in body:
            helpers = self._expressions.helpers = []
            statements = self._statement(node)
            made += [*helpers, *(located(x, _first_line(node)) for x in statements)]
        self._expressions.helpers = outer
        return made

    def _outlined(self, body: Sequence[ast.stmt], *given: str) -> ast.FunctionDef:
        self._count += 1
        statements = [*self._declarations(bound(body)), *self._block(body)]
        return definition(f".block{self._count}", parameters(*given), statements or [ast.Pass()])

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        expressions = self._expressions
        visit, raw = expressions.visit, expressions.raw
        match node:
            case ast.If() | ast.While() | ast.For() if not self._obstacle:
                return self._control(node)
            case ast.Try() | ast.With() if not self._obstacle:
                return self._protected(node)
            case ast.If() | ast.While():
                node.test = expressions.static_test(node.test, self._obstacle)
            case ast.For():
                node.iter = expressions.iterated(node.iter, node.target)
                node.target = visit(node.target)
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return [ast.Pass()]
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                return [ast.Assign([visit(target)], raw(value))]
            case ast.Assign(targets=[target], value=value):
                value = expressions.assigned(value, target)
                return [ast.Assign([visit(target)], value)]
            case ast.Assign(targets=targets, value=value):
                each = [located(ast.Assign([x], name(".value")), node) for x in targets]
                return [
                    ast.Assign([ast.Name(".value", ast.Store())], raw(value)),
                    *self._block(each),
                ]
            case ast.AugAssign():
                return [expressions.update(node)]
            case ast.Return(value=ast.expr() as value) | ast.Expr(value=value):
                node.value = raw(value)
            case ast.Delete():
                node.targets = list(map(visit, node.targets))
            case ast.Raise(exc=ast.expr() as error):
                return [ast.Raise(hook("raising", visit(error)), node.cause and visit(node.cause))]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return [expressions.definition(node)]
            case ast.With():
                for item in map(visit, node.items):
                    item.context_expr = hook("managed", item.context_expr)
        for block in blocks(node):
            block[:] = self._block(block)
        if isinstance(node, ast.Try | ast.TryStar):
            self._guard_handlers(node)
        return [node]

    def _protected(self, node: ast.Try | ast.With) -> list[ast.stmt]:
        if isinstance(node, ast.With):
            first, *others = node.items
            body: Any = [located(ast.With(others, node.body), node)] if others else node.body
            if first.optional_vars:
                body = [located(ast.Assign([first.optional_vars], name(".item")), node), *body]
            manager = self._expressions.visit(first.context_expr)
            return _calling("with_", manager, self._outlined(body, ".item"))
        if node.finalbody:
            inner = located(ast.Try(node.body, node.handlers, node.orelse, []), node)
            body = [inner] if node.handlers else node.body
            return _calling("finally_", self._outlined(body), self._outlined(node.finalbody))
        handle = self._outlined([], ".error")
        handle.body = self._declarations(bound(node.handlers))
        for handler in node.handlers:
            handler.type = handler.type and self._expressions.visit(handler.type)
            handler.body = self._block(handler.body)
        handle.body.append(ast.Try([ast.Raise(name(".error"), None)], node.handlers, [], []))
        kinds = [x.type or runtime_name("BaseException") for x in node.handlers]
        body_, other = self._outlined(node.body), self._outlined(node.orelse)
        return _calling("try_", body_, thunk(ast.Tuple(kinds, ast.Load())), handle, other)

    def _guard_handlers(self, node: ast.Try | ast.TryStar) -> None:
        """Keep the user's handlers from hiding pir's refusals, or missing a fault at run time."""
        for handler in node.handlers:
            handler.type = handler.type and self._expressions.visit(handler.type)
        kinds = [x.type or runtime_name("BaseException") for x in node.handlers]
        protected = ast.withitem(hook("protected", thunk(ast.Tuple(kinds, ast.Load()))))
        node.body = [located(ast.With([protected], node.body), node.body[0])]
        if node.handlers:
            again = ast.ExceptHandler(hook("refusals"), None, [ast.Raise(None, None)])
            node.handlers.insert(0, located(again, node.handlers[0]))

    def _control(self, node: ast.If | ast.While | ast.For) -> list[ast.stmt]:
        dead, stop = tuple(self._liveness.dead(node)), self._jumps.stops.get(node)
        stopped = stop and thunk(name(stop))
        if isinstance(node, ast.If):
            then, other = self._outlined(node.body), self._outlined(node.orelse)
            test = self._expressions.test(node.test)
            return _calling("choose", test, then, other, dead)
        if isinstance(node, ast.While):
            test = located(ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), node.test)), node.test)
            condition = self._outlined([located(ast.Return(test), test)])
            return _calling("while_", condition, self._outlined(node.body), stopped, dead)
        is_nested = contains(node.body, (ast.For, ast.While))
        bind = located(ast.Assign([node.target], name(".item")), node.target)
        sequence = self._expressions.header(node.iter)
        body = self._outlined([bind, *node.body], ".item")
        return _calling("for_", sequence, body, stopped, dead, is_nested)


def _calling(function: str, *arguments: object) -> list[ast.stmt]:
    """Call the runtime. An argument that is a function is defined first, and passed by name."""
    given = (name(x.name) if isinstance(x, ast.FunctionDef) else x for x in arguments)
    parts = [x for x in arguments if isinstance(x, ast.FunctionDef)]
    return [*parts, ast.Expr(hook(function, *given))]


def _first_line(node: ast.stmt) -> ast.AST:
    """The part of a statement that a traceback should underline."""
    if isinstance(node, ast.For):
        return node.iter
    return node.test if isinstance(node, ast.If | ast.While) else node
