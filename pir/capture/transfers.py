"""Carries Python values from the trace to the running program's callbacks.

A *recipe* makes a value again, from a callback's operands. What is outside the call stays itself.
A new object gets a *twin* in each run, and if that is kept, later changes are made to the twin too.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, TypeAlias

from pir.capture.acting import call_at_run_time, catch_up
from pir.capture.fingerprints import Fingerprint
from pir.capture.libraries import is_fixed, is_record, is_rng, receiver
from pir.capture.variables import Choice, Deferred, Maybe, identity, needs_python, original_of, peek
from pir.dialects.cf import lists
from pir.ir import Block
from pir.ir.types import ListType
from pir.numpy._methods import FIELD, REPR
from pir.state.holders import ATOMS, CONTAINERS, MISSING, Holder, holders_of
from pir.state.journal import journal
from pir.state.performance import Performance
from pir.tracing.cells import Cell
from pir.tracing.surrogates import Surrogate
from pir.tracing.tracer import DynamicList, Tracer, active_trace, lift, value_of, wrap

Recipe: TypeAlias = Callable[[Performance, Sequence[Any]], Any]


def _constant(x: Any) -> Recipe:
    return lambda performance, operands: x


def _combined(function: Callable[..., Any], parts: Sequence[Recipe]) -> Recipe:
    return lambda *given: function(*[part(*given) for part in parts])


def blank(like: Any) -> Any:
    """An object of the same class, for the caller to fill."""
    kind: Any = type(like)
    return object.__new__(kind) if kind.__new__ is object.__new__ else copy.copy(like)


class Transfer:
    """The values of one callback. With `is_kept`, the callback may store them."""

    def __init__(self, is_kept: bool = True, is_result: bool = False) -> None:
        self.operands: list[Tracer] = []
        self.sources: list[Tracer] = []
        """What the deferred values among them were computed from."""
        self.arrays: list[Tracer] = []
        """The arrays that get twins."""
        self.keys: list[int] = []
        """The twins that last only for this callback."""
        self._is_kept, self._is_result, self._log = is_kept, is_result, journal()
        self._may_adopt = not self._log.is_reusable and active_trace().runs_once
        self._open: set[int] = set()
        self._uses = 0

    def whole(self, x: Any) -> Recipe:
        recipe = self.of(x)

        def make(performance: Performance, operands: Sequence[Any]) -> Any:
            made = recipe(performance, operands)
            for key in self.keys:
                performance.twins.pop(key, None)
            return made

        return make

    def of(self, x: Any) -> Recipe:
        if type(x) is str and FIELD.search(x):
            return self._text(x)
        if type(x) in ATOMS or x is MISSING:
            return _constant(x)
        x = peek(x)
        if isinstance(x, Tracer):
            return self._array(x) if x.is_array else self._scalar(x)
        if type(x) is Maybe:
            parts = [self.of(x.is_present), self.of(x.value)]
            return _combined(lambda is_present, value: value if is_present else None, parts)
        if type(x) is Choice:
            index, each = self.of(x.index), list(map(self.of, x.values))
            return lambda *given: each[index(*given)](*given)
        if type(x) is Deferred:
            self.sources += x.operands
            self._uses += 1
            return lambda performance, operands: performance.results[x.key]
        if isinstance(x, Surrogate):
            return self._surrogate(x)
        if self._log.is_outside(identity(x)) or is_fixed(x):
            return _constant(identity(x))
        if isinstance(x, tuple | frozenset):
            make: Any = partial((tuple if isinstance(x, tuple) else frozenset).__new__, type(x))
            return _combined(lambda *items: make(items), list(map(self.of, x)))
        if isinstance(x, slice):
            return _combined(slice, [self.of(x.start), self.of(x.stop), self.of(x.step)])
        if receiver(x) is not None:
            return _combined(getattr, [self.of(x.__self__), _constant(x.__name__)])
        if isinstance(x, BaseException):
            return _combined(partial(_exception, x), [self.of(x.args)])
        if isinstance(x, (*CONTAINERS, DynamicList)) or is_record(x):
            return self._record(x)
        return self._other(x)

    def _operand(self, x: Tracer) -> int:
        self._uses += 1
        self.operands.append(lift(x))
        return len(self.operands) - 1

    def _scalar(self, x: Tracer) -> Recipe:
        i = self._operand(x)
        if x.weak:
            return lambda performance, operands: operands[i].item()
        return lambda performance, operands: operands[i][()]

    def _text(self, text: str) -> Recipe:
        first, *rest = FIELD.split(text)
        shown = [self.of(active_trace().root.formatted[int(n)]) for n in rest[::3]]

        def fill(*values: Any) -> str:
            fields = zip(values, rest[1::3], rest[2::3], strict=True)
            return first + "".join(
                (repr(x) if spec == REPR else format(x, spec)) + after for x, spec, after in fields
            )

        return _combined(fill, shown)

    def _array(self, x: Tracer) -> Recipe:
        if x.plain is not x:
            needs_python("a traced pandas object cannot be stored; store .to_numpy() of it")
        if self._is_kept and (position := position_of(x.cell)) is not None:
            if x.mapping is not None:
                needs_python("a view of the caller's array cannot be stored; store a copy")
            self._uses += 1
            if not self._log.is_reusable:
                return _constant(x.cell.memory)
            return lambda performance, operands: performance.inputs[position]
        i, key, order = self._operand(x), array_key(x), "F" if x.layout.axes("K") == (1, 0) else "C"
        if self._is_kept and x.cell.owner.runs_once:  # type: ignore[attr-defined]
            known = self._log.escaped_arrays.setdefault(x.cell, [])
            if any(y.mapping is not x.mapping for y, _ in known):
                needs_python("two views of one array cannot both be stored; store a copy")
            known[:] = [(x, None if known else self.operands[i].value)]
            self.arrays.append(x)
        else:
            self.keys.append(key)
            if self._is_kept:
                active_trace().link(x.cell, _sentinel(), None)
        callers = self._callers_arrays(x) if self._is_kept else []

        def make(performance: Performance, operands: Sequence[Any]) -> Any:
            for flag, position in callers:
                if operands[flag]:
                    return performance.inputs[position]
            return performance.twins.setdefault(key, operands[i].copy(order))

        return make

    def _callers_arrays(self, x: Tracer) -> list[tuple[int, int]]:
        """For each caller's array that `x` may be, the operand that says so, and its place."""
        trace, found = active_trace(), []
        for cell, link in trace.linked(x.cell).items():
            if (position := position_of(cell)) is not None:
                if link is None or x.mapping is not None:
                    needs_python("this may be a view of the caller's array; store a copy")
                found.append((self._operand(wrap(trace.read(link))), position))
        return found

    def _surrogate(self, x: Surrogate) -> Recipe:
        if (original := original_of(x)) is not None:
            return _constant(original)
        if (parts := x.parts()) is None:
            needs_python(f"this {type(x).__name__} holds traced values, and cannot be stored")
        if self._is_kept:
            why = f"this {type(x).__name__} has been stored outside; change it first"
            self._log.frozen[id(vars(x))] = why
        frame, arrays = parts
        return _combined(lambda *given: frame.build(given), list(map(self.of, arrays.values())))

    def _record(self, x: Any) -> Recipe:
        log, original, uses = self._log, identity(x), self._uses
        key, holders = id(original), holders_of(original)
        if key in self._open:
            return lambda performance, operands: performance.twins[key]
        if self._is_kept and log.frozen.get(key, "").startswith(CHOSEN):
            needs_python(log.frozen[key])
        self._open.add(key)
        keys = [key, *(id(holder.target) for holder in holders)]
        log.inherit((holder.target for holder in holders), log.note(original))
        if isinstance(x, DynamicList):
            contents = [_combined(lambda rows: ((), rows), [self._rows(x)])]
        else:
            contents = list(map(self._contents, holders))
        if self._may_adopt and self._uses == uses and key not in log.escaped:
            for target in (original, *(holder.target for holder in holders)):
                log.adopt(target)
            for holder in holders:
                log.whole(holder)
            return _constant(original)
        self._uses += 1
        self._keep(original, keys)
        like = [] if isinstance(x, DynamicList) else blank(original)

        def make(performance: Performance, operands: Sequence[Any]) -> Any:
            if key not in performance.twins:
                twins = holders_of(made := blank(like))
                performance.twins.update(zip(keys, [made, *(t.target for t in twins)], strict=True))
                for twin, content in zip(twins, contents, strict=True):
                    twin.restore(*content(performance, operands))
            return performance.twins[key]

        return make

    def _keep(self, x: Any, keys: list[int]) -> None:
        log, birthplace = self._log, self._log.birthplace(x)
        if self._is_kept and (birthplace is None or birthplace.runs_once):
            log.escaped.update(dict.fromkeys(keys, x))
        elif keys[0] not in log.escaped:
            self.keys += keys
            if self._is_kept:
                why = "this object was stored outside by a traced loop or branch; change it first"
                log.frozen.update(dict.fromkeys(keys, why))

    def _contents(self, holder: Holder) -> Recipe:
        holder = self._log.whole(holder)
        keys, values = holder.keys(), [self.of(x) for x in holder.values()]
        named = _constant(keys) if type(keys) is range else self.of(tuple(keys))
        return _combined(lambda keys, *values: (keys, values), [named, *values])

    def _rows(self, items: Any) -> Recipe:
        """The elements of a traced list. Each of their fields is one operand, for all of them."""
        storage, builder = items.items[0], active_trace().builder

        def element(i: Any) -> tuple[Recipe, list[Tracer]]:
            transfer = Transfer(is_kept=False)
            return transfer.whole(storage.at(i)), transfer.operands

        def column(n: int, like: Tracer) -> int:
            if not like.type.is_static:
                needs_python("a list of arrays whose shapes depend on the data cannot be stored")
            pick = lambda i: [value_of(element(i)[1][n])]  # noqa: E731
            rows = lists.tabulate(storage.value, ListType((like.type,)), pick)
            return self._operand(wrap(lists.to_tensor(rows)))

        length = self._operand(items.length())
        with builder.inside(Block(builder)):  # only the types are wanted, so the ops are discarded
            recipe, fields = element(builder.constant(0))
        if self._is_kept:
            active_trace().mark_overlap(_sentinel(), active_trace().linked(storage.cell))
        columns = list(map(column, range(len(fields)), fields))
        return lambda performance, operands: [
            recipe(performance, [operands[n][i, ...] for n in columns])
            for i in range(operands[length])
        ]

    def _other(self, x: Any) -> Recipe:
        """A library's object is copied. A closure or an iterator can only stay itself."""
        log, key, fingerprint = self._log, id(x), Fingerprint(x)
        if key not in log.moved:
            cells = getattr(x, "__closure__", None) if type(x) is FunctionType else None
            is_traced_once = not (log.is_reusable or log.is_in_block(active_trace()))
            if type(x) is FunctionType and self._is_kept and is_traced_once:
                return _constant(self._adopted(x))
            if fingerprint.holds_tracers or (cells and Fingerprint(cells).holds_tracers):
                needs_python(f"this {type(x).__name__} holds traced values, and cannot be stored")
            is_copyable = fingerprint.text is not None and not callable(x)
            if self._may_adopt:
                return _constant(self._adopted(x))
            if not (is_copyable or self._is_kept or self._is_result):
                return _constant(x)
            if not is_copyable:
                needs_python(f"a new {type(x).__name__} cannot be made by a compiled call")
        self._uses += 1
        if is_rng(x):
            state = move(x)
        else:
            state = copy.deepcopy(x)
            self.keys.append(key)
            if self._is_kept:
                log.frozen[key] = (
                    f"this {type(x).__name__} has been stored outside; change it first"
                )

        def make(performance: Performance, operands: Sequence[Any]) -> Any:
            if key not in performance.twins:
                performance.twins[key] = copy.deepcopy(state)
            return performance.twins[key]

        return make

    def _adopted(self, x: Any) -> Any:
        log = self._log
        log.adopt(x)
        cells = getattr(x, "__closure__", None) or ()
        log.adopted |= {id(cell): cell for cell in cells if not log.is_outside(cell)}
        return x


