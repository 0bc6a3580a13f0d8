"""Solvers whose derivative is that of the solution, and not of the trips that led to it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any

import numpy as np

from pir.api.capturing import captured
from pir.api.derivatives import seed
from pir.autodiff import tangents_only
from pir.autodiff.implicit import as_root, insist, loose_tolerance
from pir.autodiff.iterations import iterate, newton, relative, terms_of
from pir.autodiff.krylov import largest
from pir.autodiff.programs import call
from pir.dialects.tensor.complex import Pair, parts_of
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.promotion import astype, common_dtype
from pir.dialects.tensor.shapes import Size, apply, dims, product, ravel, reshape
from pir.errors import InputError
from pir.forks import computed_once
from pir.ir import Program, Value
from pir.ir.dtypes import FLOAT64, INT64, has_derivative, is_complex, real_dtype
from pir.numpy._eager import reusable
from pir.numpy._tracer import stage
from pir.passes.effects import remove_effects
from pir.tracing import trees
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, lift, value_of, wrap
from pir.tracing.trees import Tree


def _parts(arrays: Iterable[Value]) -> list[Value]:
    return [y for x in arrays for y in parts_of(x)]


class _VectorFunction:
    """A function from a tree to one like it, as a function between vectors of real numbers."""

    def __init__(self, who: str, f: Callable[..., Tree], start: Tree, args: Sequence[Any]) -> None:
        leaves, self._structure = trees.flatten(start)
        if not leaves:
            raise InputError(f"{who}: expected a starting point, found {start!r}")
        self._who, entry = who, captured(f)
        self.on_tree: Callable[[Tree], Tree] = lambda x: entry(x, *args)
        self._role = f"{who}'s function to give a result"
        # A Python number, or an integer, takes its dtype from what the function makes of it.
        self._likes = arrays = [lift(leaf) for leaf in leaves]
        if any(x.weak or not has_derivative(x.dtype) for x in arrays):
            made = stage(self._results, [Abstract.of(x) for x in arrays]).results
            dtypes = (y.type.dtype if has_derivative(y.type.dtype) else FLOAT64 for y in made)
            self._likes = [wrap(astype(x.value, t)) for x, t in zip(arrays, dtypes, strict=True)]
        self.dtype = common_dtype([real_dtype(x.dtype) for x in self._likes])
        self.epsilon = float(np.finfo(self.dtype).eps)
        self.start = self.vector(self._structure.unflatten(self._likes), "a start")
        self.staged = stage(self._flat, [Abstract(self.start.tensor)])

    def _results(self, *leaves: Tracer) -> list[Any]:
        result = self.on_tree(self._structure.unflatten(leaves))
        return trees.flatten_like(result, self._structure, self._role)

    def _flat(self, x: Tracer) -> Tracer:
        result = self.on_tree(self.tree(x.value))
        return wrap(self.vector(result, self._role))

    def vector(self, tree: Tree, role: str) -> Value:
        pairs = zip(trees.flatten_like(tree, self._structure, role), self._likes, strict=True)
        arrays = _parts(value_of(seed(x, like, role)) for x, like in pairs)
        return concat([ravel(astype(x, self.dtype)) for x in arrays])

    def tree(self, vector: Value) -> Tree:
        likes = _parts(map(value_of, self._likes))
        ends: list[Size] = [0, *accumulate(product(dims(x)) for x in likes)]
        parts = (
            astype(reshape(vector[start:stop], dims(x)), x.dtype)
            for x, (start, stop) in zip(likes, pairwise(ends), strict=True)
        )
        leaves = [
            Pair(next(parts), next(parts)).joined() if is_complex(x.dtype) else next(parts)
            for x in self._likes
        ]
        return self._structure.unflatten(map(wrap, leaves))

    def __call__(self, x: Value) -> Value:
        return reshape(self.staged.inline([x])[0], dims(x))

    def quietly(self, x: Value) -> Value:
        """Its value without its prints and checks, for a point that the user did not ask for."""
        program, hidden = remove_effects(self.staged.program), map(value_of, self.staged.hidden)
        return reshape(call(x.builder, program, [x, *hidden])[0], dims(x))

    def slope(self, x: Value, direction: Value) -> Value:
        hidden = map(value_of, self.staged.hidden)
        return call(x.builder, self._derivative, [x, *hidden, direction])[0]

    @computed_once
    def _derivative(self) -> Program:
        return tangents_only(remove_effects(self.staged.program), [0], [0])

    def limits(self, tol: Any, default: float, max_steps: Any) -> tuple[Value, Value]:
        for name, given in (("tol", default if tol is None else tol), ("max_steps", max_steps)):
            if not (given.ndim == 0 if isinstance(given, Tracer) else _is_amount(given)):
                raise InputError(
                    f"{self._who}: expected `{name}` to be a number >= 0, found {given!r}"
                )
        tolerance = value_of(default if tol is None else tol)
        return astype(tolerance, self.dtype), astype(value_of(max_steps), INT64)


def _is_amount(given: Any) -> bool:
    return isinstance(given, Real) and 0 <= float(given) < 2**63


@reusable
def fixed_point(
    f: Callable[..., Tree], x0: Tree, *args: Any, tol: Any = None, max_steps: Any = 100_000
) -> Tree:
    """The `x` for which `f(x, *args) == x`, found by applying `f` over and over, from `x0`.

    It stops once no element moves by more than `tol` times its own size, and raises
    `ConvergenceError` if `max_steps` are not enough. Derivatives, by `args` and by whatever `f`
    closes over, are those of the exact solution, and record nothing of the steps.
    """
    problem = _VectorFunction("fixed_point", f, x0, args)
    tol, max_steps = problem.limits(tol, problem.epsilon**0.75, max_steps)
    x, error = iterate(problem, problem.quietly, problem.start, tol, max_steps)
    message = "fixed_point did not converge; it needs a contraction, and enough `max_steps`"
    return problem.tree(as_root(insist(x, error, tol, message), lambda x: problem(x) - x))


@reusable
def root(
    f: Callable[..., Tree],
    x0: Tree,
    *args: Any,
    solver: Callable[[Callable[[Any], Any], Any], Tree] | None = None,
    tol: Any = None,
    max_steps: Any = 200,
) -> Tree:
    """The `x` for which `f(x, *args)` is zero, found by Newton's method from `x0`.

    It stops once no element moves by more than `tol` times its own size, and raises
    `ConvergenceError` if `max_steps` are not enough. A `solver(g, x0)` of your own may find the
    zero of `g` instead, which is then checked. Derivatives are as for `fixed_point`.
    """
    problem = _VectorFunction("root", f, x0, args)
    if solver is None:
        tol, max_steps = problem.limits(tol, problem.epsilon**0.5, max_steps)
        x, error = newton(problem, problem.slope, problem.start, tol, max_steps)
        message = "root did not converge; it needs a closer start, or more `max_steps`"
    else:
        solver = captured(solver)
        tol, _ = problem.limits(tol, loose_tolerance(problem.dtype), max_steps)
        found = solver(problem.on_tree, problem.tree(problem.start))
        x = problem.vector(found, "root's solver to give a solution")
        error = _residual_error(problem, x)
        message = "root's solver did not converge"
    return problem.tree(as_root(insist(x, error, tol, message), problem))


def _residual_error(problem: _VectorFunction, x: Value) -> Value:
    """What is left of the residual: as a whole, or in any equation beside that one's own terms."""
    left, first = problem(x), problem(problem.start)
    sizes = 1 + abs(first) + terms_of(problem.quietly, x, left)
    return apply("maximum", relative(left, first), largest(left / sizes))
