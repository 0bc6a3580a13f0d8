"""One compiled variant of a jitted function: when it may be used, and what a call of it does."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np

from pir.api import records
from pir.api.arguments import JitCall, Overlap, declare, overlaps
from pir.api.keys import Static
from pir.api.patches import Patch, as_patches
from pir.devices import Device, common_device, foreign_device
from pir.dialects.cf.callbacks import CALLBACK, name_function
from pir.errors import DomainError, Error, NeedsPythonError, UnsupportedError
from pir.forks import computed_once
from pir.ir import Program
from pir.ir.backend import backend
from pir.location import caller
from pir.numpy._eager import ProgramKey, as_inputs, as_results, runner
from pir.numpy._tracer import stage
from pir.numpy._views import overlaid
from pir.progress import doing
from pir.state.holders import ATOMS, CONTAINERS, Saved, holders_of
from pir.state.journal import OUTSIDE, Journal
from pir.state.performance import Performance, act
from pir.tracing import trees
from pir.tracing.arrays import is_plain_number
from pir.tracing.staging import Staged
from pir.tracing.tracer import Trace, Tracer, active_trace

SIGNATURES_KEPT = 128
_VARIANTS_KEPT = 16


class Options(NamedTuple):
    engine: str | None
    """With None, the program runs as any that is traced outside `jit` does."""
    check_nans: bool
    capture: bool
    is_tentative: bool = False
    """Whether to raise `Declined` for any error, and wherever tracing would have an effect."""


class Declined(Exception):
    """A tentative compilation does not serve this call, and nothing has had an effect."""


class RestartInPython(Exception):
    """The program has failed where the function has a handler, and has had no effect yet."""


def as_plain_python(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call a function as it is, and give its numbers as `jit` does."""
    result = function(*args, **kwargs)
    if not any(map(is_plain_number, trees.flatten(result)[0])):
        return result
    return trees.map_leaves(lambda x: np.asarray(x) if is_plain_number(x) else x, result)


