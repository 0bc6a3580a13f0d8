"""`if`, `and`, `or` and conditional expressions. Both sides of a traced condition are traced."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial, reduce
from operator import or_
from typing import Any

from pir.capture.classes import overload
from pir.capture.exceptions import (
    TooDeepError,
    is_deferrable,
    may_wait,
    record_raise,
    record_refusal,
)
from pir.capture.functions import call
from pir.capture.lists import TracedList, convert
from pir.capture.merging import Join, Side
from pir.capture.regions import OuterState
from pir.capture.syntax import RUNTIME
from pir.capture.unwinding import propagate, run_block, take_pending
from pir.capture.variables import Choice, Deferred, Maybe, load
from pir.errors import DomainError
from pir.ir.dtypes import BOOL
from pir.location import caller
from pir.numpy._operators import as_number
from pir.scopes import setting
from pir.state.holders import ATOMS
from pir.state.journal import journal
from pir.tracing.static_values import require_static, static_value
from pir.tracing.tracer import Tracer, active_trace

Thunk = Callable[[], Any]

_OPEN_BRANCHES: ContextVar[tuple[Any, ...]] = ContextVar("open", default=())
"""The code objects of the enclosing traced branches, which reveal recursion."""
_MAX_RECURSION = 20
IS_TENTATIVE = ContextVar("tentative", default=False)
"""Whether there is another way to trace this code, such as to unroll it, if it is refused."""


def truth(x: Any) -> bool | Tracer:
    if type(x) in ATOMS:
        return bool(x)
    if type(x) is Maybe:
        return both(x.is_present, lambda: truth(load(x.value)))  # type: ignore[no-any-return]
    if type(x) is Choice:
        tests = [both(truth(x.index == i), partial(truth, y)) for i, y in enumerate(x.values)]
        return reduce(or_, map(truth, tests))
    if isinstance(x := load(x), TracedList):
        return x.length() > 0
    if not isinstance(x, Tracer):
        return _truth_of_object(x)  # type: ignore[no-any-return]
    if x.weak and x.dtype == BOOL:
        return x
    if x.type.is_static and x.size != 1:
        raise DomainError(
            f"the truth of an array of {x.size} elements is ambiguous; use .any() or .all()",
            caller(),
        )
    return as_number(x.reshape(()) if x.ndim else x, BOOL)


def _truth_of_object(x: Any) -> Any:
    if method := overload(x, "__bool__"):
        return truth(method())
    if not hasattr(type(x), "__bool__") and type(x) is not Deferred:
        return truth(call(len, x)) if hasattr(type(x), "__len__") else True
    return call(bool if type(x) is Deferred else type(x).__bool__, x)


def negation(x: bool | Tracer) -> bool | Tracer:
    return as_number(~active_trace().wrap(x.value), BOOL) if isinstance(x, Tracer) else not x


def choose(
    condition: bool | Tracer,
    then: Thunk,
    otherwise: Thunk,
    dead: Sequence[str] = (),
    blocks: Sequence[Any] = (),
) -> Any:
    if not isinstance(condition, Tracer):
        return then() if condition else otherwise()
    codes = (getattr(side, "__code__", None) for side in (then, otherwise))
    code = next((x for x in codes if x and RUNTIME in x.co_freevars), None)
    depth = _OPEN_BRANCHES.get().count(code) if code else 0
    if depth > _MAX_RECURSION:
        why = "this recursion depends on the data, and changes an array or a list, or its types"
        raise TooDeepError(f"{why}; write it as a loop", caller())
    with setting(_OPEN_BRANCHES, (*_OPEN_BRANCHES.get(), code)):
        if depth and (value := static_value(condition)) is not None:
            return then() if value else otherwise()
        return branch(condition, then, otherwise, dead, blocks)


def static_condition(condition: bool | Tracer, why: str) -> bool:
    """Decide a condition while tracing, in a function whose blocks could not be outlined."""
    if not isinstance(condition, Tracer):
        return condition
    remedy = f"it cannot be captured, since the function {why}; move it into a function of its own"
    return bool(require_static(condition, "this condition", remedy))


def both(first: Any, second: Thunk) -> Any:
    """A truth value is known where it decides, so `traced and False` is False while tracing."""
    holds = truth(first)
    return choose(holds, second, lambda: False if holds is first else first)


def either(first: Any, second: Thunk) -> Any:
    holds = truth(first)
    return choose(negation(holds), second, lambda: True if holds is first else first)


def _trace_side(outer: OuterState, block: Thunk, blocks: Sequence[Any], may_defer: bool) -> Side:
    side = Side(outer)
    with side.region.running():
        try:
            result = run_block(block, blocks)
        except Exception as error:
            if may_wait(error):
                record_raise(error)
            elif may_defer and is_deferrable(error):
                side.is_refused = True
                record_refusal(error)
            else:
                raise
        else:
            side.end(result)
    return side


def branch(
    condition: Tracer,
    then: Thunk,
    otherwise: Thunk,
    dead: Sequence[str] = (),
    blocks: Sequence[Any] = (),
    is_loop: bool = False,
) -> Any:
    """Record both sides, and merge the values of every place that either side changes.

    `blocks` are further ones that the sides run. With `is_loop`, `then` runs some trips of a loop,
    and its types win in a conflict.
    """
    blocks = [then, otherwise, *blocks]
    try:
        may_defer = not (is_loop or IS_TENTATIVE.get())
        sides = _trace_sides(dead, blocks, may_defer)
        joined = None if sides[-1].raises else Join(sides, prefers_first=is_loop)
        is_doubtful = joined.has_conflicts if joined else sides[-1].is_refused
        value = static_value(condition) if is_doubtful else None
    except Exception:
        # If the condition is static, the error may come from the side that is not taken.
        if journal().failure or (value := static_value(condition)) is None:
            raise
    if value is not None:
        return then() if value else otherwise()
    if joined:
        result = joined.record(condition)
        propagate(take_pending())
        return result
    bodies: list[Any] = [sides[-1].region.finish([]), list]
    active_trace().builder.branch(condition.value, *bodies[:: 1 if len(sides) == 1 else -1])
    return otherwise() if len(sides) == 1 else then()  # only that side continues


def _trace_sides(dead: Sequence[str], blocks: Sequence[Any], may_defer: bool) -> list[Side]:
    """Trace both sides, or stop after the first that always raises."""
    while True:
        outer, sides = OuterState(blocks, dead), []
        for block in blocks[:2]:
            sides.append(_trace_side(outer, block, blocks, may_defer))
            if sides[-1].raises:
                return sides
        if not any(side.lists for side in sides):
            return sides
        for items, row in [*sides[0].lists, *sides[1].lists]:
            convert(items, row)
