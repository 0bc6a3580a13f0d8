"""Which variables a piece of syntax binds and reads, and which of them nothing reads later.

A loop or a branch need not carry those, so a temporary may change its type as it likes.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence

from pir.capture.syntax import outer_name

SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
_CONSUMERS = {"sum", "min", "max", "any", "all", "list", "tuple", "sorted"}


def walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Walk the nodes, without entering nested functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from walk(ast.iter_child_nodes(node))


def contains(nodes: Iterable[ast.AST], kinds: type | tuple[type, ...]) -> bool:
    return any(isinstance(node, kinds) for node in walk(nodes))


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in walk(nodes) if isinstance(node, kind) for name in node.names}


def bound(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name=name, asname=other):
                names.add(other or name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.stmt() | ast.excepthandler() | ast.pattern() if getattr(node, "name", None):
                names.add(vars(node)["name"])
        if isinstance(node, ast.comprehension):
            names |= bound([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            names |= bound(ast.iter_child_nodes(node))
    return names


def read(nodes: Iterable[ast.AST]) -> set[str]:
    """The free variables that the nodes may read, in nested functions too."""
    names = set()
    for node in nodes:
        inner = read(ast.iter_child_nodes(node))
        match node:
            case ast.Name(id=name, ctx=ast.Load() | ast.Del()):
                inner.add(name)
            case ast.AugAssign(target=ast.Name(id=name)):
                inner.add(name)
            case ast.FunctionDef() | ast.Lambda():
                body = node.body if isinstance(node.body, list) else [node.body]
                own = bound(body) | {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
                outside = [node.args, *getattr(node, "decorator_list", ())]
                inner = (inner - own) | declared(body, ast.Nonlocal) | read(outside)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner -= bound(loop.target for loop in node.generators)
                inner |= read([node.generators[0].iter])
        names |= inner
    return names


def consumed(node: ast.AST) -> ast.GeneratorExp | None:
    """The generator in `sum(x for ...)` and the like, which runs at once."""
    match node:
        case ast.Call(func=function, args=[ast.GeneratorExp() as generator, *_]):
            return generator if outer_name(function) in _CONSUMERS else None
    return None


class LiveVariables:
    def __init__(self, body: Sequence[ast.stmt]) -> None:
        nodes = list(walk(body))
        eager = set(map(consumed, nodes))
        deferred = (x for x in nodes if isinstance(x, SCOPES | ast.GeneratorExp) and x not in eager)
        self._always = read(deferred) | declared(body, ast.Nonlocal) | declared(body, ast.Global)
        for node in nodes:
            if isinstance(node, ast.Try | ast.TryStar):
                self._always |= read([*node.handlers, *node.finalbody])
        self._live: dict[ast.stmt, set[str]] = {}
        self._block(body, set())

    def dead(self, node: ast.stmt) -> list[str]:
        """The variables that a statement binds and that are dead after it, or between its trips."""
        return sorted(bound([node]) - self._live[node] - self._always)

    def _block(self, body: Sequence[ast.stmt], live: set[str]) -> set[str]:
        for statement in reversed(body):
            live = self._statement(statement, live)
        return live

    def _statement(self, node: ast.stmt, live: set[str]) -> set[str]:
        """What is live before a statement, given what is after it."""
        match node:
            case ast.If():
                self._live[node] = live
                sides = self._block(node.body, live) | self._block(node.orelse, live)
                return sides | read([node.test])
            case ast.While():
                return self._loop(node, live | read([node.test]), set(), set())
            case ast.For():
                within = self._loop(node, live, bound([node.target]), read([node.target]))
                return within | read([node.iter])
            case ast.With():
                self._always |= live & bound([node])  # an exception may cut it short
                return self._block(node.body, live) | read(node.items)
            case ast.Try() | ast.TryStar():
                self._always |= live & bound([node])
                live = live | read([node])  # an exception may cut any part of it short
                for block in blocks(node):
                    self._block(block, live)
                return live
            case ast.Assign(targets=targets):
                live = live - bound(targets)
            case (
                ast.AnnAssign(target=ast.Name(id=name), value=ast.expr())
                | ast.FunctionDef(name=name)
            ):
                live = live - {name}
        return live | read([node])

    def _loop(
        self, node: ast.While | ast.For, live: set[str], sets: set[str], uses: set[str]
    ) -> set[str]:
        # A trip's upward-exposed reads do not depend on what follows, so one pass is enough.
        self._live[node] = live = live | (self._block(node.body, set()) - sets) | uses
        self._block(node.body, live)
        return live


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements that are directly in a statement."""
    for part in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
        for field in ("body", "orelse", "finalbody"):
            if block := getattr(part, field, None):
                yield block
