"""Loops and branches over tuples of IR values, and the arithmetic that the solvers share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from pir.dialects.cf.control import repeat
from pir.dialects.cf.rules import CUSTOM_JVP
from pir.dialects.tensor import debug
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, apply, broadcast_to, reshape
from pir.ir import Builder, Value
from pir.ir.dtypes import FLOAT64
from pir.tracing import trees
from pir.tracing.tracer import active_trace, value_of

State = TypeVar("State")
"""Nested tuples, whose leaves are values or Python numbers."""

EPSILON = float(np.finfo(FLOAT64).eps)


def builder() -> Builder:
    return active_trace().builder


def _flatten(state: State) -> tuple[list[Any], Callable[[Sequence[Value]], State]]:
    leaves, structure = trees.flatten(state)
    return leaves, lambda values: cast(State, structure.unflatten(values))


def loop(state: State, goes_on: Callable[[State], Value], step: Callable[[State], State]) -> State:
    """`while goes_on(state): state = step(state)`."""
    rebuild = _flatten(state)[1]

    def tested(state: State) -> list[Value]:
        values = [builder().value(x) for x in _flatten(state)[0]]
        return [goes_on(rebuild(values)), *values]

    condition, *first = tested(state)
    return rebuild(builder().loop(condition, first, lambda *values: tested(step(rebuild(values)))))


def update_if(condition: Value | bool, state: State, update: Callable[[], State]) -> State:
    """`update() if condition else state`."""
    if isinstance(condition, bool):
        return update() if condition else state
    leaves, rebuild = _flatten(state)
    return rebuild(builder().branch(condition, lambda: _flatten(update())[0], lambda: leaves))


def select(condition: Value, then: State, otherwise: State) -> State:
    chosen: State = trees.map_leaves(lambda a, b: where(condition, a, b), then, otherwise)
    return chosen


def tabulate(count: Size, shape: tuple[int, ...], row: Callable[[Value], Value]) -> Value:
    """The `row(i)` stacked. It is a loop, so the program has one copy of what makes a row."""

    def fill(i: Value, rows: Value) -> list[Value]:
        return [apply("index_set", rows, row(i), key=i)]

    return repeat(builder(), count, [zeros(count, *shape)], fill)[0]


def zeros(*sizes: Size) -> Value:
    return broadcast_to(builder().constant(0.0), sizes)


def constant(x: Any) -> Value:
    return builder().constant(x)


def real(x: Any) -> Value:
    """An array-like, traced or not, in the precision in which SciPy solves."""
    return astype(value_of(x), FLOAT64)


def real_scalar(x: Any) -> Value:
    return reshape(real(x), [])


def frozen(x: Value) -> Value:
    return apply("stop_gradient", x)


def larger(a: Value, b: Value | float) -> Value:
    return apply("maximum", a, b)


def smaller(a: Value, b: Value | float) -> Value:
    return apply("minimum", a, b)


def length(x: Value) -> Value:
    return apply("sqrt", apply("sum", x * x))


def finite_or_zero(x: Value) -> Value:
    return where(apply("isfinite", x), x, 0)


def with_derivative_of(twin: Value, x: Value) -> Value:
    """The value `x`, with the derivatives of another approximation of the same thing.

    Where no derivative is taken, all that makes the twin is dead code.
    """

    def rule(x: Value, twin: Value, _: Value, tangent: Value) -> list[Value]:
        return [x + finite_or_zero(twin - frozen(twin)), tangent]

    types = [x.type, twin.type]
    regions = [builder().region(lambda x, _: [x], types), builder().region(rule, types * 2)]
    return builder().create(CUSTOM_JVP, [frozen(x), twin], {"name": "a solver"}, regions).result


def doubting(x: Value, condition: Value, message: str) -> Value:
    """`x`, whose derivative gives a `DerivativeWarning` if the condition holds."""

    def rule(x: Value, flag: Value, tangent: Value, _: Value) -> list[Value]:
        debug.warn_if(flag != 0, message)
        return [x, tangent]

    operands = [x, astype(condition, FLOAT64)]
    types = [operand.type for operand in operands]
    regions = [builder().region(lambda x, _: [x], types), builder().region(rule, types * 2)]
    return builder().create(CUSTOM_JVP, operands, {"name": "a solver"}, regions).result
