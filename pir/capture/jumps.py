"""Replaces `break`, `continue`, early `return` and a loop's `else` by flags and plain branches.

for x in xs:                        .stop1 = False
    if x < 0:                       for x in xs:  # until .stop1
        break                           if x < 0:
    total += x                              .stop1 = True
                                        else:
                                            total += x
"""

import ast
from collections.abc import Sequence

from pir.capture.liveness import SCOPES, blocks, contains
from pir.capture.syntax import assignment, located, name

RESULT = ".result"
_DONE = ".done"


def _unless(flag: str, body: list[ast.stmt]) -> list[ast.stmt]:
    if not body:
        return []
    return [located(ast.If(ast.UnaryOp(ast.Not(), name(flag)), body, []), body[0])]


def _exits(nodes: Sequence[ast.AST]) -> set[type]:
    """The kinds of jump that can leave these statements."""
    found: set[type] = set()
    for node in nodes:
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            found.add(type(node))
        elif isinstance(node, ast.For | ast.While):
            found |= (_exits(node.body) & {ast.Return}) | _exits(node.orelse)
        elif not isinstance(node, SCOPES):
            found |= {kind for block in blocks(node) for kind in _exits(block)}
    return found


def _always_jumps(body: Sequence[ast.stmt]) -> bool:
    match body:
        case [*_, ast.Break() | ast.Continue() | ast.Return() | ast.Raise()]:
            return True
        case [*_, ast.If(body=then, orelse=otherwise)]:
            return _always_jumps(then) and _always_jumps(otherwise)
        case [*_, ast.While(test=ast.Constant(value=always), body=inner)]:
            return bool(always) and ast.Break not in _exits(inner)
    return False


def jumps_from_finally(body: Sequence[ast.stmt]) -> bool:
    """Whether a `finally` block has a jump, which discards an exception as no flag could."""
    nodes = (node for statement in body for node in ast.walk(statement))
    return any(_exits(getattr(node, "finalbody", ())) for node in nodes)


class Jumps:
    def __init__(self) -> None:
        self.stops: dict[ast.stmt, str] = {}
        """The flag that ends each loop which can end early."""
        self._loops: list[tuple[str, str]] = []
        """For each enclosing loop, the flags for `break` and for `continue`."""
        self._count = 0

    def function(self, body: list[ast.stmt], never: ast.expr) -> list[ast.stmt]:
        """Remove the jumps from a function's body. `never` is the initial value of its result."""
        if not contains([x for x in body if not isinstance(x, ast.Return)], ast.Return):
            return [x for statement in body for x in self._statement(statement, is_nested=False)]
        last = body[-1]
        ending = [] if _always_jumps(body) else [located(ast.Return(None), last)]
        return [
            assignment([RESULT], never, body[0]),
            assignment([_DONE], ast.Constant(False), body[0]),
            *self._block(body + ending),
            located(ast.Return(name(RESULT)), last),
        ]

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        for position, node in enumerate(body):
            rest, may_jump = body[position + 1 :], bool(_exits([node]))
            if may_jump and isinstance(node, ast.If):
                # Where one side always jumps, the rest belongs to the other, and needs no flag.
                for side, other in ((node.body, node.orelse), (node.orelse, node.body)):
                    if rest and _always_jumps(side):
                        other += rest
                        rest = []
            made += self._statement(node)
            if may_jump:
                return made + _unless(self._skip(), self._block(rest))
        return made

    def _skip(self) -> str:
        return self._loops[-1][1] if self._loops else _DONE

    def _statement(self, node: ast.stmt, is_nested: bool = True) -> list[ast.stmt]:
        true = ast.Constant(True)
        match node:
            case ast.Return(value=value) if is_nested:
                flags = [_DONE, *(flag for pair in self._loops for flag in pair)]
                result = assignment([RESULT], value or ast.Constant(None), node)
                return [result, assignment(flags, true, node)]
            case ast.Break():
                return [assignment(self._loops[-1], true, node)]
            case ast.Continue():
                return [assignment([self._skip()], true, node)]
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Try() | ast.TryStar() if _exits(node.body):
                node.orelse = _unless(self._skip(), node.orelse)
        if not isinstance(node, SCOPES):
            for block in blocks(node):
                block[:] = self._block(block)
        return [node]

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        self._count += 1
        stop, skip = f".stop{self._count}", f".skip{self._count}"
        exits, false = _exits(node.body), ast.Constant(False)
        self._loops.append((stop, skip))
        node.body = [*([assignment([skip], false, node)] if exits else []), *self._block(node.body)]
        self._loops.pop()
        otherwise, node.orelse = self._block(node.orelse), []
        if exits <= {ast.Continue}:
            return [node, *otherwise]
        self.stops[node] = stop
        node.body.append(located(ast.Expr(name(stop)), node))  # the loop reads it after each trip
        return [assignment([stop], false, node), node, *_unless(stop, otherwise)]
