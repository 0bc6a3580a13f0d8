"""Infers the types of a functional loop's state, and of a functional branch's results."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pir.api.records import opened
from pir.dialects.tensor.promotion import Kind, astype, common_dtype, weak_kind
from pir.errors import ShapeError, TypeMismatchError
from pir.ir import Value
from pir.ir.dtypes import real_dtype
from pir.ir.types import TensorType, join
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import Abstract, Staged
from pir.tracing.tracer import Tracer, lift, wrap


def _kind(x: Abstract) -> Kind:
    return weak_kind(x.type.dtype) if x.weak else x.type.dtype


def merge(mismatch: Callable[..., str], name: str, a: Abstract, b: Abstract) -> Abstract:
    """The type that covers both.

    Sizes may differ, a Python number adopts the other's dtype, and floats may become complex.
    """
    dtype = common_dtype([_kind(a), _kind(b)])
    type = join(TensorType(a.type.shape, dtype), TensorType(b.type.shape, dtype))
    if any(not x.weak and x.type.dtype not in (dtype, real_dtype(dtype)) for x in (a, b)):
        raise TypeMismatchError(f"{mismatch(name, a, b)}; convert with astype")
    if not isinstance(type, TensorType):
        raise ShapeError(f"{mismatch(name, a, b)}; a size may differ, but not the rank")
    return Abstract(type, a.weak and b.weak)


def cast(values: Sequence[Value], to: Sequence[Abstract]) -> list[Value]:
    return [astype(value, x.type.dtype) for value, x in zip(values, to, strict=True)]


def rebuild(structure: trees.Structure, values: Sequence[Value], like: Sequence[Abstract]) -> Any:
    pairs = zip(values, like, strict=True)
    return structure.unflatten([wrap(value, x.weak) for value, x in pairs])


class LoopBody(NamedTuple):
    """A loop body, traced for state types that it preserves.

    The program takes the state and then the extra arguments. It returns the next state and then the
    extra results.
    """

    staged: Staged
    structure: trees.Structure
    types: Sequence[Abstract]
    initial: Sequence[Value]

    def step(self, state: Sequence[Value], *extras: Value) -> tuple[list[Value], list[Value]]:
        results, n = self.staged.inline([*state, *extras]), len(state)
        return cast(results[:n], self.types), results[n:]

    def result(self, state: Sequence[Value]) -> trees.Tree:
        return rebuild(self.structure, state, self.types)


def trace_body(
    body: Callable[..., tuple[trees.Tree, trees.Tree]],
    initial: trees.Tree,
    name: str,
    extras: Sequence[Abstract] = (),
) -> LoopBody:
    """Trace `body(state, *extras) -> (state, more)` until the state's types are stable.

    `name` is what the user's function calls the state.
    """
    leaves, structure = trees.flatten(opened(initial))
    first = [lift(leaf) for leaf in leaves]
    types, n = [Abstract.of(x) for x in first], len(first)

    def flat(*tracers: Tracer) -> tuple[trees.Tree, trees.Tree]:
        return body(structure.unflatten(tracers[:n]), *tracers[n:])

    mismatch = "the loop's state `{}` starts a trip as {} but ends it as {}".format
    while True:
        staged = stage(flat, [*types, *extras])
        returned = staged.structure.child(0)
        after = staged.results[: returned.num_leaves]
        if returned != structure:
            both = trees.describe(structure, types), trees.describe(returned, after)
            raise TypeMismatchError(f"{mismatch(name, *both)}; its structure cannot change")
        names = trees.leaf_names(structure, name)
        merged = list(map(partial(merge, mismatch), names, types, after))
        if merged == types:
            return LoopBody(staged, structure, types, cast([x.value for x in first], types))
        types = merged
