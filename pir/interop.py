"""Adapters that let other libraries call pir's functions. pir depends on none of them."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache, wraps
from importlib import import_module
from itertools import compress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pir.api.capturing import captured
from pir.api.derivatives import jvp, vjp
from pir.api.jit import jit
from pir.api.keys import dict_keys
from pir.api.transformed import transformation
from pir.api.vmap import vmap
from pir.devices import is_foreign
from pir.errors import UnsupportedError
from pir.ir.dtypes import has_derivative
from pir.location import caller
from pir.tracing import trees
from pir.tracing.memory import shares_memory
from pir.tracing.tracer import Tracer, lift

__all__ = ["to_torch"]

_CACHE_SIZE = 32


@transformation
def to_torch(function: Callable[..., Any], *, engine: str = "native") -> Callable[..., Any]:
    """A function of arrays, or of trees of them, as one of PyTorch's tensors.

    Autograd differentiates it to any order and in either mode, by its arguments. Tensors on the
    CPU go in and come out without a copy. Nothing but the arguments is kept for the backward
    pass, which runs the function again. A write to an argument is one that autograd sees.
    """
    function = captured(function)
    operator = _operator()

    @lru_cache(_CACHE_SIZE)
    def flat(structure: trees.Structure, keys: Hashable, arrays: tuple[int, ...]) -> _Flat:
        def on_leaves(*leaves: Any) -> Any:
            args, kwargs = structure.unflatten(leaves)
            return function(*args, **kwargs)

        return _Flat(_without_writes(on_leaves, arrays), engine)

    @wraps(function)
    def on_tensors(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flatten((args, kwargs))
        arrays = tuple(
            i for i, x in enumerate(leaves) if is_foreign(x) or isinstance(x, np.ndarray)
        )
        call = _Request(flat(structure, dict_keys((args, kwargs), structure), arrays))
        outputs = operator.apply(call, *leaves)
        outcome = call.structure.unflatten(outputs)
        for i, new in outcome.after.items():
            operator.write(leaves[i], new)
        return outcome.result

    return on_tensors


class _Outcome(NamedTuple):
    """A result, and by position the old and new contents of each argument that was written."""

    result: Any
    before: dict[int, Any]
    after: dict[int, Any]


def _without_writes(function: Callable[..., Any], arrays: Sequence[int]) -> Callable[..., Any]:
    """Autograd must be given a pure function. This one gets copies of the leaves at `arrays`."""

    def pure(*leaves: Any) -> _Outcome:
        copies: dict[int, Any] = {i: np.copy(leaves[i]) for i in arrays}
        given = {i: x.value for i, x in copies.items() if isinstance(x, Tracer)}
        result = function(*trees.replaced(leaves, arrays, copies.values()))

        def is_written(i: int) -> bool:
            if i in given:
                return copies[i].value is not given[i]
            return not np.array_equal(copies[i], leaves[i], equal_nan=True)  # `jit` ran Python

        written = list(filter(is_written, arrays))
        before = {i: np.copy(leaves[i]) for i in written}
        return _Outcome(result, before, {i: copies[i] for i in written})

    return pure


class _Flat:
    """A compiled function of leaves. Its derivatives are such functions too, each made once."""

    def __init__(self, function: Callable[..., Any], engine: str) -> None:
        self.function = function
        self.compiled = jit(function, engine=engine)
        self.derived = lru_cache(_CACHE_SIZE)(lambda how, *facts: _Flat(how(self, *facts), engine))

    def _of(self, leaves: Sequence[Any], wrt: Sequence[int]) -> Callable[..., list[Any]]:
        """The float leaves of the result, as a function of the leaves at `wrt`."""

        def floats(*chosen: Any) -> list[Any]:
            result = self.function(*trees.replaced(leaves, wrt, chosen))
            return [y for y in map(lift, trees.flatten(result)[0]) if has_derivative(y.dtype)]

        return floats

    def backward(self, n: int, wrt: Sequence[int]) -> Callable[..., Any]:
        def pulled(*xs: Any) -> list[Any]:
            """PyTorch's cotangent of a complex value is the conjugate of pir's."""
            _, pullback = vjp(self._of(xs[:n], wrt), *(xs[i] for i in wrt))
            return [np.conj(g) for g in pullback([np.conj(g) for g in xs[n:]])]

        return pulled

    def forward(self, n: int, wrt: Sequence[int]) -> Callable[..., Any]:
        return lambda *xs: jvp(self._of(xs[:n], wrt), [xs[i] for i in wrt], xs[n:])[1]

    def mapped(self, axes: Sequence[int | None]) -> Callable[..., Any]:
        return vmap(self.function, axes)


class _Request:
    """One call. Autograd returns only tensors, so the result's structure is stored here."""

    structure: trees.Structure

    def __init__(self, flat: _Flat) -> None:
        self.flat = flat


