"""`jit`: a Python function as compiled code."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial, wraps
from numbers import Integral
from operator import is_
from typing import Any

import numpy as np

from pir.api.arguments import JitCall, Overlap, Static, declare, overlaps, read_call, statics
from pir.api.capturing import captured, no_capture
from pir.api.guards import Guards, refuse_leaks
from pir.api.results import split
from pir.api.transformed import transformation
from pir.devices import Device, common_device, foreign_device
from pir.errors import DomainError, UnsupportedError
from pir.ir.backend import backend
from pir.location import caller
from pir.numpy._eager import ProgramKey, as_inputs, compiled
from pir.numpy._tracer import stage
from pir.numpy._views import overlaid
from pir.tracing import trees
from pir.tracing.heap import Snapshot
from pir.tracing.staging import Staged
from pir.tracing.tracer import Tracer, active_trace, current_trace

_SIGNATURES_KEPT = 128
_VARIANTS_KEPT = 16
"""How many compilations to keep for one signature. They differ in their guards."""


@transformation
def jit(
    function: Callable[..., Any] | None = None,
    *,
    engine: str = "native",
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    capture: bool = True,
    check_nans: bool = False,
) -> Any:
    """Compile a function of arrays, or of tuples, lists and dicts of them.

    It is traced and compiled once for each set of shapes and dtypes, whatever the values or the
    trips they lead to. The results are NumPy arrays that the caller owns, and a write to an
    argument reaches the caller's array. `engine` is "native" or "interpreter". Inside another
    traced function, it is simply called.

    Static arguments are not traced: each value has its own compilation. Whatever is neither a
    number nor an array is static by itself. With `capture=False` it is `no_capture(function)`
    that is compiled. With `check_nans`, the first op that makes a NaN raises an error.

    Given the arrays of another array API library, it runs the interpreter on their device, and
    the results stay there.
    """
    backend().check_engine(engine)
    if function is None:
        options: Any = {"static_argnums": static_argnums, "static_argnames": static_argnames}
        return partial(jit, engine=engine, capture=capture, check_nans=check_nans, **options)
    entry = captured(function) if capture else no_capture(function)
    mark = statics(function, static_argnums, static_argnames)
    variants_of = lru_cache(_SIGNATURES_KEPT)(lambda *key: list[_Compilation]())

    @wraps(function)
    def jitted(*args: Any, **kwargs: Any) -> Any:
        if current_trace() is not None:
            return entry(*args, **kwargs)
        if mark is not None:
            args, kwargs = mark(args, kwargs)
        call = read_call(function, args, kwargs)
        variants = variants_of(*call[:3])
        for compilation in variants:
            if compilation.matches(call):
                return compilation.run(call)
        compilation = _Compilation(entry, call, engine, check_nans, capture)
        variants[:] = [compilation, *variants[: _VARIANTS_KEPT - 1]]
        return compilation.run(call)

    return jitted


class _Compilation:
    """One compiled variant. Its program returns the result's leaves, then the written arrays."""

    def __init__(
        self,
        function: Callable[..., Any],
        call: JitCall,
        engine: str,
        check_nans: bool,
        has_effects: bool,
    ) -> None:
        self._has_effects = has_effects
        static = [entry.value for entry in call.signature if isinstance(entry, Static)]
        before = Snapshot([function, *static], is_whole=False)
        self._data = [i for i, entry in enumerate(call.signature) if not isinstance(entry, Static)]
        self._shared: tuple[Overlap, ...] = ()
        staged = stage(partial(self._record, function, call, before))
        self._watched = self._overwritten
        self._overlaps = overlaps(self._originals(call), self._watched)
        # One buffer is faster than inputs that catch up with each other, and keeps `a is b`.
        self._shared = tuple(group for group in self._overlaps if group[-1][0] < len(self._data))
        if self._shared:
            before.restore()
            staged = stage(partial(self._record, function, call, before))
            self._watched = sorted({*self._watched, *self._overwritten})
            self._overlaps = overlaps(self._originals(call), self._watched)
        self._structure = staged.structure.child(0)
        program, device = staged.program, _device(call, staged)
        if before.changed():  # then it is traced again at the next call
            self._run = compiled(ProgramKey.of(program), engine, device, check_nans)
        else:
            self._run = backend().compile(program.block, engine, device, check_nans=check_nans)

    def _record(self, function: Callable[..., Any], call: JitCall, before: Snapshot) -> Any:
        trace, given = active_trace(), declare(function, call, may_overlap=True)
        trace.is_repeated, trace.preexisting = True, before.seen
        inputs = [given[i] for i in self._data]
        leaves = (call.leaves[i] for i in self._data)
        integers = {inputs[i].value: i for i, x in enumerate(leaves) if isinstance(x, Integral)}
        trace.sources.update((value, call.arrays[i].item()) for value, i in integers.items())
        for group in self._shared:
            self._share(group, inputs, given)
        args, kwargs = arguments = call.structure.unflatten(given)
        try:
            result = function(*args, **kwargs)
        finally:
            refuse_leaks(before, trace)
        _refuse_changes(arguments, given, call.structure)
        # A function that changes what it reads is traced at each call, and so has its effects.
        self._guards = Guards(before.saved if self._has_effects else before.now(), trace)
        self._integers = [
            (i, trace.sources[v]) for v, i in integers.items() if v in trace.specialized
        ]
        arrays = dict(enumerate(inputs))
        arrays.update((len(inputs) + read.position, read.tracer) for read in trace.arrays.values())
        touched = {*trace.written, *trace.stale, *trace.invalidated}
        self._written = [i for i, x in arrays.items() if x.cell in touched]
        touched |= trace.overwritten
        self._overwritten: list[int] = [i for i, x in arrays.items() if x.cell in touched]
        results: list[Any] = []
        self._rebuild = split(result, results)
        return results if self._rebuild else result, [arrays[i] for i in self._written]

    def _share(self, group: Overlap, inputs: list[Tracer], given: list[Any]) -> None:
        members, places = [inputs[i] for i, _, _ in group], [place[1:] for place in group]
        if len({(x.shape, *place) for x, place in zip(members, places, strict=True)}) == 1:
            members = [members[0]] * len(members)
        else:
            members = overlaid(members, places)
        for (i, _, _), x in zip(group, members, strict=True):
            inputs[i] = given[self._data[i]] = x

    def _originals(self, call: JitCall) -> list[Any]:
        return [call.leaves[i] for i in self._data] + self._guards.hidden

    def matches(self, call: JitCall) -> bool:
        if not self._guards.hold():
            return False
        if self._integers and any(call.arrays[i] != value for i, value in self._integers):
            return False
        return not self._watched or overlaps(self._originals(call), self._watched) == self._overlaps

    def run(self, call: JitCall) -> Any:
        hidden = self._guards.hidden
        outputs = self._run(call.arrays + as_inputs(hidden) if hidden else call.arrays)
        if self._written:
            originals, n = self._originals(call), self._structure.num_leaves
            for i, new in zip(self._written, outputs[n:], strict=True):
                _write_back(originals[i], new)
            outputs = outputs[:n]
        return self._rebuild(iter(outputs)) if self._rebuild else self._structure.unflatten(outputs)


def _device(call: JitCall, staged: Staged) -> Device | None:
    closure = "an array that it closes over"
    other = foreign_device((closure, x) for x in staged.hidden)
    return common_device([("its arguments", call.device), (closure, other)])


def _write_back(target: Any, new: Any) -> None:
    if not isinstance(target, np.ndarray) or target.flags.writeable:
        target[...] = new
    elif not np.array_equal(target, new, equal_nan=True):
        raise DomainError("the function writes to an array that is read-only", caller())


def _refuse_changes(arguments: Any, given: Sequence[Any], structure: trees.Structure) -> None:
    try:
        is_kept = all(map(is_, structure.flatten_up_to(arguments), given))
    except ValueError:
        is_kept = False
    if not is_kept:
        raise UnsupportedError(
            "the function changes a list or a dict that it was given, which cannot reach the "
            "caller; return it, having copied it first, or write into the arrays in it",
            caller(),
        )
