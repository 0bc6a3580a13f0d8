"""Derivatives of Python functions, in either mode. They take the arguments that JAX's do."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

import numpy as np

from pir import autodiff
from pir import numpy as xp
from pir.api.capturing import check_callable
from pir.api.differentiable import (
    Differentiable,
    array_of,
    not_floats,
    type_of,
    with_zeros,
)
from pir.api.eager import compiled_once, reusable
from pir.api.records import opened
from pir.api.transformed import transformation
from pir.autodiff.blind_spots import warn_of_blind_spots
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import dims, may_equal, reshape
from pir.errors import ShapeError, TypeMismatchError, located
from pir.ir import Program, Value
from pir.ir.dtypes import has_derivative, is_complex
from pir.ir.types import Shape
from pir.location import Location
from pir.numpy._eager import call
from pir.numpy._operators import raise_if
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.tracer import Tracer, active_trace, on_values, wrap
from pir.tracing.trees import Tree

_INNER: ContextVar[list[object] | None] = ContextVar("inner_derivatives", default=None)
"""The functions that the one which is being traced for a derivative has itself differentiated."""


def trace_to_differentiate(
    fun: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    allow_int: bool,
) -> Differentiable:
    """`Differentiable.of`, with a warning if comparisons hide a part of the derivative."""
    if (siblings := _INNER.get()) is not None:
        siblings.append(fun)
    inner: list[object] = []
    with setting(_INNER, inner):
        f = Differentiable.of(fun, argnums, has_aux, args, kwargs, allow_int)
    program = f.staged.program
    holds_derivative = bool(inner) or any(op.location.is_backward for op in program.walk())
    warn_of_blind_spots(program, {i: f.names[i] for i in f.wrt}, f.floats, holds_derivative)
    return f


@transformation
def value_and_grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns the value too: `(value, gradient)`."""
    check_callable(fun)

    @wraps(fun)
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        f = trace_to_differentiate(fun, argnums, has_aux, args, kwargs, allow_int)
        if not f.result.is_leaf() or f.types[0].shape or not f.floats:
            found = trees.describe(f.result, f.types)
            raise TypeMismatchError(
                f"expected the function to return one float, found {found}; sum it, or use pir.vjp"
            )
        if not (may_be_real := not holomorphic and f.may_be_real):
            f.check_complex(holomorphic)
        one = wrap(active_trace().builder.constant(1, f.types[0].dtype))
        program = autodiff.vjp(f.staged.program, f.wrt, [0])
        value, aux, grads = f.split(call(program, [*f.inputs, one]))
        if may_be_real:
            message = "expected the result to be real, found a complex one; take its .real or abs()"
            raise_if(abs(value.imag) > 0, TypeMismatchError, message)
            value = value.real
        gradient = f.like_arguments(with_zeros(grads, f.primals), argnums)
        return (value, aux) if has_aux else value, gradient

    return compiled_once(differentiated, argnums)


@transformation
def grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[..., Any]:
    """The gradient of a function that returns one float, by the arguments at `argnums`.

    With `has_aux`, `fun` returns `(value, aux)` and the new function `(gradient, aux)`. With
    `allow_int`, integers among those arguments are no error, and get zeros.

    The gradient by `x + iy` is `df/dx - i df/dy`. With `holomorphic`, which is your promise that
    there is one, it is the complex derivative of a complex result.
    """
    both = value_and_grad(fun, argnums, has_aux, holomorphic, allow_int)

    @wraps(fun)
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return differentiated


class _Pullback:
    """The function that `vjp` returns. It is a pytree of residuals, so a trace can return it."""

    def __init__(self, pull: Callable[[Sequence[Any], Tree], Tree], kept: Sequence[Any]) -> None:
        self._pull, self._kept = pull, kept

    @located
    def __call__(self, cotangent: Tree) -> Tree:
        return self._pull(self._kept, cotangent)

    def flatten(self) -> tuple[Sequence[Any], Any]:
        is_traced = any(isinstance(x, Tracer) for x in self._kept)
        return (self._kept, self._pull) if is_traced else ((), self)

    @staticmethod
    def unflatten(fixed: Any, kept: Sequence[Any]) -> Any:
        return _Pullback(fixed, kept) if kept else fixed


trees.register(_Pullback, _Pullback.flatten, _Pullback.unflatten)


