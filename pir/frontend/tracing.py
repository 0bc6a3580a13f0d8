"""Records what a Python function does to its arrays.

Every traced function, a loop's body too, becomes a program of its own. What it uses from around
it, a traced value or a NumPy array, becomes a hidden input of that program.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, Self

import numpy as np

from pir.dialects.builtin import declare_input
from pir.dialects.tensor.constants import CONSTANT, as_array
from pir.dialects.tensor.promotion import Weak
from pir.dialects.tensor.shapes import dims, product
from pir.errors import Error, ProgramError, TypeMismatchError
from pir.frontend.arrays import is_foreign, type_of
from pir.ir import Builder, Value
from pir.ir.definition import lookup
from pir.ir.operators import Operators
from pir.ir.types import DYNAMIC, Array, DType, TensorType, Type
from pir.location import caller
from pir.providers import provider

_CURRENT: ContextVar["Trace | None"] = ContextVar("trace", default=None)


def current_trace() -> "Trace | None":
    return _CURRENT.get()


def active_trace() -> "Trace":
    trace = _CURRENT.get()
    if trace is None:
        raise _escaped()
    return trace


def _escaped() -> Error:
    return ProgramError(
        "a traced array was used after the function that made it had returned; "
        "return it from that function instead of keeping it in a variable outside",
        caller(),
    )


class Trace:
    """One program in the making."""

    def __init__(self, numbers_vary: bool = False) -> None:
        self.builder = Builder()
        self.parent = _CURRENT.get()
        self.numbers_vary = numbers_vary
        """Whether plain numbers become hidden inputs, so that other ones need no new compile."""
        self.hidden: list[Any] = []
        """What each hidden input stands for."""
        self._captured: dict[Value, Value] = {}
        self._arrays: dict[int, tuple[Array, int, bytes, Value]] = {}
        self._others: dict[int, Value] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)
        for known in self._arrays.values():
            self._keep_if_changed(*known)

    def hide(self, source: Any, type: Type) -> Value:
        self.hidden.append(source)
        with self.builder.inside(self.builder.root):
            return declare_input(self.builder, f"hidden {len(self.hidden)}", type)

    def value(self, x: "Tracer") -> Value:
        """A traced array of this trace or of one around it, as a value of this program."""
        if x.owner is self:
            return x.value
        if self.parent is None:
            raise _escaped()
        if x.value not in self._captured:
            outer = self.parent.value(x)
            if constant := outer.made_by(CONSTANT):
                with self.builder.inside(self.builder.root):
                    inner = self.builder.create(CONSTANT, [], constant.attributes).result
            else:
                inner = self.hide(Tracer(outer, self.parent), outer.type)
            self._captured[x.value] = inner
        return self._captured[x.value]

    def array(self, array: Array) -> "Tracer":
        """An array that the function closes over. It is read at each call, not folded in."""
        if self.parent is not None:
            return self.parent.array(array)
        known = self._arrays.get(id(array))
        if known is None or self._keep_if_changed(*known):
            checked = as_array(array)
            value = self.hide(array, TensorType(checked.shape, checked.dtype))
            known = self._arrays[id(array)] = array, len(self.hidden) - 1, checked.tobytes(), value
        return Tracer(known[-1], self)

    def records(self, records: Any, type: Type) -> "Tracer":
        """A list that an earlier run made, such as a pullback's, or another library's array."""
        if self.parent is not None:
            return self.parent.records(records, type)
        if id(records) not in self._others:
            self._others[id(records)] = self.hide(records, type)
        return Tracer(self._others[id(records)], self)

    def _keep_if_changed(self, array: Array, position: int, snapshot: bytes, value: Value) -> bool:
        """An array that the function itself writes to counts as it was when it was read."""
        if as_array(array).tobytes() == snapshot:
            return False
        self.hidden[position] = np.frombuffer(snapshot, value.dtype).reshape(value.shape)
        return True


def lift(x: Any) -> "Tracer":
    """Anything array-like, as an array of the active trace."""
    trace = active_trace()
    if isinstance(x, np.ndarray):
        x = trace.array(x)
    if isinstance(x, Tracer):
        return x if x.owner is trace else Tracer(trace.value(x), trace, x.weak)
    if isinstance(x, tuple | list) and holds_arrays(x):
        return lift(provider("numpy").stack(x))
    try:
        if is_foreign(x):
            return lift(trace.records(x, type_of(x)))
        array = as_array(x)
    except Error as error:
        raise error.at(caller()) from None
    if trace.numbers_vary and array.ndim == 0:
        return Tracer(trace.hide(array, TensorType((), array.dtype)), trace, is_weak(x))
    return Tracer(trace.builder.constant(array), trace, is_weak(x))


def holds_arrays(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any(map(holds_arrays, x))
    return isinstance(x, Tracer | np.ndarray) or is_foreign(x)


def is_weak(x: Any) -> bool:
    return x.weak if isinstance(x, Tracer) else type(x) in (int, float)


def value_of(x: Any) -> Value:
    return lift(x).value


def operand_of(x: Any) -> Any:
    """`x` as `Builder.op` takes it, with a Python number still free to take on a dtype."""
    if type(x) in (int, float):
        return x
    x = lift(x)
    return Weak(x.value) if x.weak else x.value


def wrap(value: Value, weak: bool = False) -> "Tracer":
    return Tracer(value, active_trace(), weak)


def apply(name: str, *operands: Any, **attributes: Any) -> "Tracer":
    """Record the op `tensor.<name>`, which promotes its operands if it can."""
    given = map(operand_of if lookup(f"tensor.{name}").sugar else value_of, operands)
    return wrap(active_trace().builder.op(f"tensor.{name}", *given, **attributes))


def size_of(size: int | Value) -> "int | Tracer":
    return wrap(size, weak=True) if isinstance(size, Value) else size


class Tracer(Operators):
    """Stands for an array while a function is traced. Its methods are those of `pir.numpy`."""

    __slots__ = ("owner", "value", "weak")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: Value, trace: Trace, weak: bool = False) -> None:
        self.value = value
        self.owner = trace
        self.weak = weak
        """Whether it stands for a Python number, and so takes the dtype of an array beside it."""

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def shape(self) -> tuple[Any, ...]:
        """A size that is known only at run time is a traced integer."""
        if self.value.tensor.is_static:
            return self.value.shape
        return tuple(map(size_of, dims(value_of(self))))

    @property
    def size(self) -> Any:
        if self.value.tensor.is_static:
            return self.value.tensor.size
        return size_of(product(dims(value_of(self))))

    def _apply(self, name: str, *operands: Any) -> Self:
        if any(x is None or isinstance(x, str) for x in operands):
            return NotImplemented  # type: ignore[no-any-return]
        result: Any = apply(name, *operands)
        result.weak = all(map(is_weak, operands)) and result.dtype.kind in "if"
        return result  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> "Tracer":
        result: Tracer = provider("numpy")._methods.getitem(self, key)
        return result

    def __getattr__(self, name: str) -> Any:
        return provider("numpy")._methods.attribute(self, name)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return provider("numpy")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return provider("numpy")._methods.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return provider("numpy")._methods.call_function(function, args, kwargs)

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeMismatchError("an array of rank 0 has no length", caller())
        if self.value.shape[0] == DYNAMIC:
            self._not_yet("its length", "use x.shape[0], which is a traced integer")
        return self.value.shape[0]

    def __iter__(self) -> Iterator["Tracer"]:
        return iter([self[i] for i in range(len(self))])

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeMismatchError(
            "a traced array cannot be written to; use x = x.at[index].set(value)", caller()
        )

    def _not_yet(self, what: str, remedy: str) -> NoReturn:
        raise TypeMismatchError(
            f"this {self.value.type} is traced, so {what} is known only when the program runs; "
            + remedy,
            caller(),
        )

    def __bool__(self) -> NoReturn:
        self._not_yet("its truth", "use pir.cond, pir.while_loop or pir.numpy.where")

    def __index__(self) -> NoReturn:
        self._not_yet("its value", "use pir.fori_loop to count to it")

    def __float__(self) -> NoReturn:
        self._not_yet("its value", "use the functions of pir.numpy on it")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._not_yet(
            "its value",
            "use pir.numpy in place of NumPy, and pir.numpy.asarray(a)[i] to index an array by it",
        )

    def __repr__(self) -> str:
        return f"<traced {self.value.type}>"


def on_values(function: Callable[..., Value], *arrays: Any) -> Tracer:
    """Call a function of IR values, such as a dialect's, on array-likes."""
    try:
        return wrap(function(*map(value_of, arrays)))
    except Error as error:
        raise error.at(caller()) from None
