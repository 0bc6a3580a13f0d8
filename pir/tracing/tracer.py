"""Records what a Python function does to its arrays.

Every traced function, a loop's body too, becomes a program of its own. What it uses from around
it, a traced value or a NumPy array, becomes a hidden input of that program.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pir.devices import is_foreign
from pir.dialects.builtin import declare_input
from pir.dialects.tensor.constants import CONSTANT, as_array
from pir.dialects.tensor.layout import stack
from pir.dialects.tensor.promotion import WEAK_TYPES, Weak, promote
from pir.dialects.tensor.shapes import dims, product
from pir.errors import Error, ProgramError, located
from pir.ir import Value
from pir.ir.definition import lookup
from pir.ir.dtypes import DType
from pir.ir.operators import Operators
from pir.ir.types import Array, TensorType, Type
from pir.location import caller
from pir.scopes import setting
from pir.tracing.arrays import has_own_meaning, loses_meaning, type_of
from pir.tracing.cells import Cell, CellStore
from pir.tracing.layouts import Layout

_CURRENT: ContextVar["Trace | None"] = ContextVar("trace", default=None)
current_trace = _CURRENT.get

MAX_COUNT = 2.0**62
"""The bound of a loop counter. No program runs long enough to count from here to an overflow."""


def active_trace() -> "Trace":
    trace = _CURRENT.get()
    if trace is None:
        raise _escaped()
    return trace


def untraced() -> AbstractContextManager[None]:
    """Leave the trace for a `with` block, in which code then runs as it would outside."""
    return setting(_CURRENT, None)


def _escaped() -> Error:
    return ProgramError(
        "a traced array was used after the function that made it had returned; "
        "return it from that function instead of keeping it in a variable outside",
        caller(),
    )


class Trace(CellStore):
    """The state of tracing one function, or one block of it, into a program."""

    def __init__(self, tracer_class: "type[Tracer]", scalars_vary: bool = False) -> None:
        super().__init__(_CURRENT.get())
        self.tracer_class = tracer_class
        self.root: Trace = self if self.parent is None else self.parent.root
        self.scalars_vary = scalars_vary
        """Whether plain numbers become hidden inputs, so that new values need no new compile."""
        self.hidden: list[Any] = []
        """The array or outer tracer that each hidden input stands for."""
        self.sources: dict[Value, Any] = {}
        """The same by input, plus the integer arguments of `jit`: what `static_value` may read."""
        self.specialized: set[Value] = set()
        """The inputs that `static_value` did read. The program is valid only for their values."""
        self.sizes: dict[Value, Any] = {}
        """Of those, the integers that a size was computed from, with their values."""
        self.varying: Collection[Cell] = ()
        """The outer arrays that a loop is known to write to, and that are so not static in it."""
        self.arrays: dict[int, _ClosedOver] = {}
        self.guarded: dict[int, Array] = {}
        """Arrays that uncaptured code could read. It may have computed constants from them."""
        self.formatted: list[Tracer] = []
        """The arrays that were formatted into strings."""
        self.is_repeated = False
        """Whether what is traced once here may run any number of times."""
        self.arguments: dict[Value, Any] | None = None if self.parent else {}
        """The array or outer tracer for each argument, if this runs exactly once where it is."""
        self.journal: Any = None
        """In the root, capture's log of Python's state."""
        self.has_growing_ints = False
        """Whether it records powers or products of Python ints, which soon outgrow 64 bits."""
        self.has_reordered_arguments = False
        """Whether an argument is a row-major copy of an array that may have had another order."""
        self.duplicates: dict[int, tuple[Any, list[Any]]] = {}
        """By an object's id, the copies of it that a captured branch or loop has made."""
        self._externals: dict[int, Value] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        with setting(_CURRENT, self):
            yield
        for read in self.arrays.values():
            self._freeze_if_changed(read)

    def wrap(self, value: Value, weak: bool = False, bound: float = MAX_COUNT) -> "Tracer":
        """A new array of this trace, which holds this value."""
        return self.tracer_class(value, self, weak, bound)

    @property
    def runs_once_in_parent(self) -> bool:
        return self.arguments is not None

    @property
    def runs_once(self) -> bool:
        """Whether what is traced here runs exactly once in a call of the outermost function."""
        return all(trace.runs_once_in_parent for trace in self.ancestry())

    def add_hidden(self, source: Any, type: Type) -> Value:
        self.hidden.append(source)
        with self.builder.inside(self.builder.root):
            value = declare_input(self.builder, f"hidden {len(self.hidden)}", type)
        self.sources[value] = source
        return value

    def import_cell(self, cell: Cell) -> Value:
        if self.parent is None:
            raise _escaped()
        outer = self.parent.read(cell)
        if (constant := outer.made_by(CONSTANT)) and not (cell.is_mutable and self.is_repeated):
            with self.builder.inside(self.builder.root):
                return self.builder.create(CONSTANT, [], constant.attributes).result
        return self.add_hidden(self.parent.wrap(outer), outer.type)

    def array(self, array: Array, may_have_changed: bool = True) -> "Tracer":
        """The tracer of a closed-over array. It is an input, read at each call, not a constant."""
        root, read = self.root, self.root.arrays.get(id(array))
        if read is None or (may_have_changed and root._freeze_if_changed(read)):
            if has_own_meaning(array):
                raise loses_meaning(array)
            checked = as_array(array)
            tracer = root.wrap(root.add_hidden(array, TensorType(checked.shape, checked.dtype)))
            tracer.cell.stand_for(array)
            read = _ClosedOver(array, len(root.hidden) - 1, checked.tobytes(), tracer)
            root.arrays[id(array)] = read
        return read.tracer

    def closed_over(self) -> list[Any]:
        """`hidden`, with the caller's own array where an input has become a copy of one."""
        own = {read.position: read.array for read in self.arrays.values()}
        return [own.get(position, x) for position, x in enumerate(self.hidden)]

    def external(self, records: Any, type: Type) -> "Tracer":
        """A hidden input for an object that cannot change, such as a pullback's records."""
        root = self.root
        if id(records) not in root._externals:
            root._externals[id(records)] = root.add_hidden(records, type)
        return root.wrap(root._externals[id(records)])

    def _freeze_if_changed(self, read: "_ClosedOver") -> bool:
        """If untraced code has written to a closed-over array, pin the input to its old value."""
        if as_array(read.array).tobytes() == read.contents:
            return False
        value = read.tracer.cell.initial
        kept = np.frombuffer(read.contents, value.dtype).reshape(value.shape)
        self.hidden[read.position] = self.sources[value] = kept
        read.tracer.cell.memory = None
        return True


