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

from pir.capture.expressions import Expressions, hook, runtime_name, thunk
from pir.capture.jumps import Jumps, assignment, jumps_from_finally, located, name
from pir.capture.liveness import SCOPES, LiveVariables, blocks, bound, contains, declared, read
from pir.capture.source import definition, parameters

_NEED_ONE_FRAME = {"locals", "eval", "exec"}


def _obstacle(function: ast.FunctionDef) -> str:
    """Why the function's blocks cannot be outlined, or "" if they can."""
    if contains(function.body, (ast.Yield, ast.YieldFrom)):
        return "is a generator"
    if used := read(function.body) & _NEED_ONE_FRAME:
        return f"uses `{min(used)}`"
    return "jumps out of a `finally`" if jumps_from_finally(function.body) else ""


def rewrite(function: ast.FunctionDef, instance: str | None = None) -> None:
    if instance is None:
        instance = next((x.arg for x in (*function.args.posonlyargs, *function.args.args)), "self")
    expressions = Expressions(instance, partial(rewrite, instance=instance))
    function.body = _Statements(function, expressions).function()


class _Statements:
    def __init__(self, function: ast.FunctionDef, expressions: Expressions) -> None:
        self._expressions, self._jumps = expressions, Jumps()
        self._globals = declared(function.body, ast.Global)
        self._nonlocals = declared(function.body, ast.Nonlocal)
        self._obstacle = _obstacle(function)
        self._body = _without_asserts(function.body)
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
        visit, raw = self._expressions.visit, self._expressions.raw
        match node:
            case ast.If() | ast.While() | ast.For() if not self._obstacle:
                return self._control(node)
            case ast.If() | ast.While():
                test = hook("static_condition", self._expressions.test(node.test), self._obstacle)
                node.test = located(test, node.test)
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return [ast.Pass()]
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                return [ast.Assign([visit(target)], raw(value))]
            case ast.Assign(targets=targets, value=value):
                is_unpacked = any(isinstance(x, ast.Tuple | ast.List) for x in targets)
                return [
                    ast.Assign(list(map(visit, targets)), (visit if is_unpacked else raw)(value))
                ]
            case ast.Return(value=ast.expr() as value):
                return [ast.Return(raw(value))]
            case ast.Expr(value=value):
                return [ast.Expr(raw(value))]
            case ast.AugAssign(target=ast.Name(id=variable)):
                return [assignment([variable], hook("load", name(variable)), node), visit(node)]
            case ast.Raise(exc=ast.expr() as error):
                return [ast.Raise(hook("raising", visit(error)), node.cause and visit(node.cause))]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return [node]
        for block in blocks(node):
            block[:] = self._block(block)
        for field in ("iter", "subject", "value", "target"):
            if part := getattr(node, field, None):
                setattr(node, field, visit(part))
        for part in [*getattr(node, "items", ()), *getattr(node, "targets", ())]:
            visit(part)
        return [_guard_handlers(node) if isinstance(node, ast.Try) and node.handlers else node]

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


def _without_asserts(body: list[ast.stmt]) -> list[ast.stmt]:
    """Replace each `assert`, in place, by an `if` that raises."""
    for position, node in enumerate(body if __debug__ else ()):
        if isinstance(node, ast.Assert):
            message = node.msg or ast.Constant(f"assert {ast.unparse(node.test)}")
            fail = ast.Raise(ast.Call(name("AssertionError"), [message], []), None)
            body[position] = located(ast.If(ast.UnaryOp(ast.Not(), node.test), [fail], []), node)
        elif not isinstance(node, SCOPES):
            for block in blocks(node):
                _without_asserts(block)
    return body


def _guard_handlers(node: ast.Try) -> ast.stmt:
    """Keep the user's handlers from hiding pir's errors, or seeming to catch a run-time one."""
    kinds = [handler.type or name("BaseException") for handler in node.handlers]
    catching = ast.withitem(hook("catching", thunk(ast.Tuple(kinds, ast.Load()))))
    node.body = [located(ast.With([catching], node.body), node.body[0])]
    again = ast.ExceptHandler(runtime_name("Error"), None, [ast.Raise(None, None)])
    node.handlers.insert(0, located(again, node.handlers[0]))
    return node
