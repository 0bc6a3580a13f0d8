"""Iterative solvers. The answer is a `cf.root`, whose derivatives run the same iteration again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pir import numpy as xp
from pir.autodiff.implicit import as_root, insist, loose_tolerance
from pir.capture.functions import rewritten
from pir.errors import InputError, ShapeError, UnsupportedError
from pir.ir import Value
from pir.ir.dtypes import FLOAT64, LAPACK_DTYPES
from pir.numpy._arguments import option
from pir.numpy._operators import raise_if
from pir.numpy._tracer import stage
from pir.scipy._solving.functions import solver
from pir.scipy.sparse.dense import plain
from pir.scipy.sparse.linalg import krylov
from pir.scipy.sparse.linalg.operators import Action, Operator, aslinearoperator
from pir.scipy.sparse.storage import constant
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, lift, value_of, wrap

Iteration = Callable[..., tuple[Any, Any]]

_STEPS_PER_UNKNOWN = 10


def _vector(x: Any, n: int, name: str) -> Any:
    x = lift(plain(x))
    if x.type.is_static and x.shape not in ((n,), (n, 1)):
        raise ShapeError(f"expected `{name}` of shape {(n,)}, found {x.shape}")
    return xp.reshape(x, (n,))


class _System(NamedTuple):
    A: Action
    M: Action = lambda x: x

    @staticmethod
    def of(operators: Sequence[Operator], dtype: Any) -> "_System":
        return _System(*(partial(_applied, x, dtype) for x in operators))


def _applied(operator: Operator, dtype: Any, x: Tracer) -> Tracer:
    return xp.astype(operator.matvec(x), dtype)


def _region(function: Callable[[Tracer], Any], like: Tracer) -> Callable[[Value], Value]:
    staged = stage(function, [Abstract(like.type)])
    return lambda x: staged.inline([x])[0]


def _adjoints(operators: Sequence[Operator], b: Tracer) -> list[Operator]:
    """Those of `A` and `M`. One that has none, as a callback may not, stands in for it itself.

    That only slows the iteration if it is `M`. If it is `A`, the residual has no derivative either.
    """
    adjoints = [x.derived_adjoint() for x in operators]
    for i, adjoint in enumerate(adjoints):
        try:
            _region(adjoint.matvec, b)
        except UnsupportedError:
            adjoints[i] = operators[i]
    return adjoints


def _for_derivative(iterate: Iteration, system: _System, rtol: Any, b: Tracer) -> Tracer:
    """Solve at least to half the digits. Nothing returns an `info`, so a failure is an error."""
    eps, size = float(np.finfo(b.dtype).eps), xp.linalg.norm(b)
    is_needed = (size > 0) & xp.isfinite(size)
    unit = b / xp.where(is_needed, size, 1)  # so that no test for a breakdown depends on its scale
    limit = xp.where(is_needed, _STEPS_PER_UNKNOWN * b.shape[0], 0)
    x, _ = iterate(*system, unit, xp.zeros_like(b), xp.clip(rtol, eps**0.75, eps**0.5), limit)
    error = xp.where(is_needed, xp.linalg.norm(unit - system.A(x)), 0)
    message = "the iteration for the derivative of a solution did not converge"
    return wrap(insist(value_of(x * size), error.value, loose_tolerance(b.dtype), message))


def _solve(
    iterate: Iteration,
    quietly: Iteration,
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: Any = 1e-5,
    atol: Any = 0.0,
    maxiter: Any = None,
    M: Any = None,
    is_hermitian: bool = False,
) -> tuple[Tracer, Any]:
    """`quietly` is the iteration without the user's callback."""
    operators = [aslinearoperator(x) for x in (A, M) if x is not None]
    n, shapes = operators[0].shape[0], [x.shape for x in operators]
    if set(shapes) != {(n, n)}:
        raise ShapeError(f"expected `A` and `M` to be square and of one size, found {shapes}")
    b = _vector(b, n, "b")
    dtypes = (t if t in LAPACK_DTYPES else FLOAT64 for t in (operators[0].dtype, b.dtype))
    b = xp.astype(b, dtype := np.result_type(*dtypes))
    system = _System.of(operators, dtype)
    if isinstance(x0, str):
        x0 = {"Mb": system.M}[option(x0, "x0", ["Mb"])](b)
    start = xp.zeros_like(b) if x0 is None else xp.astype(_vector(x0, n, "x0"), dtype)
    raise_if(atol < 0, ValueError, "expected an `atol` that is not negative")
    size = xp.linalg.norm(b)
    limit = xp.where(size == 0, 0, _STEPS_PER_UNKNOWN * n if maxiter is None else maxiter)
    goal = xp.maximum(atol, rtol * size)
    x, info = iterate(*system, b, xp.where(size == 0, 0, start), goal, limit)
    adjoint = system if is_hermitian else _System.of(_adjoints(operators, b), dtype)
    solvers = [_region(partial(_for_derivative, quietly, x, rtol), b) for x in (system, adjoint)]
    residual = _region(lambda x: system.A(x) - b, b)
    return wrap(as_root(value_of(x), residual, solvers=solvers)), info


def _with_short_recurrence(iteration: Iteration, is_hermitian: bool) -> Callable[..., Any]:
    def version(
        A: Any,
        b: Any,
        x0: Any = None,
        *,
        rtol: Any = 1e-5,
        atol: Any = 0.0,
        maxiter: Any = None,
        M: Any = None,
        callback: Any = None,
    ) -> tuple[Tracer, Any]:
        quietly, limits = rewritten(iteration), {"rtol": rtol, "atol": atol, "maxiter": maxiter}
        iterate = partial(quietly, callback=callback)
        return _solve(iterate, quietly, A, b, x0, M=M, is_hermitian=is_hermitian, **limits)

    return solver(version)


cg = _with_short_recurrence(krylov.conjugate_gradients, is_hermitian=True)
bicgstab = _with_short_recurrence(krylov.stabilized_gradients, is_hermitian=False)


@solver
def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: Any = 1e-5,
    atol: Any = 0.0,
    restart: Any = None,
    maxiter: Any = None,
    M: Any = None,
    callback: Any = None,
    callback_type: str | None = None,
) -> tuple[Tracer, Any]:
    A, reports = (
        aslinearoperator(A),
        option(callback_type or "legacy", "callback_type", ["legacy", "pr_norm", "x"]),
    )
    if (restart := 20 if restart is None else constant(restart, "`restart`")) < 1:
        raise InputError(f"expected a `restart` of at least 1, found {restart}")
    quietly = partial(rewritten(krylov.minimal_residuals), restart=min(restart, A.shape[0]))
    iterate = partial(quietly, callback=callback, reports="x" if callback is None else reports)
    return _solve(iterate, quietly, A, b, x0, rtol=rtol, atol=atol, maxiter=maxiter, M=M)
