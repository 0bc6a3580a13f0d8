"""Cuts a failing case down, for as long as it fails in the same way, and prints it as a test.

A variable's first letter is its kind, so a statement can go if others of the same kinds stand in
for what it assigned.
"""

import ast
import re
from collections.abc import Iterator

from tools.fuzz.checks import Trial
from tools.fuzz.generator import with_arguments

_VARIABLE = re.compile(r"\b[a-z]\d+\b")
_TERM = re.compile(r" \+ weigh\(\w+\)|weigh\(\w+\) \+ ")


def shrink(trial: Trial, check: str, fault: type[Exception]) -> Trial:
    tried = {trial.source}
    while True:
        for source in _simpler(trial.source):
            if source not in tried and (smaller := _failing(trial, source, check, fault)):
                trial = smaller
                break
            tried.add(source)
        else:
            return trial


def as_test(trial: Trial, check: str) -> str:
    return f'''from tools.fuzz.checks import Trial
from tools.fuzz.generator import with_arguments

SOURCE = """\\
{trial.source}"""


def test_{check}_{trial.seed}(engine):
    case = with_arguments(SOURCE, {_dtypes(trial)}, {trial.seed})
    Trial(case, {trial.seed}, engine).check({check!r})
'''


def _dtypes(trial: Trial) -> list[str]:
    return [x.dtype.name for x in trial.arguments]


def _failing(trial: Trial, source: str, check: str, fault: type[Exception]) -> Trial | None:
    try:
        other = Trial(with_arguments(source, _dtypes(trial), trial.seed), trial.seed, trial.engine)
    except Exception:  # a stand-in was out of scope, or the oracle cannot vouch for the result
        return None
    try:
        other.check(check)
    except Exception as error:
        return other if type(error) is fault else None
    return None


def _simpler(source: str) -> Iterator[str]:
    """Sources with smaller sizes, or with one term or one statement less, outermost first."""
    lines = source.splitlines(keepends=True)
    if lines[0] != "N, K = 2, 3\n":
        yield "".join(["N, K = 2, 3\n", *lines[1:]])
    for term in _TERM.finditer(source):
        yield source[: term.start()] + source[term.end() :]
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef):
            for statement in reversed(function.body):
                if isinstance(statement, ast.Assign):
                    yield from _without(statement, lines)


def _without(statement: ast.Assign, lines: list[str]) -> Iterator[str]:
    before, after = "".join(lines[: statement.lineno - 1]), "".join(lines[statement.lineno :])
    targets = _VARIABLE.findall(ast.unparse(statement.targets[0]))
    operands, earlier = _VARIABLE.findall(ast.unparse(statement.value)), _VARIABLE.findall(before)
    for choices in (operands + earlier, earlier):
        by_kind = {name[0]: name for name in reversed(choices)}
        renamed = {name: by_kind.get(name[0], name) for name in targets}
        yield _without_idle_functions(before + _rename(after, renamed))


def _rename(text: str, names: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda found: names.get(found[0], found[0]), text)


def _without_idle_functions(source: str) -> str:
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    used = {"f", *(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name not in used:
            del lines[node.lineno - 1 : node.end_lineno]
            return _without_idle_functions("".join(lines))
    return source
