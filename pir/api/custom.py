"""Functions whose derivative the user has a say in. They take the arguments that JAX's do.

A rule is traced with the call, and goes into the program. It may call its own function, whose
rule is then traced in turn: one level for each enclosing derivative, and at least three levels.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial, update_wrapper, wraps
from typing import Any, TypeAlias

import numpy as np

from pir.api.capturing import captured, check_callable
from pir.api.derivatives import check_shape, seed
from pir.api.differentiable import ORDER, positions, with_zeros
from pir.api.loop_state import rebuild
from pir.api.transformed import Wrapper, transformation
from pir.dialects.cf.lists import zeros_like
from pir.dialects.cf.rules import CHECKPOINT, CUSTOM_JVP, CUSTOM_VJP, OPAQUE
from pir.dialects.tensor.promotion import astype
from pir.errors import InputError, UnsupportedError, count
from pir.ir import Block
from pir.ir.core import OpDef
from pir.ir.dtypes import has_derivative
from pir.location import caller
from pir.numpy._eager import reusable
from pir.numpy._tracer import stage
from pir.scopes import setting
from pir.tracing import trees
from pir.tracing.staging import Abstract, Staged
from pir.tracing.tracer import Tracer, active_trace, lift, on_values, value_of, wrap
from pir.tracing.trees import Tree

_Function: TypeAlias = Callable[..., Any]

_MIN_DEPTH = 3
_IN_RULE: ContextVar[bool] = ContextVar("in_rule", default=False)


def _region(staged: Staged) -> Block:
    inputs = list(staged.program.inputs.values())
    types = [x.type for x in inputs[: len(inputs) - len(staged.hidden)]]
    return active_trace().builder.region(lambda *xs: staged.inline(xs), types)


def _float_types(arrays: Sequence[Abstract]) -> list[Abstract]:
    return [Abstract(x.type) for x in arrays if has_derivative(x.type.dtype)]


def _traced_part(tree: Tree) -> tuple[list[Tracer], Callable[[Iterator[Tracer]], Tree]]:
    """The traced leaves of a tree, and a function that rebuilds the tree with others for them."""
    leaves, structure = trees.flatten(tree)

    def restore(others: Iterator[Tracer]) -> Tree:
        return structure.unflatten([next(others) if isinstance(x, Tracer) else x for x in leaves])

    return [x for x in leaves if isinstance(x, Tracer)], restore


def _named(function: _Function, names: Sequence[str]) -> Iterator[int]:
    for name in [names] if isinstance(names, str) else names:
        known = list(inspect.signature(function).parameters)
        if name not in known:
            raise InputError(f"expected nondiff_argnames among {known}, found {name!r}", caller())
        yield known.index(name)


class _RuleCall:
    """One call of a function with a rule: its arguments, and the function traced on them."""

    def __init__(self, custom: "_Custom", args: Sequence[Any]) -> None:
        self.name: str = getattr(custom.fun, "__name__", "a function")
        self.args = args
        fixed = sorted(positions(custom.nondiff_argnums, len(args), "nondiff_argnums"))
        self.fixed = [args[i] for i in fixed]
        self.free = [i for i in range(len(args)) if i not in fixed]
        leaves, self.structure = trees.flatten(tuple(args[i] for i in self.free))
        self.arrays = [lift(leaf) for leaf in leaves]
        self.types = [Abstract.of(x) for x in self.arrays]
        self.function = stage(lambda *xs: captured(custom.fun)(*self.arguments(xs)), self.types)

    def arguments(self, leaves: Sequence[Tracer]) -> list[Any]:
        return trees.replaced(self.args, self.free, self.structure.unflatten(leaves))

    def pair(self, returned: Any, second: str) -> tuple[list[Tracer], Tree]:
        """Check the pair that a rule returned. Gives the result's leaves, and the second item."""
        expected = f"the rule of {self.name} to return a pair (result, {second})"
        result, other = trees.unpack(returned, 2, expected)
        role = f"the rule of {self.name} to give a result"
        leaves = trees.flatten_like(result, self.function.structure, role)
        results = []
        for x, (type, _) in zip(map(value_of, leaves), self.function.results, strict=True):
            check_shape(x.shape, type.shape, role)
            results.append(wrap(astype(x, type.dtype)))
        return results, other

    def changes(self, tree: Tree, structure: trees.Structure, likes: Sequence[Tracer]) -> list[Any]:
        """Check the tangents or cotangents that a rule gave for `likes`. None becomes zeros."""
        role = f"the rule of {self.name} to give a derivative"
        leaves = trees.fill(tree, structure, role)
        return [
            on_values(zeros_like, like) if x is None else seed(x, like, role)
            for x, like in zip(leaves, likes, strict=True)
            if has_derivative(like.dtype)
        ]

    def record(self, definition: OpDef, *rules: Staged) -> Tree:
        regions = [_region(staged) for staged in (self.function, *rules)]
        operands = [x.value for x in self.arrays]
        op = active_trace().builder.create(definition, operands, {"name": self.name}, regions)
        return rebuild(self.function.structure, op.results, self.function.results)