class Compilation:
    """Its program returns the result's leaves, then the patches of the written arrays."""

    @doing("tracing")
    def __init__(
        self,
        function: Callable[..., Any],
        call: JitCall,
        options: Options,
        earlier: Sequence["Compilation"],
    ) -> None:
        self._options = options
        self._data = [i for i, entry in enumerate(call.signature) if not isinstance(entry, Static)]
        self._shared: tuple[Overlap, ...] = ()
        staged = self._stage(function, call)
        self._watched = self._overwritten
        self._overlaps = overlaps(self._originals(call), self._watched)
        # One buffer is faster than inputs that catch up with each other, and keeps `a is b`.
        self._shared = tuple(group for group in self._overlaps if group[-1][0] < len(self._data))
        if self._shared and self.obstacle is None:
            staged = self._stage(function, call)
            self._watched = sorted({*self._watched, *self._overwritten})
            self._overlaps = overlaps(self._originals(call), self._watched)
        self._structure = staged.structure.child(0)
        self._program, self._device = staged.program, _device(call, staged)
        self._patches = [Patch(i, "...") for i in self._written]
        is_numpy = all(type(self._originals(call)[i]) is np.ndarray for i in self._written)
        if self._written and is_numpy and not self._overlaps and self._device is None:
            self._program, self._patches = as_patches(self._program, self._written)
        alike = next((other for other in earlier if other.key == self.key), None)
        self._run: Any = alike._run if alike else self._compile()

    @computed_once
    def key(self) -> Hashable:
        """Equal for two that can share their machine code."""
        return ProgramKey.of(self._program), self._device

    def _compile(self) -> Any:
        engine, check_nans = self._options[:2]
        if engine is None:
            run = runner(self._program, self._device)
            return lambda inputs: as_results(run(inputs))
        return backend().compile(self._program.block, engine, self._device, check_nans=check_nans)

    def _stage(self, function: Callable[..., Any], call: JitCall) -> Staged:
        log = Journal(is_reusable=True)
        log.is_trusting = not self._options.capture
        log.is_tentative, is_eager = self._options.is_tentative, self._options.engine is None
        try:
            staged = stage(partial(self._record, function, call, log), scalars_vary=is_eager)
            if log.is_tentative and _calls_back(staged.program):
                log.give_up_guess("a callback may read an argument that has become traced")
        except Exception as error:
            if log.is_tentative and not log.has_acted:
                raise Declined from None
            if isinstance(error, NeedsPythonError) and log.has_acted:  # then it is too late
                raise UnsupportedError(error.message, error.location).with_traceback(
                    error.__traceback__
                ) from None
            raise
        self.reached = {id(x): x for x in log.outside_objects() if is_mutable_node(x)}
        """By id, the containers and records that the function found by itself."""
        self._guards = log.guards.now() if log.is_trusting else log.guards
        self.obstacle, self._has_handlers = log.obstacle, log.has_handlers and log.is_reusable
        self._performance, log.arguments, log.inputs = log.performance, (), ()
        self.has_effects = bool(log.performance.actions or log.obstacle)
        self._pairs, self.unrolled = log.identities, log.unrolled
        self._is_simple = not (self.has_effects or self._has_handlers or self._rebuild)
        self._identities = [
            (i, entry.value)
            for i, entry in enumerate(call.signature)
            if isinstance(entry, Static) and not _is_value(entry.value, self.has_effects)
        ]
        return staged

    def _record(self, function: Callable[..., Any], call: JitCall, log: Journal) -> Any:
        from pir.capture.results import split  # it is slow to import, and only tracing needs it

        trace, given = active_trace(), declare(function, call, may_overlap=True)
        trace.is_repeated, trace.journal = True, log
        inputs = [given[i] for i in self._data]
        trace.arguments = {x.value: array for x, array in zip(inputs, call.arrays, strict=True)}
        log.arguments, log.inputs = [call.leaves[i] for i in self._data], inputs
        integers = {
            inputs[i].value: i for i, x in enumerate(log.arguments) if isinstance(x, Integral)
        }
        trace.sources.update((value, call.arrays[i].item()) for value, i in integers.items())
        for group in self._shared:
            self._share(group, inputs, given)
        args, kwargs = arguments = call.structure.unflatten(given)
        copies = _note_containers(arguments, given, log)
        contents = [Saved(holder) for x in copies for holder in holders_of(x)]
        result = function(*args, **kwargs)
        _check_unchanged(copies, contents, log)
        if self._options.engine is None:
            result = records.opened(result)
        elif log.is_tentative and any(_may_hold_copy(x, log) for x in records.walk(result)):
            log.give_up_guess("it may return a record that it was given")
        results: list[Any] = []
        self._rebuild = split(result, results)
        self._integers = [
            (i, trace.sources[v]) for v, i in integers.items() if v in trace.specialized
        ]
        self._inputs = None if log.is_reusable else list(trace.arguments.values())
        self._closed_over = [] if log.is_reusable else trace.closed_over()
        log.guards.close(trace)
        return results if self._rebuild else result, self._written_arrays(trace, inputs)

    def _written_arrays(self, trace: Trace, inputs: list[Tracer]) -> list[Tracer]:
        arrays = dict(enumerate(inputs))
        arrays.update((len(inputs) + read.position, read.tracer) for read in trace.arrays.values())
        touched = {*trace.written, *trace.stale, *trace.invalidated}
        self._written = [i for i, x in arrays.items() if x.cell in touched]
        touched |= trace.overwritten
        self._overwritten: list[int] = [i for i, x in arrays.items() if x.cell in touched]
        return [arrays[i] for i in self._written]

    def _share(self, group: Overlap, inputs: list[Tracer], given: list[Any]) -> None:
        members, places = [inputs[i] for i, _, _ in group], [place[1:] for place in group]
        if len({(x.shape, *place) for x, place in zip(members, places, strict=True)}) == 1:
            members = [members[0]] * len(members)
        else:
            members = overlaid(members, places)
        for (i, _, _), x in zip(group, members, strict=True):
            inputs[i] = given[self._data[i]] = x

    def _originals(self, call: JitCall) -> list[Any]:
        """The caller's own arrays. Once tracing has acted, the inputs are copies of them."""
        return [call.leaves[i] for i in self._data] + (self._closed_over or self._guards.hidden)

    def matches(self, call: JitCall) -> bool:
        if not self._guards.hold():
            return False
        if self._integers and any(call.arrays[i] != value for i, value in self._integers):
            return False
        if self._identities and any(call.signature[i].value is not x for i, x in self._identities):
            return False
        if self._pairs:
            arrays = self._originals(call)
            if any((arrays[i] is arrays[j]) != is_one for i, j, is_one in self._pairs):
                return False
        return not self._watched or overlaps(self._originals(call), self._watched) == self._overlaps

    def run(self, call: JitCall) -> Any:
        hidden = self._guards.hidden
        inputs = self._inputs or call.arrays
        inputs = inputs + as_inputs(hidden) if hidden else inputs
        if self._is_simple and not self._written:
            return self._structure.unflatten(self._run(inputs))
        originals, performance = self._originals(call), self._performance
        if self.obstacle is None:
            performance = Performance(performance.actions)
        performance.inputs = originals
        outputs = self._run(inputs) if self._is_simple else self._perform(performance, inputs)
        n = self._structure.num_leaves
        written = iter(outputs[n:])
        for patch in self._patches:
            _write_back(originals[patch.array], *patch.take(written))
        if self._rebuild:
            return self._rebuild(performance, iter(outputs))
        return self._structure.unflatten(outputs[:n])

    def _perform(self, performance: Performance, inputs: list[Any]) -> Any:
        performance.postponed = [] if self._has_handlers else None
        try:
            with performance.running():
                outputs = self._run(inputs)
        except Error:
            if performance.postponed is None:
                raise
            raise RestartInPython from None
        performance.commit()
        return outputs


