"""Delete from a program for as long as its verdict stays the same."""

import ast
import builtins
import itertools

from tools.fuzz.capture.trial import Timeout, judge, time_limit
from tools.fuzz.capture.world import is_intended, outcomes_in_python, writes_outside


def shrink(program, engine):
    """The smallest program found, and its verdict."""
    verdict = judge(program, engine)
    strays = _strays(program)
    while True:
        before = program
        for edits in (_calls, _changes, _statements, _results, _tests):
            # After a success the same position holds the next thing to try.
            position = 0
            while smaller := next(itertools.islice(edits(program), position, None), None):
                candidate = smaller()
                found = judge(candidate, engine) if _is_sound(candidate, strays) else None
                if found and found[:2] == verdict[:2]:
                    program, verdict = candidate, found
                else:
                    position += 1
        if program == before:
            return program, verdict


def _strays(program):
    errors = [outcome.error for outcome in outcomes_in_python(program)]
    return {repr(error) for error in errors if error is not None and not is_intended(error)}


def _is_sound(program, strays):
    """A deletion may leave a name undefined or a loop endless, which Python finds out quickly."""
    try:
        with time_limit(0.3):
            if program.transform != "jit" and writes_outside(program):
                return False
            return _strays(program) <= strays and not _has_undefined_name(program.source)
    except (Exception, Timeout):
        return False


def _has_undefined_name(source):
    """Python may never reach the line that needs a name, where tracing does."""
    defined, read = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                read.add(name)
            case ast.alias(name=name, asname=other):
                defined.add(other or name)
            case ast.Name(id=name) | ast.arg(arg=name):
                defined.add(name)
            case _:
                defined.add(getattr(node, "name", None))
    return any(not hasattr(builtins, name) for name in read - defined)


# Each of the following yields functions that make a smaller program.


def _without(items, k):
    return (*items[:k], *items[k + 1 :])


def _calls(program):
    calls = program.calls
    for k in reversed(range(len(calls) if len(calls) > 1 else 0)):
        rest = list(_without(calls, k))
        if k < len(rest):
            rest[k] = rest[k]._replace(changes=calls[k].changes + rest[k].changes)
        yield lambda rest=rest: program._replace(calls=tuple(rest))


def _changes(program):
    for k, call in enumerate(program.calls):
        for position in range(len(call.changes)):
            calls = list(program.calls)
            calls[k] = call._replace(changes=_without(call.changes, position))
            yield lambda calls=calls: program._replace(calls=tuple(calls))


def _edit(program, tree, changes):
    """The function that sets each (node, field) to its value, and writes the tree out."""

    def make():
        for node, field, value in changes:
            setattr(node, field, value)
        return program._replace(source=ast.unparse(tree) + "\n")

    return make


def _function_first(tree):
    """Definitions can go only when their uses have."""
    return [*(node for top in reversed(tree.body) for node in ast.walk(top)), tree]


def _statements(program):
    """Delete a statement, or put one of its blocks in its place."""
    tree = ast.parse(program.source)
    for node, field in itertools.product(_function_first(tree), ("body", "orelse", "finalbody")):
        block = getattr(node, field, None)
        for k, statement in reversed(list(enumerate(block if isinstance(block, list) else []))):
            # Without its `return` or `global` a function would be another kind of program.
            is_last_return = isinstance(statement, ast.Return) and isinstance(node, ast.FunctionDef)
            if is_last_return or _is_needed_declaration(statement, node):
                continue
            options = [[]]
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                inner = [statement, *getattr(statement, "cases", ())]
                inner += getattr(statement, "handlers", ())
                blocks = (getattr(x, name, []) for x in inner for name in ("body", "orelse"))
                options += filter(None, blocks)
            for option in options:
                rest = block[:k] + option + block[k + 1 :]
                if rest or field != "body":
                    yield _edit(program, tree, [(node, field, rest)])
                elif not isinstance(statement, ast.Pass):
                    yield _edit(program, tree, [(node, field, [ast.Pass()])])


def _is_needed_declaration(statement, function):
    return isinstance(statement, ast.Global | ast.Nonlocal) and any(
        isinstance(node, ast.Name) and node.id in statement.names for node in ast.walk(function)
    )


def _results(program):
    """Drop one result from every `return` of the function at once."""
    tree = ast.parse(program.source)
    lists = [node.value for node in ast.walk(tree.body[-1]) if isinstance(node, ast.Return)]
    lists = [node.args[0] if isinstance(node, ast.Call) else node for node in lists]
    lists = [node for node in lists if isinstance(node, ast.Tuple | ast.List)]
    count = len(lists[0].elts)
    for k in reversed(range(count if count > 1 else 0)):
        yield _edit(program, tree, [(x, "elts", list(_without(x.elts, k))) for x in lists])


def _tests(program):
    """Put the simplest test that depends on the data in the place of another."""
    tree, simple = ast.parse(program.source), "x > 0"
    for node in ast.walk(tree.body[-1]):
        if isinstance(node, ast.If | ast.IfExp) and ast.unparse(node.test) != simple:
            yield _edit(program, tree, [(node, "test", ast.parse(simple, mode="eval").body)])