@located
def vjp(fun: Callable[..., Any], *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """Run `fun`, and return its result with a pullback; with `has_aux`, also its aux.

    The pullback takes a cotangent like the result, and returns a tuple with one for each of
    `primals`. It keeps what this run recorded, and can be called any number of times.
    """
    f = trace_to_differentiate(fun, range(len(primals)), has_aux, primals, {}, allow_int=True)
    if f.primals and not f.wrt:  # the user probably wrote 3 for 3.0, and does not want zeros
        raise not_floats(f.names[0], type_of(f.primals[0]))
    forward, backward = autodiff.split_vjp(f.staged.program, f.wrt, f.floats)
    with f.staged.running():
        outputs = call(forward, f.inputs)
    value, aux, residuals = f.split(outputs)
    is_float = [i in f.wrt for i in range(len(f.primals))]
    zeros = with_zeros([], [x for x, holds in zip(f.primals, is_float, strict=True) if not holds])
    pull = partial(_pull, backward, f.result, f.floats, f.structure, is_float)
    pullback = _Pullback(pull, [*(outputs[i] for i in f.floats), *zeros, *residuals])
    return (value, pullback, aux) if has_aux else (value, pullback)


def _pull(
    backward: Program,
    result: trees.Structure,
    floats: Sequence[int],
    arguments: trees.Structure,
    is_float: Sequence[bool],
    kept: Sequence[Any],
    cotangent: Tree,
) -> tuple[Tree, ...]:
    """`kept` has the float results, zeros for the other arguments, and then the residuals."""
    leaves = trees.flatten_like(opened(cotangent), result, "a cotangent")
    seeds = [seed(leaves[i], y, "a cotangent") for i, y in zip(floats, kept, strict=False)]
    others, residuals = iter(kept[len(floats) :]), kept[len(floats) + is_float.count(False) :]
    totals = iter(call(backward, [*seeds, *residuals]))
    return tuple(arguments.unflatten([next(totals if holds else others) for holds in is_float]))


@reusable
def jvp(
    fun: Callable[..., Any],
    primals: Sequence[Tree],
    tangents: Sequence[Tree],
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """`fun(*primals)`, and its derivative along `tangents`; with `has_aux`, also its aux.

    Nothing is recorded. The tangent of what holds no floats is zeros of its own type.
    """
    check_callable(fun)
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeMismatchError(
            "expected the primals and the tangents as tuples, with one entry for each argument"
        )
    f = trace_to_differentiate(fun, range(len(primals)), has_aux, primals, {}, allow_int=True)
    leaves = trees.flatten_like(opened(tuple(tangents)), f.structure, "tangents")
    seeds = []
    for tangent, primal, name in zip(leaves, f.primals, f.names, strict=True):
        if has_derivative(primal.dtype):
            seeds.append(seed(tangent, primal, f"`{name}`'s tangent"))
        elif tangent.dtype != primal.dtype if isinstance(tangent, Tracer) else np.any(tangent):
            raise not_floats(name, type_of(primal))
    outputs = call(autodiff.jvp(f.staged.program, f.wrt, f.floats), [*f.inputs, *seeds])
    value, aux, added = f.split(outputs)
    change = f.result.unflatten(with_zeros(added, outputs[: len(f.types)]))
    return (value, change, aux) if has_aux else (value, change)


def seed(given: Any, like: Any, role: str) -> Any:
    """Convert a user's tangent or cotangent to the type of the array that it belongs to."""
    array, wanted = array_of(given), type_of(like)
    check_shape(type_of(array).shape, wanted.shape, role)
    if is_complex(type_of(array).dtype) and not is_complex(wanted.dtype):
        raise TypeMismatchError(f"expected {role} of {wanted.dtype}, found a complex one")
    if not isinstance(array, Tracer):
        is_same = type_of(array).dtype == wanted.dtype
        return array if is_same else xp.astype(array, wanted.dtype)

    def fitted(x: Value, primal: Value) -> Value:
        return reshape(astype(x, wanted.dtype), dims(primal))  # this checks each dynamic size

    return on_values(fitted, array, like)


def check_shape(found: Shape, wanted: Shape, role: str, at: Location | None = None) -> None:
    if not may_equal(found, wanted):
        raise ShapeError(f"expected {role} of shape {list(wanted)}, found {list(found)}", at)
