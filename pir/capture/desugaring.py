"""Spells out `assert`, `import` and `match` as branches, assignments and calls."""

import ast
from typing import Any

from pir.capture.liveness import SCOPES, blocks, bound, contains, walk
from pir.capture.syntax import OUTER, assignment, hook, located, name


def desugar(body: list[ast.stmt]) -> None:
    made: list[ast.stmt] = []
    for node in body:
        if not isinstance(node, SCOPES):
            for block in blocks(node):
                desugar(block)
        made += [x if x is node else located(x, node) for x in _statement(node)]
    body[:] = made


def yield_by_calling(body: list[ast.stmt]) -> bool:
    """Turn each `yield` into a call of the consumer. Returns whether that keeps the meaning."""
    yields = [x for x in walk(body) if isinstance(x, ast.Yield | ast.YieldFrom)]
    alone = [x for x in walk(body) if isinstance(x, ast.Expr) and x.value in yields]
    if len(alone) < len(yields) or contains(body, (ast.Try, ast.TryStar, ast.With)):
        return False
    compound = [x for x in walk(body) if isinstance(x, ast.If | ast.For | ast.While | ast.Match)]
    for block in [body, *(block for node in compound for block in blocks(node))]:
        block[:] = [located(_yielding(vars(x)["value"]), x) if x in alone else x for x in block]
    return True


def _yielding(node: ast.Yield | ast.YieldFrom) -> ast.stmt:
    item = name(".each") if isinstance(node, ast.YieldFrom) else node.value
    step = ast.If(hook("yielded", name(OUTER), item), [ast.Return(None)], [])
    if isinstance(node, ast.Yield):
        return step
    return ast.For(ast.Name(".each", ast.Store()), node.value, [step], [])


def _statement(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.Assert(test=test, msg=message) if __debug__:
            message = message or ast.Constant(f"assert {ast.unparse(test)}")
            fail = ast.Raise(ast.Call(name("AssertionError"), [message], []), None)
            return [ast.If(ast.UnaryOp(ast.Not(), test), [fail], [])]
        case ast.Assert():
            return [ast.Pass()]
        case ast.Import() | ast.ImportFrom():
            return [assignment([*bound([x])], _imported(node, x), node) for x in node.names]
        case ast.Match():
            return [assignment([".subject"], node.subject, node), *_cases(node.cases)]
    return [node]


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> ast.expr:
    namespace = ast.Call(name("globals"), [], [])
    if isinstance(node, ast.ImportFrom):
        return hook("imported", namespace, node.module or "", node.level, alias.name)
    return hook("imported", namespace, alias.name, 0, None, bool(alias.asname))


def _cases(cases: list[ast.match_case]) -> list[ast.stmt]:
    if not cases:
        return []
    pattern, guard, body = cases[0].pattern, cases[0].guard, cases[0].body
    names = sorted(bound([pattern]))
    found = hook("matched", name(".subject"), _pattern(pattern), tuple(names))
    stored: list[ast.expr] = [ast.Name(n, ast.Store()) for n in (".matches", ".captures")]
    made: list[ast.stmt] = [ast.Assign([ast.Tuple(stored, ast.Store())], found)]
    captured = ast.Tuple([ast.Name(n, ast.Store()) for n in names], ast.Store())
    bind = located(ast.Assign([captured], name(".captures")), pattern)
    if guard is None:
        body = [bind, *body]
    else:
        holds = assignment(
            [".matches"], ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), guard)), guard
        )
        made.append(ast.If(name(".matches"), [bind, holds], []))
    made.append(ast.If(name(".matches"), body, _cases(cases[1:])))
    return [located(x, pattern) for x in made]


def _listed(*parts: Any) -> ast.expr:
    return ast.Tuple([x if isinstance(x, ast.expr) else ast.Constant(x) for x in parts], ast.Load())


def _pattern(node: ast.pattern) -> ast.expr:
    """A pattern as nested tuples, which `patterns.py` interprets."""
    match node:
        case ast.MatchValue(value=value):
            return _listed("equal", value)
        case ast.MatchSingleton(value=constant):
            return _listed("identical", constant)
        case ast.MatchStar(name=target):
            return _listed("star", target)
        case ast.MatchAs(pattern=inner, name=target):
            return _listed("named", inner and _pattern(inner), target)
        case ast.MatchSequence(patterns=parts):
            return _listed("sequence", *map(_pattern, parts))
        case ast.MatchMapping(keys=keys, patterns=parts, rest=rest):
            return _listed("mapping", _listed(*keys), rest, *map(_pattern, parts))
        case ast.MatchClass(cls=kind, kwd_attrs=keywords):
            parts = [*node.patterns, *node.kwd_patterns]
            return _listed("instance", kind, tuple(keywords), *map(_pattern, parts))
    assert isinstance(node, ast.MatchOr)
    return _listed("either", *map(_pattern, node.patterns))
