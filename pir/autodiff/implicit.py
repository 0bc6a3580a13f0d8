"""Both modes for `cf.root`, by the implicit function theorem.

Where `r(x, p) = 0`, a change in `p` moves `x` by the solution of `(dr/dx) dx = -(dr/dp) dp`. That
solution is itself a root, of a linear residual, and so the same rules give every higher order.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pir.autodiff.cotangents import Cotangents
from pir.autodiff.forward import Forward, Tangents
from pir.autodiff.linear_systems import VectorFunction, solve_dense, solve_diagonal, solve_every_row
from pir.autodiff.programs import call, outline
from pir.autodiff.reverse import Seeds
from pir.autodiff.transforms import Autodiff
from pir.dialects.cf.assertions import check
from pir.dialects.cf.rules import ROOT
from pir.errors import ConvergenceError
from pir.ir import Block, Operation, Program, Value
from pir.ir.dtypes import DType
from pir.passes.effects import remove_effects

_LINEAR_SOLVERS = {None: solve_every_row, "dense": solve_dense, "diagonal": solve_diagonal}


def as_root(
    x: Value,
    residual: VectorFunction,
    jacobian: str | None = None,
    solvers: Sequence[VectorFunction] = (),
) -> Value:
    def region(function: VectorFunction) -> Block:
        return x.builder.region(lambda x: [function(x)], [x.type])

    regions = list(map(region, [residual, *solvers]))
    return x.builder.create(ROOT, [x], {"jacobian": jacobian} if jacobian else {}, regions).result


def as_scalar_root(x: Value, residual: Callable[[Value], Value]) -> Value:
    return as_root(x[None], lambda vector: residual(vector[0])[None])[0]


def insist(solution: Value, error: Value, tolerance: Value | float, message: str) -> Value:
    """The solution, after an assertion that the error is within the tolerance and not NaN."""
    check(error <= tolerance, ConvergenceError, message + "; the error left is {:.3g}", error)
    return solution


def loose_tolerance(dtype: DType) -> float:
    """The largest relative residual that rounding can explain."""
    return float(np.cbrt(np.finfo(dtype).eps))


def _as_function(region: Block) -> VectorFunction:
    program, captured = outline(region)
    return lambda x: call(x.builder, program, [x, *captured])[0]


def _solve(op: Operation, operator: VectorFunction, b: Value, is_transposed: bool) -> Value:
    if solvers := list(map(_as_function, op.regions[1:]))[:: -1 if is_transposed else 1]:
        return as_root(solvers[0](b), lambda x: operator(x) - b, solvers=solvers)
    message = (
        "the linear solve for the derivative of a solution did not converge, "
        "so the Jacobian there may be singular"
    )
    jacobian = op.attributes.get("jacobian")
    x = insist(*_LINEAR_SOLVERS[jacobian](operator, b), loose_tolerance(b.dtype), message)
    return as_root(x, lambda x: operator(x) - b, jacobian)


def _residual(op: Operation) -> tuple[Program, list[Value]]:
    """The solver has had the residual's effects."""
    residual, captured = outline(op.regions[0])
    return remove_effects(residual), captured


def root_forward(
    autodiff: Autodiff, op: Operation, forward: Forward
) -> tuple[Sequence[Value], Tangents]:
    builder, (x,) = forward.builder, forward.copy(op)
    residual, captured = _residual(op)
    point = [x, *forward.map(captured)]
    active = {i: p for i, p in enumerate(captured, 1) if p in forward.active}
    by_x, by_others = (autodiff.tangents_only(residual, wrt, [0]) for wrt in ([0], list(active)))
    (change,) = call(builder, by_others, [*point, *forward.dense(list(active.values()))])
    assert x.op is not None
    return [x], [_solve(x.op, lambda v: call(builder, by_x, [*point, v])[0], -change, False)]


def root_reverse(autodiff: Autodiff, op: Operation, seeds: Seeds, cotangents: Cotangents) -> None:
    residual, captured = _residual(op)
    by_x, point = autodiff.cotangents_only(residual, [0], [0]), [op.result, *captured]
    weights = _solve(op, lambda v: call(v.builder, by_x, [*point, v])[0], -seeds[0], True)
    autodiff.replay(op.regions[0], op.results, {0: weights}, cotangents)
