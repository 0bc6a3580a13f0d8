"""Turns each name that is not a function's own into `.outer["name"]`, whose uses are logged."""

import ast

from pir.capture.liveness import bound, declared, read
from pir.capture.syntax import OUTER, hook, located, mangled, name

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def resolve_names(function: ast.FunctionDef, owner: str) -> None:
    given = [x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg)]
    shared = declared(function.body, ast.Global) | declared(function.body, ast.Nonlocal)
    first = next((x.arg for x in (*function.args.posonlyargs, *function.args.args)), None)
    resolver = _Resolver({*given, *bound(function.body)} - shared, owner, first)
    function.body = list(map(resolver.visit, function.body))


class _Resolver(ast.NodeTransformer):
    def __init__(self, own: set[str], owner: str, first: str | None) -> None:
        self._own, self._owner, self._first = own, owner, first

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._own or node.id.startswith("."):
            return node
        key = ast.Constant(mangled(node.id, self._owner))
        return located(ast.Subscript(name(OUTER), key, node.ctx), node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        if node.target.id in self._own:
            return self.generic_visit(node)
        key = mangled(node.target.id, self._owner)
        return located(hook("assigned", name(OUTER), key, self.visit(node.value)), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="super"), args=[]) if self._first:
                node.args = [located(name(x), node) for x in ("__class__", self._first)]
            case ast.Call(func=ast.Name(id="globals"), args=[]) if "globals" not in self._own:
                return located(hook("namespace", name(OUTER)), node)
        return self.generic_visit(node)

    def _comprehension(self, node: Comprehension) -> ast.AST:
        first, outer = node.generators[0], self._own
        sequence, first.iter = self.visit(first.iter), ast.Constant(None)
        self._own = outer | bound(loop.target for loop in node.generators)
        self.generic_visit(node)
        self._own, first.iter = outer, sequence
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> ast.AST:
        """Its body is resolved when it is called."""
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [x and self.visit(x) for x in node.args.kw_defaults]
        if not isinstance(node, ast.Lambda):
            node.decorator_list = list(map(self.visit, node.decorator_list))
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _function

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Its body runs as it is, so what that may read is logged beforehand."""
        statements = (x for x in node.body if not isinstance(x, ast.FunctionDef))
        names = tuple(sorted(read(statements) - self._own))
        reading = ast.Starred(hook("reading", name(OUTER), names), ast.Load())
        node.bases = [*map(self.visit, node.bases), located(reading, node)]
        node.decorator_list = list(map(self.visit, node.decorator_list))
        return node
