"""Reverse mode on Python functions. They take the arguments that JAX's do."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from pir.autodiff import gradient, split_vjp
from pir.dialects.tensor.constants import as_array
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import may_equal, narrow
from pir.errors import Error, InputError, ShapeError, TypeMismatchError, count
from pir.frontend import trees
from pir.frontend.eager import call, reusable
from pir.frontend.staging import Abstract, Staged, check_callable, stage
from pir.frontend.tracing import Tracer, current_trace, is_weak, lift, on_values
from pir.ir.types import Array, TensorType
from pir.location import caller

Tree = trees.Tree


def _as_array(given: Any) -> Array:
    try:
        return as_array(given)
    except Error as error:
        raise error.at(caller()) from None


def _stage(
    function: Callable[..., Tree], primals: Sequence[Tree], names: Sequence[str], has_aux: bool
) -> tuple[Staged, list[Any], trees.Structure]:
    """Trace a function of the arguments to differentiate by. It always returns (result, aux)."""
    leaves, structure = trees.flatten(tuple(primals))
    if current_trace() is None:
        arrays: list[Any] = [_as_array(leaf) for leaf in leaves]
        types = [TensorType(array.shape, array.dtype) for array in arrays]
    else:
        arrays = [lift(leaf) for leaf in leaves]
        types = [array.value.tensor for array in arrays]
    pairs = zip(structure.children(), names, strict=True)
    labels = [label for child, name in pairs for label in trees.leaf_names(child, name)]
    for label, type in zip(labels, types, strict=True):
        if type.dtype.kind != "f":
            raise TypeMismatchError(
                f"expected `{label}` to hold floats, to differentiate by it; found {type.dtype}",
                caller(),
            )

    def flat(*tracers: Tracer) -> tuple[Tree, Tree]:
        result = function(*trees.unflatten(structure, tracers))
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeMismatchError(
                f"expected a pair (result, aux), since has_aux is set; found {result!r}", caller()
            )
        return tuple(result) if has_aux else (result, None)

    staged = stage(flat, list(map(Abstract, types, map(is_weak, leaves))))
    return staged, arrays, structure


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns the value too: `(value, gradient)`."""
    check_callable(fun)

    @wraps(fun)
    @reusable
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(argnums, len(args))

        def of_chosen(*chosen: Tree) -> Any:
            given = dict(zip(positions, chosen, strict=True))
            return fun(*(given.get(i, arg) for i, arg in enumerate(args)), **kwargs)

        names = trees.parameter_names(fun, len(args))
        staged, arrays, structure = _stage(
            of_chosen, [args[i] for i in positions], [names[i] for i in positions], has_aux
        )
        _check_loss(staged)
        labels = {name: f"grad {name}" for name in list(staged.program.inputs)[: len(arrays)]}
        results = call(gradient(staged.program, "out0", labels), [*arrays, *staged.hidden])
        n = len(staged.results)
        value, aux = trees.unflatten(staged.structure, results[:n])
        grads = trees.unflatten(structure, results[n:])
        return (value, aux) if has_aux else value, grads[0] if np.ndim(argnums) == 0 else grads

    return differentiated


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The gradient of a function that returns one float, by the arguments at `argnums`.

    With `has_aux`, `fun` returns `(value, aux)` and the new function `(gradient, aux)`.
    """
    both = value_and_grad(fun, argnums, has_aux)

    @wraps(fun)
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, grads = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return differentiated


def _positions(argnums: int | Sequence[int], given: int) -> list[int]:
    numbers = np.ravel(argnums).tolist()
    for number in numbers:
        if type(number) is not int or not -given <= number < given:
            raise InputError(
                f"expected argnums among the {count(given, 'positional argument')} given, "
                f"found {argnums!r}",
                caller(),
            )
    positions = [number % given for number in numbers]
    if len(set(positions)) < len(positions):
        raise InputError(f"expected each of argnums once, found {argnums!r}", caller())
    return positions


def _check_loss(staged: Staged) -> None:
    result = staged.structure.child(0)
    types = [x.type for x in staged.results[: result.num_leaves]]
    if not result.is_leaf() or types[0].shape or types[0].dtype.kind != "f":
        raise TypeMismatchError(
            f"expected the function to return one float, found {trees.describe(result, types)}; "
            "sum it, or use pir.vjp",
            caller(),
        )


def vjp(fun: Callable[..., Any], *primals: Tree, has_aux: bool = False) -> tuple[Any, ...]:
    """Run `fun`, and return its result with a pullback; with `has_aux`, also its aux.

    The pullback takes a cotangent like the result, and returns a tuple with one for each of
    `primals`. It keeps what this run recorded, and can be called any number of times.
    """
    check_callable(fun)
    names = trees.parameter_names(fun, len(primals))
    staged, arrays, structure = _stage(fun, primals, names, has_aux)
    result = staged.structure.child(0)
    types = [x.type for x in staged.results[: result.num_leaves]]
    floats = [i for i, type in enumerate(types) if type.dtype.kind == "f"]
    wrt = list(staged.program.inputs)[: len(arrays)]
    forward, backward = split_vjp(staged.program, wrt, [f"out{i}" for i in floats])
    outputs, n = call(forward, [*arrays, *staged.hidden]), len(staged.results)

    def pullback(cotangent: Tree) -> tuple[Tree, ...]:
        leaves = trees.flatten_like(cotangent, result, "a cotangent")
        seeds = [_seed(leaves[i], shapes[i], types[i]) for i in floats]
        return tuple(trees.unflatten(structure, call(backward, [*seeds, *residuals])))

    residuals = outputs[n:]
    shapes = [x.value.shape if isinstance(x, Tracer) else x.shape for x in outputs[:n]]
    value, aux = trees.unflatten(staged.structure, outputs[:n])
    return (value, pullback, aux) if has_aux else (value, pullback)


def _seed(given: Any, shape: tuple[int, ...], type: TensorType) -> Any:
    seed = _as_array(given) if current_trace() is None else lift(given)
    found = seed.value.shape if isinstance(seed, Tracer) else seed.shape
    if not may_equal(found, shape):
        raise ShapeError(
            f"expected a cotangent of shape {list(shape)}, found {list(found)}", caller()
        )
    if isinstance(seed, Tracer):
        return on_values(lambda g: narrow(astype(g, type.dtype), type), seed)
    return seed.astype(type.dtype)
