"""`jit` and `trace`: a Python function as compiled code, or as a program."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial, wraps
from numbers import Integral
from operator import is_
from typing import Any

import numpy as np

from pir.dialects.builtin import INPUT
from pir.errors import DomainError, ProgramError, UnsupportedError
from pir.frontend import trees
from pir.frontend.arguments import Call, Overlap, Static, declare, overlaps, read_call, statics
from pir.frontend.assumptions import Assumptions, refuse_leaks
from pir.frontend.eager import Text, exact, foreign_device
from pir.frontend.heap import Snapshot
from pir.frontend.staging import Staged, captured, no_capture, stage
from pir.frontend.tracing import Listed, Tracer, active_trace, current_trace
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.types import Array
from pir.location import caller
from pir.providers import provider

_SIGNATURES_KEPT = 128
_VARIANTS_KEPT = 16
"""For one signature: they differ in what they assume, such as the value of a global."""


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
    provider("engines").check_engine(engine)
    if function is None:
        options: Any = {"static_argnums": static_argnums, "static_argnames": static_argnames}
        return partial(jit, engine=engine, capture=capture, check_nans=check_nans, **options)
    entry = captured(function) if capture else no_capture(function)
    mark = statics(function, static_argnums, static_argnames)
    compile = partial(_compile, engine, check_nans)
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
            if compilation.suits(call):
                return compilation.run(call)
        compilation = _Compilation(entry, call, compile, capture)
        variants[:] = [compilation, *variants[: _VARIANTS_KEPT - 1]]
        return compilation.run(call)

    return jitted


class _Compilation:
    """The program gives the leaves of the result, and then the arrays that were written."""

    def __init__(
        self, function: Callable[..., Any], call: Call, compile: Any, has_effects: bool
    ) -> None:
        self._has_effects = has_effects
        static = [entry.value for entry in call.signature if isinstance(entry, Static)]
        before = Snapshot([function, *static], is_whole=False)
        self._data = [i for i, entry in enumerate(call.signature) if not isinstance(entry, Static)]
        self._shared: tuple[Overlap, ...] = ()
        staged = stage(partial(self._record, function, call, before))
        if shared := overlaps(self._originals(call), self._written):
            before.restore()
            self._shared = shared
            staged = stage(partial(self._record, function, call, before))
        self._orders = self._orders_of(call)
        self._structure = staged.structure.child(0)
        if before.changed():  # then it is traced again at the next call, and may come out the same
            compile = partial(_compile_once, compile, Text.of(staged.program))
        self._run = compile(staged, call.device)

    def _record(self, function: Callable[..., Any], call: Call, before: Snapshot) -> Any:
        trace, given = active_trace(), declare(function, call)
        trace.is_repeated, trace.outside = True, before.seen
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
        self._assumptions = Assumptions(before.kept if self._has_effects else before.now(), trace)
        self._integers = [
            (i, trace.sources[v]) for v, i in integers.items() if v in trace.consulted
        ]
        arrays = dict(enumerate(inputs))
        arrays.update((len(inputs) + read.position, read.tracer) for read in trace.arrays.values())
        touched = {*trace.written, *trace.behind, *trace.spoiled}
        self._written = [i for i, x in arrays.items() if x.cell in touched]
        self._has_writes = bool(touched)
        results: list[Any] = []
        self._rebuild = _split(result, results)
        return results if self._rebuild else result, [arrays[i] for i in self._written]

    def _share(self, group: Overlap, inputs: list[Tracer], given: list[Any]) -> None:
        if any(i >= len(inputs) for i, _, _ in group):
            raise UnsupportedError(
                "the function writes to memory that it also reaches through an array that it "
                "closes over; pass both arrays as arguments",
                caller(),
            )
        members, places = [inputs[i] for i, _, _ in group], [place[1:] for place in group]
        if len({(x.shape, *place) for x, place in zip(members, places, strict=True)}) == 1:
            members = [members[0]] * len(members)
        else:
            members = provider("numpy")._methods.overlaid(members, places)
        for (i, _, _), x in zip(group, members, strict=True):
            inputs[i] = given[self._data[i]] = x

    def _originals(self, call: Call) -> list[Any]:
        return [call.leaves[i] for i in self._data] + self._assumptions.hidden

    def _orders_of(self, call: Call) -> list[bool]:
        """Whether a reshape is a view depends on these."""
        return [x.flags.c_contiguous for x in call.leaves if isinstance(x, np.ndarray)]

    def suits(self, call: Call) -> bool:
        if not self._assumptions.hold():
            return False
        if self._integers and any(call.arrays[i] != value for i, value in self._integers):
            return False
        if self._has_writes and self._orders_of(call) != self._orders:
            return False
        return not self._written or overlaps(self._originals(call), self._written) == self._shared

    def run(self, call: Call) -> Any:
        hidden = self._assumptions.hidden
        outputs = self._run(call.arrays + exact(hidden) if hidden else call.arrays)
        if self._written:
            originals, n = self._originals(call), self._structure.num_leaves
            for i, new in zip(self._written, outputs[n:], strict=True):
                _write_back(originals[i], new)
            outputs = outputs[:n]
        return self._rebuild(iter(outputs)) if self._rebuild else self._structure.unflatten(outputs)


def _compile(engine: str, check_nans: bool, staged: Staged, device: Any) -> Any:
    closure = "an array that it closes over"
    devices, other = provider("devices"), foreign_device((closure, x) for x in staged.hidden)
    device = devices.common_device([("its arguments", device), (closure, other)])
    if device is devices.RANKS:
        return provider("distributed").compile_program(
            staged.program, engine, check_nans=check_nans
        )
    if device and check_nans:
        raise UnsupportedError("check_nans works on NumPy arrays only", caller())
    if device:
        return devices.compile_program(staged.program, device)
    return provider("engines").compile_program(staged.program, engine, check_nans=check_nans)


@lru_cache(_VARIANTS_KEPT)
def _compilers(compile: Any, text: Text, device: Any) -> list[Any]:
    return []


def _compile_once(compile: Any, text: Text, staged: Staged, device: Any) -> Any:
    if not (made := _compilers(compile, text, device)):
        made.append(compile(staged, device))
    return made[0]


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


_Rebuild = Callable[[Iterator[Any]], Any]


def _split(tree: Any, arrays: list[Any]) -> _Rebuild | None:
    """Collect a result's arrays. If it is more than a pytree of them, say how to make it again."""
    leaves, structure = trees.flatten(tree)
    parts = [_split_leaf(leaf, arrays) for leaf in leaves]
    if all(part is next for part in parts):
        return None
    return lambda outputs: structure.unflatten([part(outputs) for part in parts])


