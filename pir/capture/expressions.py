"""Rewrites expressions, so that what Python does not let an object overload calls `runtime`.

    a[i] if ok and f(x) else 0

becomes, with the hooks as attributes of the variable `.pir`,

    choose(both(truth(load(ok)), lambda: truth(call(load(f), load(x)))),
           lambda: load(items(load(a))[load(i)]), lambda: 0)
"""

import ast
from collections.abc import Callable
from typing import Any

from pir.capture.jumps import assignment, located, name
from pir.capture.liveness import consumed, contains
from pir.capture.source import definition, parameters

RUNTIME = ".pir"
_FRAME_BOUND = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
"""Nodes that would change their meaning if they were moved into a lambda."""
_FRAME_READERS = {"super", "locals", "globals", "vars", "eval", "exec", "dir", "breakpoint"}


def runtime_name(attribute: str) -> ast.expr:
    return ast.Attribute(name(RUNTIME), attribute, ast.Load())


def hook(function: str, *arguments: Any) -> ast.Call:
    given = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return ast.Call(runtime_name(function), given, [])


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(parameters(*names), body)


class Expressions(ast.NodeTransformer):
    def __init__(self, instance: str, rewrite: Callable[[ast.FunctionDef], None]) -> None:
        self.instance = instance
        """The first parameter, which `super()` needs."""
        self.rewrite = rewrite
        self.helpers: list[ast.stmt] | None = []
        """Functions to define before the current statement. None inside a comprehension's scope."""

    def visit(self, node: ast.AST) -> Any:
        made = super().visit(node)
        return located(made, node) if isinstance(made, ast.expr) else made

    def raw(self, node: ast.expr) -> ast.expr:
        """Rewrite a value that is only passed on, and so may be None on some paths."""
        made: ast.expr = self.visit(node)
        match made:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=".pir"), attr="load") as function):
                function.attr = "peek"
        return made

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return located(self._chain(node, self.test), node)
        return located(hook("truth", self.visit(node)), node)

    def header(self, node: ast.expr) -> ast.expr:
        """Rewrite the iterable of a `for`, where `zip` and the like may become traced sequences."""
        if not isinstance(node, ast.Call) or consumed(node) or _reads_frame(node):
            return self.visit(node)  # type: ignore[no-any-return]
        made = hook("iterable", self.visit(node.func), *map(self.header, node.args))
        made.keywords = list(map(self.visit, node.keywords))
        return located(made, node)

    def _untouched(self, node: ast.AST) -> ast.AST:
        """Leave a nested function as it is: it is rewritten when it is called."""
        return node

    visit_Lambda = visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _untouched

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = isinstance(node.ctx, ast.Load) and node.id != RUNTIME
        return hook("load", node) if is_read else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Name) and node.value.id == RUNTIME:
            return node
        node.value = hook("attributes", self.visit(node.value))
        return hook("load", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = hook("items", self.visit(node.value)), self.visit(node.slice)
        return hook("load", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if _reads_frame(node):
            if ast.unparse(node) == "super()":
                node.args = [name("__class__"), name(self.instance)]
            return node
        if generator := consumed(node):
            function: Any = node.func
            is_alone = len(node.args) == 1 and not node.keywords
            if made := self._as_loop(generator, function.id if is_alone else "list"):
                node.func, node.args[1:] = self.visit(function), map(self.visit, node.args[1:])
                node.args[0], node.keywords = made, list(map(self.visit, node.keywords))
                return _through_call(node)
        self.generic_visit(node)
        return _through_call(node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        return self._as_loop(node, "list") or self._scoped(node)

    def _scoped(self, node: ast.AST) -> ast.AST:
        helpers, self.helpers = self.helpers, None
        self.generic_visit(node)
        self.helpers = helpers
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = _scoped

    def _as_loop(self, node: ast.ListComp | ast.GeneratorExp, use: str) -> ast.expr | None:
        """Rewrite a comprehension as a call of a function with a loop. `use` names its consumer."""
        is_async = any(loop.is_async for loop in node.generators)
        if self.helpers is None or is_async or contains([node], _FRAME_BOUND):
            return None
        if isinstance(node.elt, ast.Starred):  # `[*row for row in rows]` is one loop more
            node.generators.append(
                ast.comprehension(ast.Name(".each", ast.Store()), node.elt.value, [], 0)
            )
            node.elt = located(name(".each"), node.elt)
        first, step, result = _accumulation(use, node.elt)
        sequence, node.generators[0].iter = self.header(node.generators[0].iter), name(".sequence")
        for loop in reversed(node.generators):
            for condition in reversed(loop.ifs):
                step = located(ast.If(condition, [step], []), condition)
            step = located(ast.For(loop.target, loop.iter, [step], []), node)
        body = [assignment([".made"], first, node), step, ast.Return(result)]
        label = f".elements{node.lineno}.{node.col_offset}"
        function = located(definition(label, parameters(".sequence"), body), node)
        self.rewrite(function)
        self.helpers.append(function)
        return hook("load", ast.Call(name(label), [sequence], []))

    def _chain(self, node: ast.BoolOp, each: Callable[[ast.expr], ast.expr]) -> ast.expr:
        is_deferrable = not contains(node.values[1:], _FRAME_BOUND)
        *firsts, made = node.values = list(map(each, node.values))
        if not is_deferrable:
            return node
        for first in reversed(firsts):
            made = hook("both" if isinstance(node.op, ast.And) else "either", first, thunk(made))
        return made

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._chain(node, self.visit)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), operand)):
                return self.test(operand)  # `not not x`, which is how a `while` tests `x`
            case ast.UnaryOp(ast.Not(), operand):
                return hook("negation", self.test(operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if contains([node.body, node.orelse], _FRAME_BOUND):
            return self.generic_visit(node)
        sides = [thunk(self.raw(side)) for side in (node.body, node.orelse)]
        return hook("load", hook("choose", self.test(node.test), *sides))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 and contains(node.comparators, _FRAME_BOUND):
            return self.generic_visit(node)
        each = self.raw if isinstance(node.ops[0], ast.Is | ast.IsNot) else self.visit
        left, *others = map(each, [node.left, *node.comparators])
        if len(others) == 1:
            return _comparison(left, node.ops[0], others[0])
        links = [
            part
            for op, right in zip(node.ops, others, strict=True)
            for part in (thunk(_comparison(name(".a"), op, name(".b")), ".a", ".b"), thunk(right))
        ]
        return hook("chain", left, *links)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match self.generic_visit(node):
            case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
                return hook("interpolate", node.left, node.right)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        self.generic_visit(node)
        node.value = located(hook("formattable", node.value), node)
        return node


def _reads_frame(node: ast.Call) -> bool:
    called = node.func.id if isinstance(node.func, ast.Name) else None
    return called in _FRAME_READERS or (called == "type" and len(node.args) == 3)


def _through_call(node: ast.Call) -> ast.expr:
    made = hook("call", node.func, *node.args)
    made.keywords = node.keywords
    return hook("load", made)


def _comparison(left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
    if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        made = hook("identical" if isinstance(op, ast.Is | ast.IsNot) else "contained", left, right)
        return hook("negation", made) if isinstance(op, ast.IsNot | ast.NotIn) else made
    return ast.Compare(left, [op], [right])


def _accumulation(use: str, element: ast.expr) -> tuple[ast.expr, ast.stmt, ast.expr]:
    """For a consumer such as `sum`: the initial `.made`, each element's step, and the result."""
    made = name(".made")
    only = ast.List([made], ast.Load())
    if use == "sum":
        step = assignment([".made"], ast.BinOp(name(".made"), ast.Add(), element), element)
        return ast.Constant(0), step, only
    if use in ("any", "all"):
        decides = element if use == "any" else ast.UnaryOp(ast.Not(), element)
        found = ast.Return(ast.List([ast.Constant(use == "any")], ast.Load()))
        return ast.Constant(use == "all"), located(ast.If(decides, [found], []), element), only
    append = ast.Call(ast.Attribute(name(".made"), "append", ast.Load()), [element], [])
    return ast.List([], ast.Load()), located(ast.Expr(append), element), made