class _Custom(Wrapper):
    _definition: OpDef

    def __init__(
        self,
        fun: _Function,
        nondiff_argnums: Sequence[int] = (),
        nondiff_argnames: Sequence[str] = (),
    ) -> None:
        check_callable(fun)
        update_wrapper(self, fun, updated=())
        self.fun = fun
        self.nondiff_argnums = tuple(
            dict.fromkeys([*np.ravel(nondiff_argnums).tolist(), *_named(fun, nondiff_argnames)])
        )

    def _state(self) -> dict[str, Any]:
        return vars(self)

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @reusable
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call, depth = _RuleCall(self, self._by_position(args, kwargs)), ORDER.get()
        if not _IN_RULE.get():
            depth = max(depth + 1, _MIN_DEPTH)  # a pullback may be differentiated later
        if not depth:
            return call.record(OPAQUE)
        with setting(_IN_RULE, True), setting(ORDER, depth - 1):
            return call.record(self._definition, *self._trace_rules(call))

    def _by_position(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        try:
            bound = inspect.signature(self.fun).bind(*args, **kwargs)
        except (TypeError, ValueError):
            given = kwargs
        else:
            bound.apply_defaults()
            args, given = bound.args, {name: kwargs[name] for name in bound.kwargs.keys() & kwargs}
        if given:
            raise InputError(
                f"expected arguments that a rule can take by position, found {sorted(given)}"
            )
        return args

    def _trace_rules(self, call: _RuleCall) -> Sequence[Staged]:
        raise NotImplementedError


class custom_jvp(_Custom):
    """A function with a forward-mode rule of its own, given by `defjvp`.

    Reverse mode transposes the rule. Arguments at `nondiff_argnums` may be anything.
    """

    _definition = CUSTOM_JVP
    _rule: _Function | None = None

    def defjvp(self, jvp: _Function, symbolic_zeros: bool = False) -> _Function:
        """`jvp(*nondiff, primals, tangents)` returns the result and its tangent.

        A tangent is always an array, whatever `symbolic_zeros` says.
        """
        check_callable(jvp)
        self._rule = jvp
        return jvp

    def defjvps(self, *jvps: _Function | None) -> None:
        """One `jvp(tangent, result, *primals)` for each argument, or None for zero."""
        for part in jvps:
            if part is not None:
                check_callable(part)
        if self.nondiff_argnums:
            raise InputError("expected defjvp: defjvps takes no nondiff_argnums", caller())
        self.defjvp(partial(_sum_of_rules, self, jvps))

    def _trace_rules(self, call: _RuleCall) -> Sequence[Staged]:
        rule, n = self._rule, len(call.types)
        if rule is None:
            raise InputError(f"custom_jvp: expected defjvp before {call.name} is called")

        def flat(*xs: Tracer) -> list[Tracer]:
            both = (xs[:n], with_zeros(xs[n:], xs[:n]))
            returned = captured(rule)(*call.fixed, *(call.structure.unflatten(x) for x in both))
            results, tangent = call.pair(returned, "tangent")
            return [*results, *call.changes(tangent, call.function.structure, results)]

        return [stage(flat, [*call.types, *_float_types(call.types)])]


def _sum_of_rules(
    function: custom_jvp,
    parts: Sequence[_Function | None],
    primals: Sequence[Tree],
    tangents: Sequence[Tree],
) -> tuple[Tree, Tree]:
    if len(parts) > len(primals):
        raise InputError(f"defjvps: expected {count(len(primals), 'rule')}, found {len(parts)}")
    result, pairs = function(*primals), zip(parts, tangents, strict=False)
    terms = [captured(part)(tangent, result, *primals) for part, tangent in pairs if part]
    return result, trees.map_leaves(lambda *xs: sum(xs), *terms) if terms else None


class custom_vjp(_Custom):
    """A function with a reverse-mode rule of its own, given by `defvjp`.

    Forward mode transposes the rule. Arguments at `nondiff_argnums` may be anything.
    """

    _definition = CUSTOM_VJP
    _rules: tuple[_Function, _Function] | None = None

    def defvjp(
        self,
        fwd: _Function,
        bwd: _Function,
        symbolic_zeros: bool = False,
        optimize_remat: bool = False,
    ) -> None:
        """`fwd(*args)` returns the result and some residuals.

        `bwd(*nondiff, residuals, cotangent)` returns a tuple with a cotangent, or None for zero,
        for each of the other arguments. `optimize_remat` is a hint, which pir ignores.
        """
        if symbolic_zeros:
            raise UnsupportedError("expected symbolic_zeros=False: `fwd` is given arrays", caller())
        check_callable(fwd)
        check_callable(bwd)
        self._rules = fwd, bwd

    def _trace_rules(self, call: _RuleCall) -> Sequence[Staged]:
        if self._rules is None:
            raise InputError(f"custom_vjp: expected defvjp before {call.name} is called")
        (fwd, bwd), results = map(captured, self._rules), call.function.results

        restore: Callable[[Iterator[Tracer]], Tree]

        def forward(*xs: Tracer) -> list[Tracer]:
            nonlocal restore
            result, kept = call.pair(fwd(*call.arguments(xs)), "residuals")
            arrays, restore = _traced_part(kept)
            return [*result, *arrays]

        first = stage(forward, call.types)
        residuals = first.results[len(results) :]

        def backward(*xs: Tracer) -> list[Tracer]:
            given, builder = iter(xs), active_trace().builder
            kept = restore(given)
            leaves = [
                next(given) if has_derivative(y.type.dtype) else wrap(builder.placeholder(y.type))
                for y in results
            ]
            returned = bwd(*call.fixed, kept, call.function.structure.unflatten(leaves))
            n = len(call.free)
            expected = f"the rule of {call.name} to return a tuple with {count(n, 'cotangent')}"
            return call.changes(trees.unpack(returned, n, expected), call.structure, call.arrays)

        return first, stage(backward, [*residuals, *_float_types(results)])


@transformation
def checkpoint(fun: _Function) -> _Function:
    """The same function; but a gradient records nothing inside it, and runs it again instead."""
    fun = captured(fun)

    @wraps(fun)
    @reusable
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        def once() -> Any:
            active_trace().arguments = {}
            return fun(*args, **kwargs)

        staged = stage(once)
        op = active_trace().builder.create(CHECKPOINT, [], {}, [_region(staged)])
        return rebuild(staged.structure, op.results, staged.results)

    return checkpointed