def _refuse_write(why: str) -> NoReturn:
    raise UnsupportedError(f"the function writes to an argument that {why}; pass a clone", caller())


@cache
def _operator() -> Any:
    try:
        torch = import_module("torch")
    except ImportError:
        raise UnsupportedError("to_torch needs PyTorch; install torch", caller()) from None

    def to_array(x: Any) -> Any:
        if not torch.is_tensor(x):
            return x
        return x.numpy(force=True) if x.device.type == "cpu" else x.detach()

    def is_inexact(x: Any) -> bool:
        return bool(x.is_floating_point() or x.is_complex())

    def overlap(a: Any, b: Any) -> bool:
        if torch.is_tensor(a) and torch.is_tensor(b):
            return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and shares_memory(a, b)

    def derive(ctx: Any, how: Any, wrt: tuple[int, ...], seeds: Sequence[Any]) -> Any:
        saved = iter(ctx.saved_tensors)
        leaves = [next(saved) if x is None else x for x in ctx.numbers]
        return Pir.apply(_Request(ctx.flat.derived(how, len(leaves), wrt)), *leaves, *seeds)

    class Pir(torch.autograd.Function):  # type: ignore[name-defined, misc]
        @staticmethod
        def forward(call: _Request, *leaves: Any) -> tuple[Any, ...]:
            arrays = list(map(to_array, leaves))
            outcome = call.flat.compiled(*arrays)
            for i in outcome.after if isinstance(outcome, _Outcome) else ():
                if any(overlap(arrays[i], other) for other in arrays[:i] + arrays[i + 1 :]):
                    _refuse_write("overlaps another")
            results, call.structure = trees.flatten(outcome)
            return tuple(torch.from_numpy(y) if isinstance(y, np.ndarray) else y for y in results)

        @staticmethod
        def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Any]) -> None:
            call, *leaves = inputs
            ctx.flat, ctx.floats = call.flat, list(map(is_inexact, output))
            if isinstance(outcome := call.structure.unflatten(output), _Outcome):
                # These are about to be overwritten, and their copies are differentiable too.
                leaves = trees.replaced(leaves, outcome.before, outcome.before.values())
            ctx.numbers = [None if torch.is_tensor(x) else x for x in leaves]
            ctx.save_for_backward(*filter(torch.is_tensor, leaves))
            ctx.save_for_forward(*filter(torch.is_tensor, leaves))

        @staticmethod
        def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
            wanted = ctx.needs_input_grad[1:]
            wrt = tuple(compress(range(len(wanted)), wanted))
            grads = iter(derive(ctx, _Flat.backward, wrt, [*compress(cotangents, ctx.floats)]))
            return None, *(next(grads) if is_wanted else None for is_wanted in wanted)

        @staticmethod
        def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
            given = {i: t for i, t in enumerate(tangents) if t is not None and is_inexact(t)}
            changes = iter(derive(ctx, _Flat.forward, tuple(given), list(given.values())))
            return tuple(next(changes) if is_float else None for is_float in ctx.floats)

        @staticmethod
        def vmap(
            _: Any, axes: Sequence[int | None], call: _Request, *leaves: Any
        ) -> tuple[Any, ...]:
            mapped = _Request(call.flat.derived(_Flat.mapped, tuple(axes[1:])))
            results = Pir.apply(mapped, *leaves)
            call.structure = mapped.structure
            return results, (0,) * len(results)

        @staticmethod
        def write(target: Any, new: Any) -> None:
            if not torch.is_tensor(target):
                target[...] = new.numpy(force=True)
            elif target.is_leaf and target.requires_grad and torch.is_grad_enabled():
                _refuse_write("is a leaf that requires grad, which PyTorch forbids")
            else:
                target.copy_(new)

    return Pir