class _ClosedOver(NamedTuple):
    array: Array
    position: int
    contents: bytes
    tracer: "Tracer"


def lift(x: Any) -> "Tracer":
    """A new tracer in the active trace, holding the current value of any array-like."""
    trace = active_trace()
    if isinstance(x, np.ndarray):
        x = trace.array(x)
    if isinstance(x, Tracer):
        copy = trace.wrap(x.value, x.weak, x.bound)
        copy.is_negation = x.is_negation and x.cell.owner is trace
        return copy
    x = x[0] if is_dynamic(x) else x
    if isinstance(x, DynamicList):
        return x.stacked()
    if isinstance(x, tuple | list) and contains_arrays(x):
        return on_values(lambda *rows: stack(promote(trace.builder, rows), 0), *x)
    if has_own_meaning(x):
        raise loses_meaning(x)
    try:
        if is_foreign(x):
            return lift(trace.external(x, type_of(x)))
        array = as_array(x)
    except Error as error:
        raise error.at(caller()) from None
    if trace.scalars_vary and array.ndim == 0:
        value = trace.add_hidden(array, TensorType((), array.dtype))
    else:
        value = trace.builder.constant(array)
    return trace.wrap(value, is_weak(x), abs(x) if type(x) is int else MAX_COUNT)


def elements_of(x: Any) -> Any:
    """`x` without any meaning of its own, for the places where NumPy reads only its elements."""
    if isinstance(x, Tracer):
        return x.plain
    return np.asarray(x) if has_own_meaning(x) else x


class DynamicList:
    """A list whose length is known only at run time. `pir.capture.lists` implements it."""

    items: list[Any]
    row: Any
    is_storage = False
    """Whether it stands inside a Python list, in place of all the elements."""

    def proxy(self, items: list[Any]) -> "DynamicList":
        raise NotImplementedError

    def stacked(self) -> "Tracer":
        raise NotImplementedError


def is_dynamic(x: Any) -> bool:
    """Whether `x` is a Python list whose elements have moved into a list of the IR."""
    return type(x) is list and bool(x) and isinstance(x[0], DynamicList) and x[0].is_storage


