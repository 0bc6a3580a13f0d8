"""Rewrites expressions, so that every load, store, operator and call passes through `runtime`.

    a[i] if ok and f(x) else 0

becomes, with the hooks as attributes of the variable `.pir`,

    choose(both(truth(load(ok)), lambda: truth(call(load(f), load(x)))),
           lambda: load(items(load(a))[load(i)]), lambda: 0)
"""

import ast
from collections.abc import Callable
from typing import Any

from pir.capture.liveness import consumed, contains
from pir.capture.syntax import (
    OUTER,
    assignment,
    definition,
    hook,
    hook_name,
    located,
    mangled,
    name,
    outer_name,
    parameters,
    runtime_name,
    thunk,
)

_FRAME_BOUND = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
"""Nodes that would change their meaning if they were moved into a lambda."""
_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift",
    ast.RShift: "rshift", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.Eq: "eq",
    ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.USub: "neg",
    ast.UAdd: "pos", ast.Invert: "invert",
}  # fmt: skip


class Expressions(ast.NodeTransformer):
    def __init__(self, owner: str, rewrite: Callable[[ast.FunctionDef], None]) -> None:
        self.owner, self.rewrite = owner, rewrite
        self.helpers: list[ast.stmt] | None = []
        """Functions to define before the current statement. None inside a comprehension's scope."""

    def visit(self, node: ast.AST) -> Any:
        made = super().visit(node)
        return located(made, node) if isinstance(made, ast.expr) else made

    def raw(self, node: ast.expr) -> ast.expr:
        """Rewrite a value that is only passed on, and so may be None on some paths."""
        made: Any = self.visit(node)
        if hook_name(made) == "load":
            made.func.attr = "peek"
        return made  # type: ignore[no-any-return]

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return located(self._chain(node, self.test), node)
        return located(hook("truth", self.raw(node)), node)

    def static_test(self, node: ast.expr, why: str) -> ast.expr:
        return located(hook("static_condition", self.test(node), why), node)

    def header(self, node: ast.expr) -> ast.expr:
        """Rewrite the iterable of a `for`, where `zip` and the like may become traced sequences."""
        if (
            not isinstance(node, ast.Call)
            or consumed(node)
            or hook_name(node)
            or _reads_frame(node)
        ):
            return self.visit(node)  # type: ignore[no-any-return]
        made = hook("iterable", self.visit(node.func), *map(self.header, node.args))
        made.keywords = list(map(self.visit, node.keywords))
        return located(made, node)

    def iterated(self, node: ast.expr, target: ast.expr) -> ast.expr:
        """Rewrite the iterable of a loop that Python itself runs."""
        return located(hook("each_unpacked", self.visit(node), _shape(target)), node)

    def assigned(self, node: ast.expr, target: ast.expr) -> ast.expr:
        shape = _shape(target)
        if shape is None:
            return self.raw(node)
        return located(hook("unpacked", self.visit(node), shape), node)

    def update(self, node: ast.AugAssign) -> ast.stmt:
        operator, value = _OPERATORS[type(node.op)], self.visit(node.value)
        if isinstance(node.target, ast.Name):
            old = hook("load", name(node.target.id))
            return assignment([node.target.id], hook("in_place", operator, old, value), node)
        place = self.visit(node.target)
        return ast.Expr(ast.Call(hook("updating", place.value, place.slice, operator), [value], []))

    def definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> ast.stmt:
        """Rewrite what runs at a definition. A function itself is rewritten when it is called."""
        given = [located(hook("captured", self.visit(x)), x) for x in node.decorator_list]
        node.decorator_list = [*given, located(runtime_name("made"), node)]
        if isinstance(node, ast.ClassDef):
            node.bases = list(map(self.visit, node.bases))
        else:
            self._defaults(node.args)
        return node

    def _defaults(self, node: ast.arguments) -> None:
        node.defaults = list(map(self.raw, node.defaults))
        node.kw_defaults = [x and self.raw(x) for x in node.kw_defaults]

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self._defaults(node.args)
        return hook("made", node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return hook("load", node) if isinstance(node.ctx, ast.Load) and node.id != OUTER else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Name) and node.value.id == ".pir":
            return node
        key = ast.Constant(mangled(node.attr, self.owner))
        return _loaded(ast.Subscript(hook("attributes", self.visit(node.value)), key, node.ctx))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if not outer_name(node):
            node.value, node.slice = hook("items", self.visit(node.value)), self.visit(node.slice)
        return _loaded(node)

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = hook("iterate", node.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.AST:
        return ast.YieldFrom(hook("delegated", self.visit(node.value)))

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        node.value = self.raw(node.value) if node.arg else hook("entries", self.visit(node.value))
        return node

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> ast.AST:
        node.elts = list(map(self.raw, node.elts))
        return node

    def visit_List(self, node: ast.List) -> ast.AST:
        if isinstance(node.ctx, ast.Store) or not any(
            isinstance(x, ast.Starred) for x in node.elts
        ):
            return self.visit_Tuple(node)
        parts = (
            x.value if isinstance(x, ast.Starred) else ast.Tuple([x], ast.Load()) for x in node.elts
        )
        return hook("load", hook("concatenated", *map(self.visit, parts)))

    def visit_Set(self, node: ast.Set) -> ast.AST:
        return hook(
            "call", runtime_name("set"), ast.List(list(map(self.visit, node.elts)), ast.Load())
        )

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        pairs = zip(node.keys, node.values, strict=True)
        node.values = [self.raw(x) if key else hook("entries", self.visit(x)) for key, x in pairs]
        node.keys = [key and hook("hashable", self.visit(key)) for key in node.keys]
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if hook_name(node):
            return hook("load", self.generic_visit(node))
        if outer_name(node.func) in ("eval", "exec"):
            node.args[:0] = node.func, name(OUTER), ast.Call(runtime_name("locals"), [], [])
            node.args = [x if i == 2 else self.visit(x) for i, x in enumerate(node.args)]
            node.func = runtime_name("evaluate")
            return hook("load", node)
        if _reads_frame(node):
            return hook("load", hook("made", self.generic_visit(node)))
        function, generator = outer_name(node.func), consumed(node)
        is_alone = len(node.args) == 1 and not node.keywords
        loop = generator and self._as_loop(generator, function if is_alone else "list")
        given = [loop, *map(self.raw, node.args[1:])] if loop else list(map(self.raw, node.args))
        made = hook("call", self.visit(node.func), *given)
        made.keywords = list(map(self.visit, node.keywords))
        return hook("load", made)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        return self._as_loop(node, "list") or self._scoped(node)

    def _scoped(self, node: ast.AST) -> ast.AST:
        helpers, self.helpers = self.helpers, None
        self.generic_visit(node)
        self.helpers = helpers
        if isinstance(node, ast.DictComp):
            node.key = hook("hashable", node.key)
        elif isinstance(node, ast.SetComp):
            node.elt = hook("hashable", node.elt)
        return hook("made", node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = _scoped

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.iter, node.target = self.iterated(node.iter, node.target), self.visit(node.target)
        node.ifs = [self.static_test(x, "has it in a lazy comprehension") for x in node.ifs]
        return node

    def _as_loop(self, node: ast.ListComp | ast.GeneratorExp, use: str | None) -> ast.expr | None:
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

    def _exposed(self, node: ast.expr) -> ast.expr:
        """Rewrite an operand that Python itself is going to look into."""
        return located(hook("exposed", self.visit(node)), node)

    def _chain(self, node: ast.BoolOp, each: Callable[[ast.expr], ast.expr]) -> ast.expr:
        if contains(node.values[1:], _FRAME_BOUND):
            node.values = list(map(each if each == self.test else self._exposed, node.values))
            return node
        *firsts, made = map(each, node.values)
        for first in reversed(firsts):
            made = hook("both" if isinstance(node.op, ast.And) else "either", first, thunk(made))
        return made

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        made = self._chain(node, self.raw)
        return made if made is node else hook("load", made)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), operand)):
                return self.test(operand)  # `not not x`, which is how a `while` tests `x`
            case ast.UnaryOp(ast.Not(), operand):
                return hook("negation", self.test(operand))
            case ast.UnaryOp(operand=ast.Constant()):
                return node
        return hook("unary", _OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if contains([node.body, node.orelse], _FRAME_BOUND):
            return ast.IfExp(self.test(node.test), self.visit(node.body), self.visit(node.orelse))
        sides = [thunk(self.raw(side)) for side in (node.body, node.orelse)]
        return hook("load", hook("choose", self.test(node.test), *sides))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 and contains(node.comparators, _FRAME_BOUND):
            left, *others = map(self._exposed, [node.left, *node.comparators])
            return ast.Compare(left, node.ops, others)
        each = (
            self.raw
            if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.Eq | ast.NotEq)
            and len(node.ops) == 1
            else self.visit
        )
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
        operands = self.visit(node.left), self.visit(node.right)
        return hook("binary", _OPERATORS[type(node.op)], *operands)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        spec = self.visit(node.format_spec) if node.format_spec else ""
        text = hook("formatted", self.visit(node.value), node.conversion, spec)
        return ast.FormattedValue(text, -1, None)


def _loaded(node: ast.Subscript) -> ast.expr:
    return hook("load", node) if isinstance(node.ctx, ast.Load) else node


def _shape(target: ast.expr) -> Any:
    """How a target unpacks: None, or a tuple with a shape for each part and `...` for a star."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(_shape, target.elts))
    return ... if isinstance(target, ast.Starred) else None


def _reads_frame(node: ast.Call) -> bool:
    counts = {"locals": [0], "vars": [0], "dir": [0], "type": [3], "breakpoint": [0]}
    called = outer_name(node.func) or ""
    return called in ("eval", "exec") or len(node.args) in counts.get(called, ())


def _comparison(left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
    if isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn):
        made = hook("identical" if isinstance(op, ast.Is | ast.IsNot) else "contained", left, right)
        return hook("negation", made) if isinstance(op, ast.IsNot | ast.NotIn) else made
    function = "equality" if isinstance(op, ast.Eq | ast.NotEq) else "binary"
    return hook(function, _OPERATORS[type(op)], left, right)


def _accumulation(use: str | None, element: ast.expr) -> tuple[ast.expr, ast.stmt, ast.expr]:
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
