"""What must hold of every random program."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

import pir
import pir.numpy as xp
from executor import Executor
from pir.dialects.builtin import INPUT, declare_input
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.types import DYNAMIC, TensorType
from pir.passes import optimize
from tools.fuzz import extended
from tools.fuzz.functions import with_functions
from tools.fuzz.generator import Case, generate
from tools.fuzz.oracle import Estimate, Oracle, UnfitError, define
from tools.fuzz.sharded import sharded

_ALL = (0, 1, 2, 3, 4)
_MODES = ["forward", "reverse"]


def _dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    return sum((a * b).sum() for a, b in zip(left, right, strict=True))


class _Widener(Rewriter):
    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is not INPUT:
            return super().copy(op)
        wide = TensorType((DYNAMIC,) * op.result.ndim, op.result.dtype)
        return [declare_input(self.builder, op.attributes["name"], wide)]


class Trial:
    """A case, and the oracle's answers for it. An `UnfitError` says that there are none."""

    def __init__(self, case: Case, seed: int, engine: str) -> None:
        self.source, self.arguments = case
        self.seed, self.engine = seed, engine
        self.rng = np.random.default_rng(seed)
        self.direction = self.random_direction()
        self.oracle = Oracle(case)
        self.along = self.oracle.derivatives(self.direction)
        self.tolerance = 3e-4 if self.oracle.precision > 1e-10 else 1e-10

    @staticmethod
    def draw(seed: int, engine: str, lines: int = 150) -> "Trial":
        """The first case of a seed that is short enough, and that the oracle can vouch for."""
        for attempt in itertools.count():
            if (case := generate(seed, attempt)).source.count("\n") <= lines:
                with suppress(UnfitError):
                    return Trial(case, seed, engine)
        raise AssertionError

    def check(self, name: str) -> None:
        """What a check draws does not depend on the checks before it."""
        self.rng = np.random.default_rng([self.seed, *name.encode()])
        CHECKS[name](self)

    def random_direction(self) -> list[Any]:
        return [self.rng.uniform(-1, 1, x.shape).astype(x.dtype) for x in self.arguments]

    def is_fit(self, arguments: list[Any]) -> bool:
        try:
            Oracle(Case(self.source, arguments)).derivatives(self.direction)
        except UnfitError:
            return False
        return True

    def partial(self, position: int) -> Estimate:
        alone = [v * (i == position) for i, v in enumerate(self.direction)]
        return self.oracle.derivatives(alone)[0]

    def function(
        self, checkpoints: int | None = None, wrap: Any = lambda f: f
    ) -> Callable[..., Any]:
        real = self.arguments[0].dtype
        return define(
            self.source,
            extended.PIR,
            less=lambda a, b: a < b,
            stop_gradient=pir.stop_gradient,
            real=lambda x: xp.asarray(x, real),
            cast=xp.asarray,
            set_at=lambda x, key, new: x.at[key].set(new),
            add_at=lambda x, key, new: x.at[key].add(new),
            while_loop=partial(pir.while_loop, checkpoints=checkpoints),
            fori_loop=partial(pir.fori_loop, checkpoints=checkpoints),
            scan=partial(pir.scan, checkpoints=checkpoints),
            cond=pir.cond,
            checkpoint=pir.checkpoint if checkpoints else wrap,
        )

    @cached_property
    def program(self) -> Program:
        return pir.trace(self.function(), *self.arguments)

    def widened(self) -> Program:
        """The program with -1 for every size of its inputs."""
        return _Widener(Builder()).run(self.program)

    @cached_property
    def gradient(self) -> Program:
        return pir.differentiate(self.program, list(self.program.inputs))

    @cached_property
    def reference(self) -> list[Any]:
        """The value and the gradient, from the interpreter with no passes."""
        return self.run(self.gradient, "interpreter", optimize=False)

    def run(self, program: Program, engine: str | None = None, **options: Any) -> list[Any]:
        inputs = dict(zip(program.inputs, self.arguments, strict=True))
        results = Executor(program, engine or self.engine, **options).run(inputs)
        return list(results.values())

    def jit(self, function: Callable[..., Any]) -> Any:
        return pir.jit(function, engine=self.engine)

    def slope(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """A function's derivative along the trial's direction."""
        if mode == "forward":
            return lambda *xs: pir.jvp(function, xs, self.direction)[1]
        return lambda *xs: _dot(pir.grad(function, _ALL)(*xs), self.direction)

    def expect(self, what: str, found: Any, estimate: Estimate, order: int = 1) -> None:
        allowed = estimate.error + self.tolerance * 4**order * (1 + abs(estimate.value))
        if not abs(found - estimate.value) <= allowed:
            raise AssertionError(f"{what} is {found}; the oracle says {estimate}")

    def same(self, what: str, found: Sequence[Any], wanted: Sequence[Any], order: int = 1) -> None:
        for position, (a, b) in enumerate(zip(found, wanted, strict=True)):
            slack = 4**order * self.tolerance * (np.max(np.abs(b), initial=0) + 1 / b.size)
            message = f"{what}, result {position}"
            np.testing.assert_allclose(a, b, 0, slack, False, message, strict=True)


def values(trial: Trial) -> None:
    """The program gives the oracle's value, with and without the passes."""
    wanted = Estimate(float(trial.oracle.value), 0)
    trial.expect("the value", *trial.run(trial.program, optimize=False), wanted, order=0)
    trial.expect("the optimised value", *trial.run(trial.program), wanted, order=0)


def gradients(trial: Trial) -> None:
    """The gradient by each argument is the oracle's, and the engine's is the interpreter's."""
    for position, direction in enumerate(trial.direction):
        with suppress(UnfitError):  # too steep by this one alone
            found = np.sum(trial.reference[1 + position] * direction)
            trial.expect(f"the derivative by argument {position}", found, trial.partial(position))
    trial.same("on the engine", trial.run(trial.gradient), trial.reference)


def text(trial: Trial) -> None:
    """Printing and parsing change nothing."""
    for program in (trial.program, trial.gradient):
        parsed = pir.parse(str(program))
        assert str(parsed) == str(program), "the program prints differently once it is parsed"
    trial.same("once parsed", trial.run(parsed, "interpreter"), trial.reference)


def dynamic(trial: Trial) -> None:
    """Sizes that are known only at run time change no number."""
    program = trial.widened()
    gradient = optimize(pir.differentiate(program, list(program.inputs)))
    trial.same("with sizes of -1", trial.run(gradient, optimize=False), trial.reference)


def forward(trial: Trial) -> None:
    """Forward mode agrees with the oracle, and with reverse mode."""
    found = trial.jit(trial.slope(trial.function(), "forward"))(*trial.arguments)
    trial.expect("the tangent", found, trial.along[0])
    by_reverse = Estimate(_dot(trial.reference[1:], trial.direction), 0)
    trial.expect("beside reverse mode, the tangent", found, by_reverse)


def hessian(trial: Trial) -> None:
    """The Hessian is symmetric, the same by both orders of modes, and what differences give."""
    f, u, v = trial.function(), trial.direction, trial.random_direction()
    product = trial.jit(lambda xs, ts: pir.jvp(pir.grad(f, _ALL), xs, ts)[1])
    by_u, by_v = product(trial.arguments, u), product(trial.arguments, v)
    trial.expect("the second derivative", _dot(by_u, u), trial.along[1], order=2)
    trial.expect("by symmetry, u H v", _dot(by_v, u), Estimate(_dot(by_u, v), 0), order=2)
    twice = trial.jit(pir.grad(trial.slope(f, "reverse"), _ALL))(*trial.arguments)
    trial.same("reverse over reverse", twice, by_u, order=2)


def third(trial: Trial) -> None:
    """The third derivative is the oracle's, by any mix of modes, with or without checkpoints."""
    f, modes = trial.function(trial.rng.choice([None, 2])), trial.rng.choice(_MODES, 3)
    for mode in modes:
        f = trial.slope(f, mode)
    found = trial.jit(f)(*trial.arguments)
    trial.expect(f"the third derivative by {modes}", found, trial.along[2], order=3)


def checkpoints(trial: Trial) -> None:
    """A budget of checkpoints changes no number, and survives printing."""
    budget = int(trial.rng.integers(1, 5))
    program = pir.parse(str(pir.trace(trial.function(budget), *trial.arguments)))
    gradient = pir.differentiate(program, list(program.inputs))
    trial.same(f"with {budget} checkpoints", trial.run(gradient), trial.reference)


def _with_jvp(function: Callable[..., Any]) -> Any:
    custom = pir.custom_jvp(function)
    custom.defjvp(partial(pir.jvp, function))
    return custom


def _with_vjp(function: Callable[..., Any]) -> Any:
    custom = pir.custom_vjp(function)
    custom.defvjp(lambda x: (function(x), x), lambda x, g: pir.vjp(function, x)[1](g))
    return custom


def rules(trial: Trial) -> None:
    """A custom rule that says what pir would have found changes no number, in either mode."""
    wrap = trial.rng.choice([_with_jvp, _with_vjp])
    f = trial.function(wrap=wrap)
    value, grads = trial.jit(pir.value_and_grad(f, _ALL))(*trial.arguments)
    trial.same(wrap.__name__, [value, *grads], trial.reference)
    found = trial.jit(trial.slope(f, "forward"))(*trial.arguments)
    trial.expect(f"{wrap.__name__}, the tangent", found, trial.along[0])


def lanes(trial: Trial) -> None:
    """`vmap` is a Python loop, inside a gradient and around it."""
    f, mapped = trial.function(), trial.rng.permutation(_ALL) < trial.rng.integers(1, 6)
    axes = [0 if is_mapped else None for is_mapped in mapped]
    points = [trial.arguments, trial.random_direction(), trial.random_direction()]
    points = [list(map(np.where, mapped, point, trial.arguments)) for point in points]
    if not all(map(trial.is_fit, points[1:])):
        points = [trial.arguments] * 2
    executor = Executor(trial.gradient, "interpreter")
    runs = [executor.run(dict(zip(trial.gradient.inputs, x, strict=True))) for x in points]
    values, *grads = (np.stack([run[name] for run in runs]) for name in trial.gradient.outputs)
    stacked = [
        np.stack(xs) if mapped[i] else xs[0] for i, xs in enumerate(zip(*points, strict=True))
    ]
    value, grad = trial.jit(pir.vmap(pir.value_and_grad(f, _ALL), axes))(*stacked)
    trial.same("vmap of grad", [value, *grad], [values, *grads])
    total = trial.jit(pir.grad(lambda *xs: pir.vmap(f, axes)(*xs).sum(), _ALL))(*stacked)
    trial.same("grad of vmap", total, [g if mapped[i] else g.sum(0) for i, g in enumerate(grads)])


class _TrialWithFunctions(Trial):
    """The same case and the same answers, but pir gets a program that calls functions."""

    def __init__(self, plain: Trial) -> None:
        super().__init__(Case(plain.source, plain.arguments), plain.seed, plain.engine)
        self.plain, self.reference = plain, plain.reference

    def function(self, *args: Any, **kwargs: Any) -> Program:
        traced = pir.trace(super().function(*args, **kwargs), *self.arguments)
        return with_functions(traced, self.seed)

    @cached_property
    def program(self) -> Program:
        return self.function()

    def widened(self) -> Program:
        return with_functions(self.plain.widened(), self.seed)


def functions(trial: Trial) -> None:
    """With calls and recursion in place of its ops and loops, a program passes the other checks.

    Each seed takes `values` and one more.
    """
    outlined = _TrialWithFunctions(trial)
    outlined.check("values")
    outlined.check(trial.rng.choice(_PLAIN_CHECKS[1:]).__name__)


_PLAIN_CHECKS = (
    *(values, gradients, text, dynamic, forward, hessian, third),
    *(checkpoints, rules, lanes, sharded),
)
CHECKS = {check.__name__: check for check in (*_PLAIN_CHECKS, functions)}
