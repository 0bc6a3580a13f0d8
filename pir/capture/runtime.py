"""Everything that rewritten code calls. Such code finds this module in its variable `.pir`."""

# ruff: noqa: F401
import operator
import sys
from builtins import BaseException, locals, set
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any

from pir.capture.attributes import Attributes as attributes
from pir.capture.attributes import attribute
from pir.capture.branches import both, choose, either, negation, static_condition, truth
from pir.capture.containers import entries, hashable, method
from pir.capture.dispatch import dispatch
from pir.capture.exceptions import managed, protected, raising, refusals
from pir.capture.exposure import Exposure, exposed
from pir.capture.functions import OuterVariables, call, captured
from pir.capture.handlers import finally_, try_, with_
from pir.capture.iteration import delegated, each_unpacked, iterate, unpacked
from pir.capture.lists import TracedList
from pir.capture.loops import for_, while_
from pir.capture.objects import initialize_dataclass, is_dataclass_init
from pir.capture.operators import Subscripts as items
from pir.capture.operators import (
    binary,
    chain,
    contained,
    equality,
    identical,
    in_place,
    unary,
    updating,
)
from pir.capture.outlining import run_call
from pir.capture.patterns import matched
from pir.capture.sequences import ADAPTERS, Indexed
from pir.capture.strings import formatted
from pir.capture.variables import UNDEFINED, Choice, load, peek
from pir.capture.watching import run_unchanged
from pir.state.journal import journal
from pir.tracing.tracer import Tracer, current_trace, untraced


def made(x: Any) -> Any:
    """Mark what a definition or a display gives as new."""
    return journal().made(x)


def iterable(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call whose result a `for` iterates over."""
    is_adapted = type(function) is type and function in ADAPTERS and current_trace() is not None
    if is_adapted and function in (zip, enumerate, reversed):
        args = tuple(map(_as_one_sequence, args))
    sequence = ADAPTERS[function](*map(load, args), **kwargs) if is_adapted else None
    return load(call(function, *args, **kwargs)) if sequence is None else sequence


def _as_one_sequence(x: Any) -> Any:
    """A list that a loop replaces with an array of its length may be either, but is one loop."""
    are_sequences = type(x) is Choice and all(
        type(y) in (list, tuple) or (isinstance(y, Tracer) and y.ndim) for y in x.values
    )
    if not are_sequences or type(length := load(call(len, x))) is not int:
        return x
    return Indexed(length, lambda n: load(call(operator.getitem, x, n)), lambda: call(len, x))


def assigned(outer: OuterVariables, name: str, value: Any) -> Any:
    outer[name] = value
    return value


def concatenated(*parts: Any) -> list[Any]:
    """`[a, *b]`, where the length of `b` may be traced."""
    joined: list[Any] = made([])
    for part in parts:
        if isinstance(part, TracedList) or isinstance(load(joined), TracedList):
            method(joined, "extend", part)
        else:
            joined += iterate(part)
    return joined


def yielded(outer: OuterVariables, item: Any) -> Any:
    """Hand an item to the loop that consumes it. Returns whether that loop has ended."""
    return outer.consumer(item)


def namespace(outer: OuterVariables) -> Any:
    return outer.globals


def reading(outer: OuterVariables, names: Sequence[str]) -> tuple[()]:
    """Log what the body of a class may read."""
    Exposure().reach(tuple(map(outer.find, names)))
    return ()


def evaluate(
    function: Any, outer: OuterVariables, own: dict[str, Any], source: Any, *spaces: Any
) -> Any:
    """`eval` or `exec`, called from a function whose variables are `own`."""
    if function not in (eval, exec):
        return call(function, source, *spaces)
    text = source.strip(" \t") if type(source) is str and function is eval else source
    code = text if isinstance(text, CodeType) else compile(text, "<string>", function.__name__)
    own = {name: outer.find(name) for name in outer.cells} | own
    spaces = spaces or (outer.globals, own)
    reach = FunctionType(code, spaces[0]), tuple(spaces[-1].get(name) for name in code.co_names)
    why = f"the code in `{function.__name__}` is not captured"
    return run_unchanged(lambda: function(code, *spaces), (), {}, why, reach)


def imported(
    namespace: dict[str, Any], module: str, level: int, name: str | None, is_last: bool = False
) -> Any:
    """`from module import name`. Without a name it is `import module`, with `as` if `is_last`."""
    with untraced():
        found = __import__(module, namespace, None, (name,) if name else (), level)
    if name is None:
        return sys.modules[module] if is_last else found
    try:
        return attribute(found, name)
    except AttributeError:
        raise ImportError(f"cannot import name {name!r} from {found.__name__!r}") from None