CHOSEN = "which object this is depends on the data"


def move(generator: Any) -> Any:
    """Hand a new random generator over to the running program. Returns its state at this point."""
    log = journal()
    if id(generator) not in log.moved:
        if (birthplace := log.birthplace(generator)) and not birthplace.runs_once:
            needs_python("this random generator is made in a traced loop or branch; make it before")
        log.moved[id(generator)] = copy.deepcopy(generator)
    return log.moved[id(generator)]


def _exception(like: BaseException, args: tuple[Any, ...]) -> BaseException:
    attributes = {name: x for name, x in vars(like).items() if not name.startswith(".")}
    return exception_like(like, args, attributes)


def exception_like(like: BaseException, args: Any, attributes: dict[str, Any]) -> BaseException:
    """Its `__init__` does not run, since that may take other arguments."""
    made = type(like).__new__(type(like))
    made.args = args
    vars(made).update(attributes)
    return made


def array_key(x: Tracer) -> int:
    return id(x.mapping or x.cell)


def position_of(cell: Cell) -> int | None:
    """Where a cell's array is among `Performance.inputs`, if it is one of the caller's."""
    given, read = journal().inputs, active_trace().root.arrays.get(id(cell.memory))
    if read is not None and read.tracer.cell is cell:
        return len(given) + read.position
    return next(
        (i for i, x in enumerate(given) if x.cell is cell and cell.memory is not None), None
    )


