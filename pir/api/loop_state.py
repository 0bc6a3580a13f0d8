"""Infers the types of a functional loop's state, and of a functional branch's results."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen

from pir.dialects.tensor.promotion import Kind, astype, common_dtype
from pir.errors import ShapeError, TypeMismatchError
from pir.ir import Value
from pir.ir.types import TensorType, join
from pir.location import caller
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import Abstract, Staged
from pir.tracing.tracer import Tracer, lift, wrap


def _kind(x: Abstract) -> Kind:
    return (float if x.type.dtype.kind == "f" else int) if x.weak else x.type.dtype


def _spell(x: Abstract) -> str:
    return f"{x.type.dtype}{list(x.type.shape)}"


def merge(a: Abstract, b: Abstract, mismatch: Callable[[str, str], str]) -> Abstract:
    """The type that covers both. Sizes may differ, and a Python number adopts the other's dtype."""
    dtype = common_dtype([_kind(a), _kind(b)])
    if any(not x.weak and x.type.dtype != dtype for x in (a, b)):
        raise TypeMismatchError(mismatch(_spell(a), _spell(b)) + "; convert with astype", caller())
    type = join(TensorType(a.type.shape, dtype), TensorType(b.type.shape, dtype))
    if not isinstance(type, TensorType):
        raise ShapeError(
            mismatch(_spell(a), _spell(b)) + "; a size may differ, but not the rank", caller()
        )
    return Abstract(type, a.weak and b.weak)


def outline(structure: trees.Structure, leaves: Sequence[Abstract]) -> str:
    return trees.describe(structure, [_spell(leaf) for leaf in leaves])


def cast(values: Sequence[Value], to: Sequence[Abstract]) -> list[Value]:
    return [astype(value, x.type.dtype) for value, x in zip(values, to, strict=True)]


def rebuild(structure: trees.Structure, values: Sequence[Value], like: Sequence[Abstract]) -> Any:
    pairs = zip(values, like, strict=True)
    return structure.unflatten([wrap(value, x.weak) for value, x in pairs])


@frozen
class LoopBody:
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
    leaves, structure = trees.flatten(initial)
    first = [lift(leaf) for leaf in leaves]
    types, n = [Abstract.of(x) for x in first], len(first)

    def flat(*tracers: Tracer) -> tuple[trees.Tree, trees.Tree]:
        return body(structure.unflatten(tracers[:n]), *tracers[n:])

    def mismatch(variable: str) -> Callable[[str, str], str]:
        return lambda a, b: f"the loop's state `{variable}` starts a trip as {a} but ends it as {b}"

    while True:
        staged = stage(flat, [*types, *extras])
        returned = staged.structure.child(0)
        after = staged.results[: returned.num_leaves]
        if returned != structure:
            found = mismatch(name)(outline(structure, types), outline(returned, after))
            raise TypeMismatchError(f"{found}; its structure cannot change", caller())
        mismatches = map(mismatch, trees.leaf_names(structure, name))
        merged = list(map(merge, types, after, mismatches))
        if merged == types:
            return LoopBody(staged, structure, types, cast([x.value for x in first], types))
        types = merged
