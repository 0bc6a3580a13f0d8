"""Loops and branches in traced code. They take the arguments that JAX's do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pir.dialects.cf import lists
from pir.dialects.cf.control import repeat
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, dim, reshape
from pir.errors import InputError, ShapeError, TypeMismatchError
from pir.frontend import trees
from pir.frontend.eager import reusable, traceable
from pir.frontend.staging import Abstract, check_callable, stage
from pir.frontend.state import cast, merge, outline, rebuild, trace_body
from pir.frontend.tracing import Tracer, active_trace, lift, value_of, wrap
from pir.ir import Value
from pir.ir.types import BOOL, DYNAMIC, INT64, TensorType
from pir.location import caller

Tree = trees.Tree


def _scalar(x: Any, kinds: str, wanted: str) -> Tracer:
    traced = None if x is None or isinstance(x, tuple | list | dict) else lift(x)
    if traced is None or traced.dtype.kind not in kinds or {*traced.value.shape} - {1, DYNAMIC}:
        found = repr(x) if traced is None else traced.value.type
        raise TypeMismatchError(f"expected {wanted}, found {found}", caller())
    return traced


@reusable
def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Tree], init_val: Tree
) -> Tree:
    """`while cond_fun(state): state = body_fun(state)`, with no bound, and differentiable.

    The state's sizes may change from trip to trip; its structure, ranks and dtypes may not.
    """
    check_callable(cond_fun)
    check_callable(body_fun)
    (name,) = trees.parameter_names(body_fun, 1)
    body = trace_body(lambda state: (body_fun(state), None), init_val, name)

    def condition(*state: Tracer) -> Tracer:
        holds = cond_fun(trees.unflatten(body.structure, state))
        return _scalar(holds, "b", "the loop's condition to be one boolean")

    test = stage(condition, body.types)

    def trip(*state: Value) -> Sequence[Value]:
        after, _ = body.step(state)
        return [*test.inline(after), *after]

    (enter,) = test.inline(body.initial)
    return body.result(active_trace().builder.loop(enter, body.initial, trip))


@reusable
def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Tree],
    init_val: Tree,
    *,
    unroll: int | bool | None = None,
) -> Tree:
    """`for i in range(lower, upper): state = body_fun(i, state)`. The bounds may be traced.

    `unroll` is a hint, which pir ignores.
    """
    check_callable(body_fun)
    start, stop = (_scalar(x, "iu", "each bound to be one integer") for x in (lower, upper))
    zero = (stop - start) * 0
    counter = Abstract(TensorType((), zero.dtype), zero.weak)
    first, last = (astype(reshape(x.value, []), zero.dtype) for x in (start, stop))
    name = trees.parameter_names(body_fun, 2)[1]
    body = trace_body(lambda state, i: (body_fun(i, state), None), init_val, name, [counter])

    def trip(i: Value, *state: Value) -> Sequence[Value]:
        after, following = body.step(state, i)[0], i + 1
        return [following < last, following, *after]

    _, *state = first.builder.loop(first < last, [first, *body.initial], trip)
    return body.result(state)


@reusable
def cond(
    pred: Any, true_fun: Callable[..., Tree], false_fun: Callable[..., Tree], *operands: Tree
) -> Tree:
    """`true_fun(*operands) if pred else false_fun(*operands)`. Only the side taken runs."""
    check_callable(true_fun)
    check_callable(false_fun)
    condition = astype(_scalar(pred, "biuf", "the condition to be one value").value, BOOL)
    arguments = trees.map_leaves(lift, operands)
    then, otherwise = (stage(partial(side, *arguments)) for side in (true_fun, false_fun))

    def complaint(variable: str) -> Callable[[str, str], str]:
        return lambda a, b: f"`{variable}` is {a} in the true branch but {b} in the false one"

    if then.structure != otherwise.structure:
        both = (outline(side.structure, side.results) for side in (then, otherwise))
        raise TypeMismatchError(complaint("result")(*both), caller())
    complaints = map(complaint, trees.leaf_names(then.structure, "result"))
    types = list(map(merge, then.results, otherwise.results, complaints))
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
) -> tuple[Tree, Tree]:
    """`for x in xs: carry, y = f(carry, x)`. Returns the last carry, and the `y`s stacked.

    `length` gives the trips where there are no `xs`. `unroll` is a hint, which pir ignores.
    """
    check_callable(f)
    builder = active_trace().builder
    leaves, structure = trees.flatten(xs)
    sequences = [value_of(leaf) for leaf in leaves]
    trips = _scan_length(sequences, length)

    def step(carry: Tree, *row: Tracer) -> tuple[Tree, Tree]:
        pair = f(carry, trees.unflatten(structure, row))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeMismatchError(
                f"expected scan's function to return a pair (carry, y), found {pair!r}", caller()
            )
        return pair[0], pair[1]

    rows = [Abstract(TensorType(x.shape[1:], x.dtype)) for x in sequences]
    body = trace_body(step, init, trees.parameter_names(f, 1)[0], rows)
    n = len(body.types)
    # Rows of a known shape are written in place; the others wait in a list.
    collected = [
        broadcast_to(builder.constant(0, y.dtype), [trips, *y.shape])
        if y.is_static
        else lists.empty_list(builder, [y])
        for y, _ in body.staged.results[n:]
    ]

    def trip(i: Value, *state: Value) -> Sequence[Value]:
        i = trips - 1 - i if reverse else i
        carry, ys = body.step(state[:n], *(x[i] for x in sequences))
        return [*carry, *map(partial(_collect, i), state[n:], ys)]

    state = repeat(builder, trips, [*body.initial, *collected], trip)
    ys = [wrap(_stacked(y, reverse)) for y in state[n:]]
    return body.result(state[:n]), trees.unflatten(body.staged.structure.child(1), ys)


def _scan_length(sequences: Sequence[Value], length: Any) -> Size:
    if any(x.ndim == 0 for x in sequences):
        raise ShapeError("expected arrays to scan over, found one of rank 0", caller())
    sizes = [dim(x, 0) for x in sequences]
    if length is not None:
        traced = _scalar(length, "iu", "the length to be one integer").value
        sizes.append(astype(traced, INT64) if isinstance(length, Tracer) else int(length))
    if not sizes:
        raise InputError("expected scan to get `xs` or `length`", caller())
    known = sorted({size for size in sizes if isinstance(size, int)})
    if len(known) > 1 or (known and known[0] < 0):
        raise ShapeError(f"expected one length to scan over, found {known}", caller())
    # Where lengths differ only at run time, the longest runs off the end of the others.
    longest: Size = known[0] if known else 0
    for size in sizes:
        if isinstance(size, Value):
            longest = apply("maximum", size, longest)
    return longest


def _collect(i: Value, ys: Value, y: Value) -> Value:
    if isinstance(ys.type, TensorType):
        return apply("index_set", ys, y, key=i)
    return lists.append(ys, y)


def _stacked(ys: Value, reverse: bool) -> Value:
    if isinstance(ys.type, TensorType):
        return ys
    return lists.to_tensor(ys)[:: -1 if reverse else 1]


@traceable
def stop_gradient(x: Tree) -> Tree:
    """`x`, as a constant to every derivative."""

    def stop(leaf: Any) -> Tracer:
        traced = lift(leaf)
        return wrap(apply("stop_gradient", traced.value), traced.weak)

    return trees.map_leaves(stop, x)
