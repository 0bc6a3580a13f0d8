"""The matrix equations of Sylvester, Lyapunov and Riccati."""

from functools import partial
from importlib import import_module
from typing import Any

from pir.api.callback import callback
from pir.api.custom import custom_jvp
from pir.numpy import _linalg as linalg
from pir.numpy._arguments import double, of_rank, option, promoted
from pir.numpy._linalg import adjoint, identity_like
from pir.scipy.linalg._arguments import matrix, square
from pir.tracing.tracer import apply

__all__ = [
    "solve_continuous_are", "solve_continuous_lyapunov", "solve_discrete_are",
    "solve_discrete_lyapunov", "solve_sylvester",
]  # fmt: skip


def _sylvester(*matrices: Any) -> Any:
    return apply("solve_sylvester", *linalg.broadcast_stacks(promoted(*matrices)))


def _stein(a: Any, q: Any) -> Any:
    """The Cayley transform of `a` turns the discrete equation into the continuous one."""
    inverse = linalg.inv(a + identity_like(a))
    cayley = inverse @ (a - identity_like(a))
    return _sylvester(cayley, adjoint(cayley), -2 * (inverse @ q @ adjoint(inverse)))


def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    return _sylvester(square(a), square(b), matrix(q, check_finite=False))


def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    a = square(a)
    return _sylvester(a, adjoint(a), square(q))


def solve_discrete_lyapunov(a: Any, q: Any, method: str | None = None) -> Any:
    """Both methods have one solution, which is found in cubic time."""
    option(method and method.lower(), "method", [None, "direct", "bilinear"])
    return _stein(square(a), square(q))


def _riccati(is_discrete: bool, balanced: bool, *matrices: Any) -> Any:
    """SciPy finds the solution. Its derivative solves the closed loop's Lyapunov equation."""
    name = "solve_discrete_are" if is_discrete else "solve_continuous_are"
    routine = partial(getattr(import_module("scipy.linalg"), name), balanced=balanced)

    @custom_jvp
    def solve(a: Any, b: Any, q: Any, r: Any) -> Any:
        return callback(routine, q, a, b, q, r)

    @solve.defjvp
    def rule(primals: Any, tangents: Any) -> tuple[Any, Any]:
        (a, b, _, r), (da, db, dq, dr), x = primals, tangents, solve(*primals)
        pull = adjoint(b) @ x
        gain = linalg.solve(r + pull @ b, pull @ a) if is_discrete else linalg.solve(r, pull)
        closed = adjoint(a - b @ gain)
        half = (closed @ x if is_discrete else x) @ (da - db @ gain)
        half = half + (dq + adjoint(gain) @ dr @ gain) / 2
        source = half + adjoint(half)
        return x, _stein(closed, source) if is_discrete else _sylvester(
            closed, adjoint(closed), -source
        )

    return solve(*promoted(*(double(of_rank(matrix(x), 2)) for x in matrices)))


def solve_continuous_are(a: Any, b: Any, q: Any, r: Any, balanced: bool = True) -> Any:
    return _riccati(False, balanced, a, b, q, r)


def solve_discrete_are(a: Any, b: Any, q: Any, r: Any, balanced: bool = True) -> Any:
    return _riccati(True, balanced, a, b, q, r)
