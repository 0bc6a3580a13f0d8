"""The patterns of `match`, which `desugaring.py` spells as nested tuples."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from pir.capture.branches import static_condition, truth
from pir.capture.containers import entries
from pir.capture.functions import call
from pir.capture.iteration import iterate
from pir.capture.operators import binary, contained, identical
from pir.capture.variables import Maybe, load, peek
from pir.state.holders import MISSING

_MATCH_SELF = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)


def matched(subject: Any, pattern: Any, names: Sequence[str]) -> tuple[Any, tuple[Any, ...]]:
    """Whether the subject matches, and what each of the names captures."""
    captures: dict[Any, Any] = {}
    return _matches(subject, pattern, captures), tuple(map(captures.get, names))


def _all(subjects: Any, patterns: Any, captures: dict[Any, Any]) -> Any:
    tests = []
    for subject, pattern in zip(subjects, patterns, strict=True):
        if subject is MISSING or (holds := _matches(peek(subject), pattern, captures)) is False:
            return False
        tests.append(holds)
    return reduce(operator.and_, tests, True)


def _matches(x: Any, pattern: Any, captures: dict[Any, Any]) -> Any:
    kind, *parts = pattern
    if kind == "identical":
        return identical(x, parts[0])
    if kind == "named":
        captures[parts[1]] = x
        return parts[0] is None or _matches(x, parts[0], captures)
    if kind == "either":
        return _either(x, parts, captures)
    if type(x) is Maybe:
        return x.is_present & _matches(load(x.value), pattern, captures)
    if kind == "equal":
        return truth(binary("eq", x, parts[0]))
    return {"sequence": _sequence, "mapping": _mapping, "instance": _instance}[kind](
        x, parts, captures
    )


def _either(x: Any, patterns: Any, captures: dict[Any, Any]) -> Any:
    tests = []
    for pattern in patterns:
        own: dict[Any, Any] = {}
        holds = _matches(x, pattern, own)
        if own.keys() - {None}:
            holds = static_condition(holds, "has alternative patterns that capture")
        if holds is True:
            captures |= own
            return True
        tests.append(holds)
    return reduce(operator.or_, tests, False)


def _sequence(x: Any, patterns: Any, captures: dict[Any, Any]) -> Any:
    if not call(isinstance, x, Sequence) or isinstance(x, str | bytes | bytearray):
        return False
    items, kinds = list(iterate(x)), [pattern[0] for pattern in patterns]
    if "star" in kinds and len(items) >= len(patterns) - 1:
        start = kinds.index("star")
        rest = slice(start, start + len(items) - len(patterns) + 1)
        captures[patterns.pop(start)[1]], items[rest] = items[rest], []
    return len(items) == len(patterns) and _all(items, patterns, captures)


def _mapping(x: Any, parts: Any, captures: dict[Any, Any]) -> Any:
    keys, rest, *patterns = parts
    if not isinstance(x, Mapping):
        return False
    if not all(static_condition(contained(key, x), "matches a dict") for key in keys):
        return False
    if rest:
        captures[rest] = {key: y for key, y in entries(x).items() if key not in keys}
    return _all([call(operator.getitem, x, key) for key in keys], patterns, captures)


def _instance(x: Any, parts: Any, captures: dict[Any, Any]) -> Any:
    kind, keywords, *patterns = parts
    if not call(isinstance, x, kind):
        return False
    count, names = len(patterns) - len(keywords), call(getattr, kind, "__match_args__", None)
    if names is None and issubclass(kind, _MATCH_SELF):
        names = (None,)
    if count > len(names := names or ()):
        raise TypeError(f"{kind.__name__}() accepts {len(names)} positional sub-patterns")
    values = [call(getattr, x, n, MISSING) if n else x for n in (*names[:count], *keywords)]
    return _all(values, patterns, captures)
