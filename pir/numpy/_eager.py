"""Lets functions that record ops be called on plain values: they are traced, and run at once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, wraps
from inspect import isfunction
from typing import Any, ParamSpec

import numpy as np
from attrs import field, frozen

from pir.devices import foreign_device
from pir.dialects.tensor.constants import as_array
from pir.errors import located
from pir.ir import Program
from pir.ir.backend import backend
from pir.ir.types import TensorType
from pir.numpy._indexing import At, getitem, update_at
from pir.numpy._meanings import are_involved, as_data
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.staging import inline
from pir.tracing.tracer import Tracer, current_trace, value_of, wrap

P = ParamSpec("P")


def _traceable(function: Callable[P, Any], scalars_vary: bool) -> Callable[P, Any]:
    @wraps(function)
    @located
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
        if current_trace() is not None:
            return function(*args, **kwargs)
        staged = stage(lambda: function(*args, **kwargs), scalars_vary=scalars_vary)
        with staged.running():
            return staged.structure.unflatten(execute(staged.program, staged.hidden))

    return wrapper


def traceable(function: Callable[P, Any]) -> Callable[P, Any]:
    """Make a function that records ops work outside a trace as well.

    It takes a pandas object or the like as the array of its elements.
    """

    @wraps(function)
    def on_arrays(*args: Any, **kwargs: Any) -> Any:
        if are_involved([args, *kwargs.values()]):
            args, kwargs = trees.map_leaves(as_data, (args, kwargs))
        return function(*args, **kwargs)

    return _traceable(on_arrays, scalars_vary=False)


def reusable(function: Callable[P, Any]) -> Callable[P, Any]:
    """Like `traceable`, and calls that differ only in their numbers share one compilation."""
    return _traceable(function, scalars_vary=True)


def make_traceable(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Replace the functions with these names, in a public module's globals, by traceable ones."""
    for name in names:
        if isfunction(function := namespace[name]):
            namespace[name] = public = _traceable_once(function)
            public.__module__ = namespace["__name__"]  # where pickle will look for it


_traceable_once = cache(traceable)
"""So that two names of one function, such as `abs` and `absolute`, stay one function."""


class EagerAt(At):
    """`x.at`, for an array that is not traced."""

    _read, _update = staticmethod(traceable(getitem)), staticmethod(traceable(update_at))


class EagerArray(np.ndarray[Any, Any]):
    """What pir's functions return outside `jit`: a NumPy array that also has `.at`."""

    @property
    def at(self) -> Any:
        return EagerAt(self)

    def __getitem__(self, key: Any) -> Any:
        entries = key if isinstance(key, tuple) else (key,)
        parts = (p for e in entries for p in ((e.start, e.stop) if type(e) is slice else (e,)))
        if any(isinstance(part, Tracer) for part in parts):
            return getitem(self, key)
        return super().__getitem__(key)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def as_results(outputs: Iterable[Any]) -> list[Any]:
    """An engine's outputs, with each NumPy array as an `EagerArray`."""
    return [x.view(EagerArray) if isinstance(x, np.ndarray) else x for x in outputs]


def as_inputs(values: Sequence[Any]) -> list[Any]:
    """Convert arrays to the form that an engine takes. Lists of records pass through."""
    return [as_array(x) if isinstance(x, np.ndarray) else x for x in values]


@frozen
class ProgramKey:
    """A cache key for a program. Two are equal if the text and the source lines are."""

    program: Program = field(eq=False)
    key: object

    @staticmethod
    def of(program: Program) -> "ProgramKey":
        origins = tuple((op.definition, op.location) for op in program.walk())
        return ProgramKey(program, (str(program), origins))


@lru_cache(maxsize=128)
def compiled(key: ProgramKey, engine: str, device: Any, check_nans: bool = False) -> Any:
    """Compile with a cache, for a program that is likely to be traced again unchanged."""
    main = key.program.block
    return backend().compile(main, engine, device, check_nans=check_nans, keeps_memory=False)


def runner(program: Program, device: Any) -> Any:
    """Compile a program: natively if it has a loop or a call, and else for the interpreter."""
    has_loop = any(op.is_loop or op.callee for op in program.walk())
    if has_loop or device:
        return compiled(ProgramKey.of(program), "native" if has_loop else "interpreter", device)
    return backend().compile(program.block, "interpreter", optimize=False)


def execute(program: Program, inputs: Sequence[Any]) -> list[Any]:
    """Run a program once."""
    device = foreign_device((f"input {i}", x) for i, x in enumerate(inputs))
    return as_results(runner(program, device)(as_inputs(inputs)))


def call(program: Program, inputs: Sequence[Any]) -> list[Any]:
    """Inline a program in the active trace, or run it if there is none."""
    trace = current_trace()
    if trace is None:
        return execute(program, inputs)
    values = [
        value_of(x)
        if isinstance(declared.type, TensorType) or isinstance(x, Tracer)
        else value_of(trace.external(x, declared.type))
        for x, declared in zip(inputs, program.inputs.values(), strict=True)
    ]
    return [wrap(value) for value in inline(program, values)]
