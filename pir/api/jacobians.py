"""Whole Jacobians: a derivative, mapped over the unit vectors."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

from pir import autodiff
from pir.api.capturing import check_callable
from pir.api.derivatives import trace_to_differentiate
from pir.api.differentiable import Differentiable
from pir.api.eager import compiled_once
from pir.api.transformed import transformation
from pir.api.vmap import with_lanes
from pir.autodiff.preludes import split_prelude
from pir.autodiff.programs import keep_outputs, quiet_outputs
from pir.batching import batch
from pir.dialects.cf.callbacks import has_callbacks
from pir.dialects.cf.lists import zeros_like
from pir.dialects.tensor.layout import moveaxis
from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import Size, arange, broadcast_to, dims, product, reshape
from pir.errors import TypeMismatchError
from pir.ir import Value
from pir.ir.dtypes import has_derivative, is_complex
from pir.numpy._eager import call
from pir.passes.effects import remove_effects
from pir.tracing import trees
from pir.tracing.staging import inline
from pir.tracing.tracer import active_trace, value_of, wrap

_Blocks: TypeAlias = Callable[[int, int], Value]
"""Given a leaf of the result and a leaf of the arguments, their block of the Jacobian."""


class _Basis:
    """The unit vectors over all the elements of some arrays, with one lane for each element."""

    def __init__(self, likes: Sequence[Value]) -> None:
        builder = active_trace().builder
        ends: list[Size] = [0, *accumulate(product(dims(x)) for x in likes)]
        self.lanes, self._spans = ends[-1], list(pairwise(ends))
        self.vectors = []
        for x, (start, stop) in zip(likes, self._spans, strict=True):
            is_own = arange(builder, self.lanes)[:, None] == start + arange(builder, stop - start)
            self.vectors.append(reshape(astype(is_own, x.dtype), [self.lanes, *dims(x)]))

    def part(self, x: Value, rank: int, position: int) -> Value:
        """The lanes of `x` that belong to one of the arrays."""
        return with_lanes(x, rank, self.lanes)[slice(*self._spans[position])]


def _forward(f: Differentiable) -> tuple[list[Value], _Blocks]:
    inputs, basis = list(map(value_of, f.inputs)), _Basis(list(map(value_of, f.primals)))
    if has_callbacks(f.staged.program):
        both, n = autodiff.jvp(f.staged.program, f.wrt, f.floats), len(f.staged.results)
        prelude, rest = split_prelude(both, range(len(inputs), len(both.inputs)))
        primal = quiet_outputs(rest, range(n))
        if has_callbacks(primal):  # one callback gives both a result and its tangent
            f.check_complex(holomorphic=any(is_complex(x.dtype) for x in f.primals))
            return _reverse(f)
        zeros = [zeros_like(inputs[i]) for i in f.wrt]
        logs = inline(prelude, [*inputs, *zeros])
        outputs = inline(primal, [*inputs, *zeros, *logs])
        program = keep_outputs(rest, range(n, len(rest.outputs)))
    else:
        logs = []
        outputs = f.staged.inline(
            inputs[: len(f.primals)]
        )  # for its effects, its sizes and the aux
        program = autodiff.tangents_only(remove_effects(f.staged.program), f.wrt, f.floats)
    made = batch(active_trace().builder, program, [*inputs, *basis.vectors, *logs], basis.lanes)
    return outputs, lambda i, j: moveaxis(basis.part(made[i], outputs[i].ndim, j), 0, -1)


def _reverse(f: Differentiable) -> tuple[list[Value], _Blocks]:
    forward, backward = autodiff.split_vjp(f.staged.program, f.wrt, f.floats)
    outputs, n = list(map(value_of, call(forward, f.inputs))), len(f.staged.results)
    basis = _Basis(outputs[: len(f.types)])
    inputs = [*basis.vectors, *outputs[n:]]
    made = batch(active_trace().builder, backward, inputs, basis.lanes)
    return outputs[:n], lambda i, j: basis.part(made[f.wrt.index(j)], f.primals[j].ndim, i)


def _jacobian(
    mode: Callable[[Differentiable], tuple[list[Value], _Blocks]],
    fun: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
    holomorphic: bool,
    allow_int: bool = False,
) -> Callable[..., Any]:
    check_callable(fun)

    @wraps(fun)
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        f = trace_to_differentiate(fun, argnums, has_aux, args, kwargs, allow_int)
        if len(f.floats) < len(f.types):
            found = trees.describe(f.result, f.types)
            raise TypeMismatchError(f"expected a result of floats, for its Jacobian; found {found}")
        f.check_complex(holomorphic, is_forward=mode is _forward)
        outputs, block = mode(f)

        def leaf(i: int, j: int) -> Value:
            x = value_of(f.primals[j])
            shape = [*dims(outputs[i]), *dims(x)]
            if has_derivative(x.dtype):
                return reshape(block(i, j), shape)
            return broadcast_to(x.builder.constant(0, x.dtype), shape)

        def row(i: int) -> trees.Tree:
            return f.like_arguments([wrap(leaf(i, j)) for j in range(len(f.primals))], argnums)

        jacobian = f.result.unflatten(map(row, f.floats))
        return (jacobian, f.split(list(map(wrap, outputs)))[1]) if has_aux else jacobian

    return compiled_once(differentiated, argnums)


@transformation
def jacfwd(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """The Jacobian by forward mode, with one lane for each element of the arguments.

    It is a tree like the result, of trees like the arguments. A leaf has the axes of both.
    """
    return _jacobian(_forward, fun, argnums, has_aux, holomorphic)


@transformation
def jacrev(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[..., Any]:
    """Like `jacfwd`, by reverse mode, with one lane for each element of the result."""
    return _jacobian(_reverse, fun, argnums, has_aux, holomorphic, allow_int)


@transformation
def hessian(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[..., Any]:
    """The second derivatives, by forward mode over reverse mode."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