def _split_leaf(leaf: Any, arrays: list[Any]) -> _Rebuild:
    if isinstance(leaf, str):
        return lambda outputs: leaf
    if not dataclasses.is_dataclass(leaf) or isinstance(leaf, type):
        arrays.append(leaf)
        return (lambda outputs: list(next(outputs))) if isinstance(leaf, Listed) else next
    fields = {field.name: getattr(leaf, field.name) for field in dataclasses.fields(leaf)}
    rebuild = _split([fields, ""], arrays)

    def instance(outputs: Iterator[Any]) -> Any:
        made = copy.copy(leaf)
        for name, value in rebuild(outputs)[0].items():  # type: ignore[misc]
            object.__setattr__(made, name, value)
        return made

    return instance


def trace(function: Callable[..., Any], *example_args: Any) -> Program:
    """The program that a function amounts to, for arguments of these shapes and dtypes.

    Its inputs have the names of the function's parameters, and its outputs are out0, out1, and so
    on. It stands alone: the arrays that the function closes over are constants in it.
    """
    entry, call = captured(function), read_call(function, example_args, {})

    def record() -> Any:
        active_trace().is_repeated = True
        return entry(*call.structure.unflatten(declare(function, call))[0])

    return standalone(stage(record))


def standalone(staged: Staged) -> Program:
    """The program, with constants in place of its hidden inputs."""
    if not all(isinstance(x, np.ndarray) for x in staged.hidden):
        raise ProgramError("expected a function that closes over NumPy arrays only", caller())
    hidden = list(staged.program.inputs.values())[len(staged.program.inputs) - len(staged.hidden) :]
    return _Embedder(dict(zip(hidden, staged.hidden, strict=True))).run(staged.program)


class _Embedder(Rewriter):
    def __init__(self, arrays: dict[Value, Array]) -> None:
        super().__init__(Builder())
        self.arrays = arrays

    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is INPUT and op.result in self.arrays:
            return [self.builder.constant(self.arrays[op.result])]
        return super().copy(op)
