"""Calls a program as if it were a traced function."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pir.dialects.tensor.promotion import astype
from pir.dialects.tensor.shapes import may_equal, narrow
from pir.errors import InputError, count, listing, located
from pir.ir import Program, Value
from pir.ir.types import TensorType
from pir.passes.lowering import lower
from pir.providers import provider
from pir.tracing.eager import Array
from pir.tracing.staging import inline
from pir.tracing.tracer import Tracer, current_trace, value_of, wrap

_EXECUTORS: WeakKeyDictionary[Program, Any] = WeakKeyDictionary()


@located
def call(program: Program, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Positional arguments are the inputs that have no default, in order; any input has a keyword.

    The result is the program's output, or a tuple if it has not exactly one.
    """
    given = _by_name(program, args, kwargs)
    results = _run(program, given) if current_trace() is None else _trace(program, given)
    return results[0] if len(results) == 1 else tuple(results)


def _by_name(program: Program, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    defaults = program.defaults
    required = [name for name in program.inputs if name not in defaults]
    if len(args) > len(required):
        raise InputError(
            f"expected at most {count(len(required), 'positional argument')}, for "
            f"{listing(required)}; found {len(args)}"
        )
    given = dict(zip(required, args, strict=False))
    if twice := given.keys() & kwargs.keys():
        raise InputError(f"input {listing(twice)} is given both by position and by name")
    return {**defaults, **given, **kwargs}


def _run(program: Program, given: Mapping[str, Any]) -> list[Any]:
    if program not in _EXECUTORS:
        # A program of its own, or the executor would keep its key alive.
        _EXECUTORS[program] = provider("engines").Executor(Program(program.block))
    results = _EXECUTORS[program].run(given).values()
    return [x.view(Array) if isinstance(x, np.ndarray) else x for x in results]


def _trace(program: Program, given: Mapping[str, Any]) -> list[Tracer]:
    program = lower(program)
    declared = program.inputs
    if wrong := declared.keys() ^ given.keys():
        problem = "missing" if wrong <= declared.keys() else "unexpected"
        names = wrong if problem == "missing" else wrong - declared.keys()
        raise InputError(f"{problem} input {listing(sorted(names))}")
    values = [_argument(name, given[name], x) for name, x in declared.items()]
    return [wrap(value) for value in inline(program, values)]


def _argument(name: str, given: Any, declared: Value) -> Value:
    value, type = value_of(given), declared.type
    if not isinstance(type, TensorType):
        return value
    if not (
        may_equal(value.shape, type.shape) and np.can_cast(value.dtype, type.dtype, "same_kind")
    ):
        raise InputError(f"input {name!r}: expected {type}, found {value.type}")
    return astype(narrow(value, TensorType(type.shape, value.dtype)), type.dtype)