class Variants:
    """The latest compilations for one signature. They differ in their guards."""

    def __init__(self) -> None:
        self.compilations: list[Compilation] = []

    def keep(self, compilation: Compilation) -> None:
        self.compilations = [compilation, *self.compilations[: _VARIANTS_KEPT - 1]]


def _is_value(x: Any, has_effects: bool) -> bool:
    """Whether another static argument with an equal key would do as well as this one."""
    if type(x) in ATOMS or isinstance(x, Number | np.dtype | np.generic):
        return True
    if isinstance(x, tuple | frozenset):
        return all(_is_value(part, has_effects) for part in x)
    if dataclasses.is_dataclass(type(x)) and type(x).__dataclass_params__.frozen:
        return all(_is_value(getattr(x, f.name, None), has_effects) for f in dataclasses.fields(x))
    return not has_effects and (type(x) in (list, dict, slice) or hasattr(x, "__self__"))


def _device(call: JitCall, staged: Staged) -> Device | None:
    closure = "an array that it closes over"
    other = foreign_device((closure, x) for x in staged.hidden)
    return common_device([("its arguments", call.device), (closure, other)])


def _write_back(target: Any, key: Any, new: Any) -> None:
    if not isinstance(target, np.ndarray) or target.flags.writeable:
        target[key] = new
    elif not np.array_equal(target[key], new, equal_nan=True):
        raise DomainError("the function writes to an array that is read-only", caller())


def is_mutable_node(x: Any) -> bool:
    return isinstance(x, CONTAINERS) or records.is_record(x)


def _calls_back(program: Program) -> bool:
    """Whether the program calls a function of the user's, as opposed to replaying an effect."""
    names = (op.attributes["function"] for op in program.walk() if op.definition is CALLBACK)
    return any(name != name_function(act) for name in names)


def _note_containers(tree: Any, leaves: list[Any], log: Journal) -> list[Any]:
    """The function gets copies of the lists, dicts and opened records in its arguments."""
    for leaf in leaves:
        log.note(leaf, OUTSIDE)
    nodes = records.walk(tree, set(map(id, leaves)))
    copies = [log.made(x) for x in nodes if not isinstance(x, tuple | None)]
    log.stand_ins = set(map(id, copies))
    return copies


def _may_hold_copy(x: Any, log: Journal) -> bool:
    """Whether a node of the result is an argument's copy, or a new object that hides its parts."""
    is_open = is_mutable_node(x) or isinstance(x, tuple | Tracer) or records.is_data(x)
    return id(x) in log.stand_ins or not (is_open or log.is_outside(x))


def _check_unchanged(copies: list[Any], contents: list[Saved], log: Journal) -> None:
    if any(map(log.is_visible, copies)) or not all(map(Saved.is_current, contents)):
        raise NeedsPythonError(
            "it changes or stores a list or a dict that it was given; "
            "work on a copy, or write into the arrays in it",
            caller(),
        )