def contains_arrays(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any(map(contains_arrays, x))
    return isinstance(x, Tracer | np.ndarray | DynamicList) or is_foreign(x)


def is_weak(x: Any) -> bool:
    return x.weak if isinstance(x, Tracer) else type(x) in WEAK_TYPES


def value_of(x: Any) -> Value:
    if isinstance(x, Tracer):
        active_trace()
        return x.value
    return lift(x).value


def operand_of(x: Any) -> Any:
    """Convert `x` to an operand of `Builder.op`. A Python number stays weakly typed."""
    if type(x) in WEAK_TYPES:
        return x
    x = lift(x)
    return Weak(x.value) if x.weak else x.value


def wrap(value: Value, weak: bool = False) -> "Tracer":
    return active_trace().wrap(value, weak)


def apply(name: str, *operands: Any, **attributes: Any) -> "Tracer":
    """Record the op `tensor.<name>`, which promotes its operands if it can."""
    given = map(operand_of if lookup(f"tensor.{name}").sugar else value_of, operands)
    result = wrap(active_trace().builder.op(f"tensor.{name}", *given, **attributes))
    result.is_negation = name == "negative"
    return result


def size_of(size: int | Value) -> "int | Tracer":
    return wrap(size, weak=True) if isinstance(size, Value) else size


class Tracer(Operators):
    """Stands for an array or a number while a function is traced.

    This class holds the state. Each trace is given a subclass that adds the operators and methods.
    """

    __slots__ = ("bound", "cell", "is_negation", "mapping", "type", "weak")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: Value, trace: Trace, weak: bool = False, bound: float = MAX_COUNT):
        self.cell = Cell(value, trace)
        self.mapping: Any = None
        """For a view, how it maps into its base array, whose cell it shares."""
        self.type: Any = value.type
        self.weak = weak
        """Whether it stands for a Python number, and so takes the dtype of an array beside it."""
        self.bound = bound
        """If it stands for a Python int, an upper bound on its magnitude."""
        self.is_negation = False
        """Whether it was written as `-k`, which makes `2 ** -k` a float."""

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Self: ...
        def __setitem__(self, key: Any, values: Any) -> None: ...

    @property
    def is_array(self) -> bool:
        """Whether it is an array, which `+=` updates in place, and not a scalar."""
        return self.cell.is_mutable

    @is_array.setter
    def is_array(self, is_array: bool) -> None:
        self.cell.is_mutable = is_array

    @property
    def layout(self) -> Layout:
        layout: Layout = (self.mapping or self.cell).layout
        return layout

    @property
    def plain(self) -> "Tracer":
        """The array of its elements. That is itself, unless it stands for more than an array."""
        return self

    def alias(self) -> Self:
        """Another object for the same array."""
        made = object.__new__(type(self))
        made.cell, made.mapping, made.type = self.cell, self.mapping, self.type
        made.weak, made.bound, made.is_negation = self.weak, self.bound, False
        return made

    @property
    def value(self) -> Value:
        """Its current contents, as a value of the active trace."""
        trace = _CURRENT.get()
        if trace is None:
            return self.cell.initial
        value: Value = trace.read(self.cell) if self.mapping is None else self.mapping.read()
        return value

    @property
    def dtype(self) -> DType:
        dtype: DType = self.type.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return len(self.type.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        """A size that is known only at run time is a traced integer."""
        if self.type.is_static:
            return tuple(self.type.shape)
        return tuple(map(size_of, dims(value_of(self))))

    @shape.setter
    def shape(self, shape: Any) -> None:
        self.set_shape(shape)

    @property
    def size(self) -> Any:
        return self.type.size if self.type.is_static else size_of(product(dims(value_of(self))))

    def __pos__(self) -> Any:
        return lift(self)

    def __copy__(self, memo: Any = None) -> "Tracer":
        made = lift(self)
        made.is_array, made.cell.layout = self.is_array, self.layout.copied("K")
        return made

    __deepcopy__ = __copy__

    def __iter__(self) -> Iterator["Tracer"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced {self.type}>"


@located
def on_values(function: Callable[..., Value], *arrays: Any) -> Tracer:
    """Call a function of IR values, such as a dialect's, on array-likes."""
    return wrap(function(*map(value_of, arrays)))