def _sentinel() -> Cell:
    """A cell that overlaps each array whose twin cannot follow it, and so shows a write to one."""
    log, root = journal(), active_trace().root
    if log.sentinel is None:
        with root.builder.inside(root.builder.root):
            log.sentinel = Cell(root.builder.constant([0]), root)
    return log.sentinel


def evaluated(x: Any, transfer: Transfer) -> Any:
    """The real value of `x`, for which the program so far may have to run."""
    recipe, performance, key = transfer.whole(x), journal().performance, object()

    def keep(performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
        performance.results[key] = recipe(performance, operands)
        return ()

    update_twins(is_final=False)
    if transfer.operands:
        call_at_run_time(keep, transfer.operands)
    catch_up()
    return performance.results.pop(key) if transfer.operands else recipe(performance, ())


def update_twins(is_final: bool) -> None:
    """Write to the twins of arrays what has since been written to the arrays.

    That is final for the arrays of a function that returns; else it is for all that are alive.
    """
    log, trace = journal(), active_trace()
    if where := log.sentinel and trace.invalidated.get(log.sentinel):
        needs_python(f"an array is written at {where} after it was stored outside; store a copy")
    traces = [trace] if is_final else list(trace.ancestry())
    for cell, known in log.escaped_arrays.items():
        is_touched = any(
            cell in t.written or cell in t.stale or cell in t.invalidated for t in traces
        )
        ((x, sent),) = known
        if cell.owner in traces and is_touched and x.value is not sent:
            call_at_run_time(partial(_update_twin, array_key(x)), [x])
            known[0], log.stores = (x, x.value), log.stores + 1


def _update_twin(key: int, performance: Performance, operands: Sequence[Any]) -> Sequence[Any]:
    def update() -> None:
        if key in performance.twins:
            performance.twins[key][...] = operands[0]

    performance.store(update)
    return ()
