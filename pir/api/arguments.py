"""Reads the arguments of a jitted call: what is an input, and what is part of the program."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pir.api.keys import Static, dict_keys
from pir.api.records import is_data
from pir.devices import Device, common_device, device_of, is_foreign
from pir.dialects.builtin import declare_input
from pir.errors import Error, InputError, UnsupportedError
from pir.ir.dtypes import COMPLEX128, DTYPES, FLOAT64, INT64
from pir.ir.types import TensorType
from pir.location import caller
from pir.tracing import trees
from pir.tracing.arrays import as_input, loses_meaning, redefines_arrays, type_of
from pir.tracing.memory import places_of, shares_memory
from pir.tracing.tracer import Tracer, active_trace

_LEAVES = frozenset({np.ndarray, np.float64, float, int, complex})
_SMALL = 2**31
_INEXACT = {float: ((), FLOAT64, float), complex: ((), COMPLEX128, complex)}
_INTS = {True: ((), INT64, _SMALL), False: ((), INT64, 2**63)}


def statics(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> Callable[..., tuple[tuple[Any, ...], dict[str, Any]]] | None:
    """A function that wraps a call's static arguments in `Static`, or None if there are none."""
    places = {numbers} if isinstance(numbers, int) else set(numbers)
    named = {names} if isinstance(names, str) else set(names)
    if not places and not named:
        return None
    parameters = inspect.signature(function).parameters
    kinds = {p.kind for p in parameters.values()}
    listed = [n for n, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if inspect.Parameter.VAR_KEYWORD not in kinds and (unknown := named - set(parameters)):
        raise InputError(f"static_argnames: there is no parameter {min(unknown)!r}", caller())
    takes_any = inspect.Parameter.VAR_POSITIONAL in kinds
    for place in places:
        if type(place) is not int or not (takes_any or -len(listed) <= place < len(listed)):
            raise InputError(f"static_argnums: there is no parameter {place!r}", caller())
    named |= {name for i, name in enumerate(listed) if i in places}
    places |= {i for i, name in enumerate(listed) if name in named}

    def mark(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        n = len(args)
        return (
            tuple(Static(x) if i in places or i - n in places else x for i, x in enumerate(args)),
            {name: Static(x) if name in named else x for name, x in kwargs.items()},
        )

    return mark


CallSignature: TypeAlias = tuple[Any, ...]
"""For each leaf, a `Static` or `(shape, dtype, kind)`.

The kind is a type, an int's bound, or the strides of an array that is not row-major.
"""


class JitCall(NamedTuple):
    """The flattened arguments of one call. The first three fields are the cache's key."""

    outline: Hashable
    """The structure, and the keys of each dict in their order."""
    signature: CallSignature
    device: Device | None
    """Where the arrays are, if not on the host."""
    structure: trees.Structure
    arrays: list[Any]
    leaves: list[Any]


@cache
def _flat(count: int) -> trees.Structure:
    return trees.flatten(((0,) * count, {}))[1]


def read_call(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> JitCall:
    if kwargs or not _LEAVES.issuperset(map(type, args)):
        leaves, structure = trees.flatten((args, kwargs))
        outline: Hashable = structure, dict_keys((args, kwargs), structure)
    else:  # a structure is slow to find and to compare, and most calls have the simplest
        leaves, structure, outline = list(args), _flat(len(args)), None
    arrays: list[Any] = []
    signature: list[Any] = []
    device = None
    for leaf in leaves:
        kind = type(leaf)
        if kind is np.ndarray and (dtype := leaf.dtype) in DTYPES:
            arrays.append(leaf)
            signature.append((leaf.shape, dtype, kind if leaf.flags.c_contiguous else leaf.strides))
        elif kind is float or kind is complex or (kind is int and abs(leaf) < 2**63):
            arrays.append(np.array(leaf))
            signature.append(_INTS[abs(leaf) <= _SMALL] if kind is int else _INEXACT[kind])
        elif kind is not Static and is_special_argument(leaf):
            name = trees.argument_names(function, structure)[len(signature)]
            raise loses_meaning(leaf, f"the argument `{name}`")
        elif kind is Static or not is_data(leaf):
            signature.append(leaf if kind is Static else Static(leaf))
        else:
            if isinstance(leaf, Tracer):
                active_trace()
            try:
                arrays.append(array := as_input(leaf))
                given = array if isinstance(array, np.ndarray) else type_of(array)
            except Error as error:
                name = trees.argument_names(function, structure)[len(signature)]
                raise InputError(f"argument {name}: {error.message}", caller()) from None
            signature.append((given.shape, given.dtype, _kind(leaf)))
            if given is not array and device is None:
                names = trees.argument_names(function, structure)
                device = common_device(zip(names, map(device_of, leaves), strict=True))
    # This skips the constructor's own frame, which is a tenth of a small call.
    return tuple.__new__(JitCall, (outline, tuple(signature), device, structure, arrays, leaves))


def _kind(leaf: Any) -> Any:
    if not isinstance(leaf, np.ndarray):
        return np.generic
    return np.ndarray if leaf.flags.c_contiguous else leaf.strides


def is_special_argument(x: Any) -> bool:
    """Whether `x` holds an array, but a function that got the array would act otherwise."""
    return _is_special(type(x)) and not is_foreign(x)  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _is_special(kind: type) -> bool:
    is_convertible = hasattr(kind, "__array__") and not issubclass(kind, np.generic)
    return is_convertible and redefines_arrays(kind)


def declare(function: Callable[..., Any], call: JitCall, may_overlap: bool = False) -> list[Any]:
    """Declare the program's inputs, and return what the traced function receives for each leaf.

    With `may_overlap`, the inputs share memory as the arrays of this call do, under any transform
    inside. The program then serves only calls with the same `overlaps` of `Trace.overwritten`.
    """
    trace, given = active_trace(), []
    names = trees.argument_names(function, call.structure)
    for name, entry, leaf in zip(names, call.signature, call.leaves, strict=True):
        if isinstance(entry, Static):
            given.append(entry.value)
            continue
        shape, dtype, kind = entry
        x = trace.wrap(declare_input(trace.builder, name, TensorType(shape, dtype)))
        if isinstance(leaf, np.ndarray):
            x.cell.stand_for(leaf)
            x.cell.memory = leaf if may_overlap else None
        elif kind is not np.generic:
            x.weak, x.bound = True, kind if type(kind) is int else x.bound
        given.append(x)
    return given


Overlap: TypeAlias = tuple[tuple[int, int, Sequence[int]], ...]
"""Arrays that share a buffer: for each, its position, and its offset and strides in elements."""


def overlaps(arrays: Sequence[Any], written: Iterable[int]) -> tuple[Overlap, ...]:
    """The groups of arrays that share memory with one that is written."""
    groups: list[set[int]] = []
    for i in written:
        mine = arrays[i]
        group = {
            j
            for j, other in enumerate(arrays)
            if isinstance(other, np.ndarray) and (j == i or shares_memory(mine, other))
        }
        if len(group) > 1:
            touching = [g for g in groups if g & group]
            groups = [g for g in groups if not g & group] + [group.union(*touching)]
    return tuple(_places({i: arrays[i] for i in sorted(group)}) for group in groups)


def _places(group: dict[int, Any]) -> Overlap:
    if (places := places_of(list(group.values()))) is None:
        raise UnsupportedError(
            "the function writes to memory that its arguments share with different dtypes; "
            "pass a copy of one",
            caller(),
        )
    return tuple((i, *place) for i, place in zip(group, places, strict=True))
