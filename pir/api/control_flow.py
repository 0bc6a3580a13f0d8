"""Loops and branches in traced code. They take the arguments that JAX's do."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from pir.api.capturing import captured_body
from pir.api.eager import reusable
from pir.api.loop_state import LoopBody, cast, merge, rebuild, trace_body
from pir.api.records import opened
from pir.dialects.cf import lists
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, dim, reshape
from pir.errors import InputError, ShapeError, TypeMismatchError
from pir.ir import Value
from pir.ir.dtypes import BOOL, INT64
from pir.ir.types import DYNAMIC, TensorType
from pir.numpy._eager import traceable
from pir.numpy._meanings import rows_of
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, active_trace, lift, value_of, wrap
from pir.tracing.trees import Tree


def _scalar(x: Any, kinds: str, wanted: str) -> Tracer:
    traced = None if x is None or isinstance(x, tuple | list | dict) else lift(x)
    if traced is None or traced.dtype.kind not in kinds or {*traced.value.shape} - {1, DYNAMIC}:
        found = repr(x) if traced is None else traced.value.type
        raise TypeMismatchError(f"expected {wanted}, found {found}")
    return traced


def _budget(checkpoints: Any) -> dict[str, Any]:
    if checkpoints is None:
        return {}
    if isinstance(checkpoints, bool) or not isinstance(checkpoints, Integral) or checkpoints < 1:
        raise InputError(
            f"expected `checkpoints` to be None or an integer above 0, found {checkpoints!r}"
        )
    return {"checkpoints": min(int(checkpoints), 2**31)}


def _pair(returned: Any, who: str) -> tuple[Tree, Tree]:
    return trees.unpack(returned, 2, f"{who} to return a pair (state, y)")


def _test(function: Callable[[Any], Any], body: LoopBody) -> Callable[[Sequence[Value]], Value]:
    def condition(*state: Tracer) -> Tracer:
        holds = function(body.structure.unflatten(state))
        return _scalar(holds, "b", "the loop's condition to be one boolean")

    function = captured_body(function)
    staged = stage(condition, body.types)
    return lambda state: reshape(staged.inline(state)[0], [])


def _stacked(body: LoopBody, collected: Sequence[Value], reverse: bool = False) -> Tree:
    def stacked(ys: Value) -> Tracer:
        rows = lists.collected(ys)
        return wrap(rows[::-1] if reverse and rows is not ys else rows)  # a list is in trip order

    return body.staged.structure.child(1).unflatten(map(stacked, collected))


@reusable
def while_loop(
    cond_fun: Callable[[Any], Any],
    body_fun: Callable[[Any], Tree],
    init_val: Tree,
    *,
    collect: bool = False,
    checkpoints: int | None = None,
) -> Tree:
    """`while cond_fun(state): state = body_fun(state)`, with no bound, and differentiable.

    The state's sizes may change from trip to trip; its structure, ranks and dtypes may not.

    With `collect`, the body returns `(state, y)` and the loop `(state, ys)`, with exactly one row
    for each trip. With `checkpoints`, a gradient keeps at most that many states in place of a
    record of every trip, and computes the rest again.
    """
    body_fun = captured_body(body_fun)
    builder = active_trace().builder

    def step(state: Tree) -> tuple[Tree, Tree]:
        after = body_fun(state)
        return _pair(after, "the body of a loop that collects") if collect else (after, None)

    body = trace_body(step, init_val, trees.parameter_names(body_fun, 1)[0])
    n, holds = len(body.types), _test(cond_fun, body)

    def trip(*state: Value) -> Sequence[Value]:
        after, ys = body.step(state[:n])
        return [holds(after), *after, *map(lists.append, state[n:], ys)]

    empty = [lists.empty_list(builder, [y]) for y, _ in body.staged.results[n:]]
    state = builder.loop(holds(body.initial), [*body.initial, *empty], trip, **_budget(checkpoints))
    last = body.result(state[:n])
    return (last, _stacked(body, state[n:])) if collect else last


@reusable
def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Tree],
    init_val: Tree,
    *,
    unroll: int | bool | None = None,
    checkpoints: int | None = None,
) -> Tree:
    """`for i in range(lower, upper): state = body_fun(i, state)`. The bounds may be traced.

    `checkpoints` is as for `while_loop`. `unroll` is a hint, which pir ignores.
    """
    body_fun = captured_body(body_fun)
    start, stop = (_scalar(x, "iu", "each bound to be one integer") for x in (lower, upper))
    # Unless the bounds agree on a dtype, `i` is a Python int, as in `range`: it holds them both.
    is_typed = start.dtype == stop.dtype and not (start.weak or stop.weak)
    counter = Abstract(TensorType((), start.dtype if is_typed else INT64), not is_typed)
    first, last = (astype(reshape(x.value, []), counter.type.dtype) for x in (start, stop))
    name = trees.parameter_names(body_fun, 2)[1]
    body = trace_body(lambda state, i: (body_fun(i, state), None), init_val, name, [counter])

    def trip(i: Value, *state: Value) -> Sequence[Value]:
        after, following = body.step(state, i)[0], i + 1
        return [following < last, following, *after]

    _, *state = first.builder.loop(
        first < last, [first, *body.initial], trip, **_budget(checkpoints)
    )
    return body.result(state)


@reusable
def cond(
    pred: Any,
    true_fun: Callable[..., Tree],
    false_fun: Callable[..., Tree],
    *operands: Tree,
    operand: Tree = ...,
) -> Tree:
    """`true_fun(*operands) if pred else false_fun(*operands)`. Only the side taken runs.

    A single operand may also be given by keyword.
    """
    if operand is not ...:
        if operands:
            raise InputError("expected `operand` or positional operands, found both")
        operands = (operand,)
    true_fun = captured_body(true_fun)
    false_fun = captured_body(false_fun)
    condition = astype(_scalar(pred, "biuf", "the condition to be one value").value, BOOL)
    arguments = trees.map_leaves(lift, opened(operands))
    then, otherwise = (stage(partial(side, *arguments)) for side in (true_fun, false_fun))

    mismatch = "`{}` is {} in the true branch but {} in the false one".format
    if then.structure != otherwise.structure:
        both = (trees.describe(side.structure, side.results) for side in (then, otherwise))
        raise TypeMismatchError(mismatch("result", *both))
    names = trees.leaf_names(then.structure, "result")
    types = list(map(partial(merge, mismatch), names, then.results, otherwise.results))
    results = condition.builder.branch(
        condition, lambda: cast(then.inline(()), types), lambda: cast(otherwise.inline(()), types)
    )
    return rebuild(then.structure, results, types)


@reusable
def scan(
    f: Callable[[Any, Any], tuple[Tree, Tree]],
    init: Tree,
    xs: Tree = None,
    length: Any = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    *,
    until: Callable[[Any], Any] | None = None,
    checkpoints: int | None = None,
) -> tuple[Tree, Tree]:
    """`for x in xs: carry, y = f(carry, x)`. Returns the last carry, and the `y`s stacked.

    `length` gives the trips where there are no `xs`. With `until`, the scan ends before the first
    trip at which `until(carry)` holds, and has exactly one `y` for each trip that it took.
    `checkpoints` is as for `while_loop`. `unroll` is a hint, which pir ignores.
    """
    f = captured_body(f)
    builder = active_trace().builder
    leaves, structure = trees.flatten(opened(xs))
    sequences = [value_of(rows_of(leaf)) for leaf in leaves]
    trips = _scan_length(sequences, length)
    rows = [Abstract(TensorType(x.shape[1:], x.dtype)) for x in sequences]
    body = trace_body(
        lambda carry, *row: _pair(f(carry, structure.unflatten(row)), "scan's function"),
        init,
        trees.parameter_names(f, 1)[0],
        rows,
    )
    n, ends = len(body.types), None if until is None else _test(until, body)

    def continues(i: Value, carry: Sequence[Value]) -> Value:
        return i < trips if ends is None else (i < trips) & ~ends(carry)

    def trip(i: Value, *state: Value) -> Sequence[Value]:
        place, following = trips - 1 - i if reverse else i, i + 1
        carry, ys = body.step(state[:n], *(x[place] for x in sequences))
        ys = list(map(partial(lists.collect, place), state[n:], ys))
        return [continues(following, carry), following, *carry, *ys]

    zero, known = builder.constant(0, INT64), trips if ends is None else None
    empty = [lists.collector(builder, y, known) for y, _ in body.staged.results[n:]]
    _, *state = builder.loop(
        continues(zero, body.initial), [zero, *body.initial, *empty], trip, **_budget(checkpoints)
    )
    return body.result(state[:n]), _stacked(body, state[n:], reverse)


def _scan_length(sequences: Sequence[Value], length: Any) -> Size:
    if any(x.ndim == 0 for x in sequences):
        raise ShapeError("expected arrays to scan over, found one of rank 0")
    sizes = [dim(x, 0) for x in sequences]
    if length is not None:
        traced = _scalar(length, "iu", "the length to be one integer").value
        sizes.append(astype(traced, INT64) if isinstance(length, Tracer) else int(length))
    if not sizes:
        raise InputError("expected scan to get `xs` or `length`")
    known = sorted({size for size in sizes if isinstance(size, int)})
    if len(known) > 1 or (known and known[0] < 0):
        raise ShapeError(f"expected one length to scan over, found {known}")
    # Where lengths differ only at run time, the longest runs off the end of the others.
    longest: Size = known[0] if known else 0
    for size in sizes:
        if isinstance(size, Value):
            longest = apply("maximum", size, longest)
    return longest


@traceable
def stop_gradient(x: Tree) -> Tree:
    """`x`, as a constant to every derivative."""

    def stop(leaf: Any) -> Tracer:
        traced = lift(leaf)
        return wrap(apply("stop_gradient", traced.value), traced.weak)

    return trees.map_leaves(stop, opened(x))
