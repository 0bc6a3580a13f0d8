"""What must hold of every random program."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

import pir
import pir.numpy as xp
from executor import Executor
from pir.dialects.builtin import INPUT, declare_input
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.types import DYNAMIC, TensorType
from pir.passes import optimize
from tools.fuzz.generator import generate
from tools.fuzz.oracle import Estimate, Oracle, UnfitError, define


class Trial:
    """The first case of a seed that the oracle can vouch for, and the oracle's answers."""

    def __init__(self, seed: int, engine: str) -> None:
        self.engine = engine
        self.rng = np.random.default_rng(seed)
        for attempt in itertools.count():
            self.source, self.arguments = case = generate(seed, attempt)
            self.direction = self.random_direction()
            try:
                self.oracle = Oracle(case)
                self.along = self.oracle.derivatives(self.direction)
                self.partials = [self._partial(i) for i in range(len(self.arguments))]
            except UnfitError:
                continue
            break
        self.tolerance = 3e-4 if self.oracle.precision > 1e-10 else 1e-10

    def random_direction(self) -> list[Any]:
        return [self.rng.uniform(-1, 1, x.shape).astype(x.dtype) for x in self.arguments]

    def _partial(self, position: int) -> Estimate:
        alone = [v * (i == position) for i, v in enumerate(self.direction)]
        return self.oracle.derivatives(alone)[0]

    def function(self) -> Callable[..., Any]:
        real = self.arguments[0].dtype
        return define(
            self.source,
            xp,
            less=lambda a, b: a < b,
            stop_gradient=pir.stop_gradient,
            real=lambda x: xp.asarray(x, real),
            cast=xp.asarray,
            set_at=lambda x, key, new: x.at[key].set(new),
            add_at=lambda x, key, new: x.at[key].add(new),
            while_loop=pir.while_loop,
            fori_loop=pir.fori_loop,
            scan=pir.scan,
            cond=pir.cond,
            checkpoint=lambda f: f,
        )

    @cached_property
    def program(self) -> Program:
        return pir.trace(self.function(), *self.arguments)

    @cached_property
    def gradient(self) -> Program:
        return pir.differentiate(self.program, list(self.program.inputs))

    @cached_property
    def reference(self) -> list[Any]:
        """The value and the gradient, by the plainest road."""
        return self.run(self.gradient, "interpreter", optimize=False)

    def run(self, program: Program, engine: str | None = None, **options: Any) -> list[Any]:
        inputs = dict(zip(program.inputs, self.arguments, strict=True))
        results = Executor(program, engine or self.engine, **options).run(inputs)
        return list(results.values())

    def expect(self, what: str, found: Any, estimate: Estimate, order: int = 1) -> None:
        allowed = estimate.error + self.tolerance * 4**order * (1 + abs(estimate.value))
        if not abs(found - estimate.value) <= allowed:
            raise AssertionError(f"{what} is {found}; the oracle says {estimate}")

    def same(self, what: str, found: Sequence[Any], wanted: Sequence[Any]) -> None:
        for position, (a, b) in enumerate(zip(found, wanted, strict=True)):
            slack = 4 * self.tolerance * (np.max(np.abs(b), initial=0) + 1 / b.size)
            message = f"{what}, result {position}"
            np.testing.assert_allclose(a, b, 0, slack, False, message, strict=True)


def values(trial: Trial) -> None:
    """The program gives the oracle's value, with and without the passes."""
    wanted = Estimate(float(trial.oracle.value), 0)
    trial.expect("the value", *trial.run(trial.program, optimize=False), wanted, order=0)
    trial.expect("the optimised value", *trial.run(trial.program), wanted, order=0)


def gradients(trial: Trial) -> None:
    """The gradient by each argument is the oracle's, and the engine's is the interpreter's."""
    for position, estimate in enumerate(trial.partials):
        found = np.sum(trial.reference[1 + position] * trial.direction[position])
        trial.expect(f"the derivative by argument {position}", found, estimate)
    trial.same("on the engine", trial.run(trial.gradient), trial.reference)


def text(trial: Trial) -> None:
    """Printing and parsing change nothing."""
    for program in (trial.program, trial.gradient):
        parsed = pir.parse(str(program))
        assert str(parsed) == str(program), "the program prints differently once it is parsed"
    trial.same("once parsed", trial.run(parsed, "interpreter"), trial.reference)


class _Widener(Rewriter):
    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is not INPUT:
            return super().copy(op)
        wide = TensorType((DYNAMIC,) * op.result.ndim, op.result.dtype)
        return [declare_input(self.builder, op.attributes["name"], wide)]


def dynamic(trial: Trial) -> None:
    """Nor does it matter whether sizes are known before the program runs."""
    program = _Widener(Builder()).run(trial.program)
    gradient = optimize(pir.differentiate(program, list(program.inputs)))
    trial.same("with sizes of -1", trial.run(gradient, optimize=False), trial.reference)


CHECKS = {check.__name__: check for check in (values, gradients, text, dynamic)}
