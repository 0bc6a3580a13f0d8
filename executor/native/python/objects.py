"""Values to and from Python objects, in code that runs with the GIL held.

A tensor is a NumPy array, and a list is a list of tuples. Every object made here goes at once
into a container that the context keeps, so a fault leaks none.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from executor.native.llvm.flow import counting, leave, when
from executor.native.llvm.foreign import numpy_function
from executor.native.llvm.memory import NULL, Word, copy, local
from executor.native.llvm.registers import POINTER, Reg, call, constant
from executor.native.llvm.symbols import address_of
from executor.native.runtime import heap
from executor.native.runtime.faults import propagate_failure, require_shape
from executor.native.runtime.heap import CONTEXT, python, routine
from executor.native.values.held import Held, NativeList, to_representation
from executor.native.values.positions import same_shape
from executor.native.values.tensors import Buffer, Tensor, is_small, sizes_for, stored
from pir.ir.dtypes import INT32, INT64
from pir.ir.types import ListType, TensorType, Type

_NO_ARRAYS: Mapping[int, Reg] = MappingProxyType({})
_FROM_ANY, _NEW_FROM_DESCR, _EMPTY = 69, 94, 184
_C_CONTIGUOUS, _FORCE_CAST, _ALIGNED, _WRITEABLE = 0x1, 0x10, 0x100, 0x400

# The start of NumPy's `PyArrayObject`, which is part of its ABI.
_START = object.__basicsize__ // 8
_DATA, _RANK, _SIZES = Word(_START, POINTER), Word(_START + 1, INT32), Word(_START + 2, POINTER)


@routine(POINTER, POINTER)
def keep(made: Reg) -> Reg:
    """Hand a new reference to the context, until the call ends. Null stays null."""
    with when(made == NULL):
        leave(NULL)
    status = python("PyList_Append", INT32, heap.PYTHON_OBJECTS(CONTEXT).get(), made)
    python("Py_DecRef", None, made)
    with when(status != 0):
        leave(NULL)
    return made


def checked(made: Reg) -> Reg:
    propagate_failure(made == NULL)
    return made


@routine(POINTER, POINTER, POINTER)
def as_array(given: Reg, dtype: Reg) -> Reg:
    """The object itself if it is a plain array of this dtype, and else a copy that is."""
    python("Py_IncRef", None, dtype)
    any_rank, flags = constant(0, INT32), constant(_C_CONTIGUOUS | _FORCE_CAST | _ALIGNED, INT32)
    array = call(numpy_function(_FROM_ANY), POINTER, given, dtype, any_rank, any_rank, flags, NULL)
    return keep(array)


@routine(POINTER, POINTER, INT64, POINTER, POINTER, INT64)
def new_array(dtype: Reg, rank: Reg, sizes: Reg, data: Reg, size: Reg) -> Reg:
    python("Py_IncRef", None, dtype)
    array = call(numpy_function(_EMPTY), POINTER, rank.to(INT32), sizes, dtype, constant(0, INT32))
    with when(array != NULL):
        copy(_DATA(array).get(), data, size)
    return array


def _item(sequence: Reg, position: Reg) -> Reg:
    return checked(keep(python("PySequence_GetItem", POINTER, sequence, position)))


def read_all(sequence: Reg, types: Sequence[Type], borrow: bool) -> list[Held]:
    """With `borrow`, large tensors stay where they are, and must outlive the call."""
    return [_read(_item(sequence, constant(i)), type, borrow) for i, type in enumerate(types)]


def _read(given: Reg, type: Type, borrow: bool) -> Held:
    if isinstance(type, TensorType):
        return to_representation(_read_tensor(given, type, borrow), type)
    assert isinstance(type, ListType)
    length = python("PySequence_Size", INT64, given)
    propagate_failure(length < 0)
    return NativeList.tabulate(
        type, length, lambda i: read_all(_item(given, i), type.fields, borrow)
    )


def _read_tensor(given: Reg, type: TensorType, borrow: bool) -> Tensor:
    array = checked(as_array(given, address_of(type.dtype)))
    message = f"expected a {type}, found another shape"
    require_shape(_RANK(array).get() == len(type.shape), message)
    found = [Word(axis)(_SIZES(array).get()).get() for axis in range(len(type.shape))]
    shape = sizes_for(type, found)
    require_shape(same_shape(shape, found), message)
    x = Buffer(type.dtype, shape, _DATA(array).get(), CONTEXT)
    return x.shared() if borrow else x.copied(is_small(type))


def kept_array(type: TensorType) -> Reg:
    """An array of a static type, whose elements are yet to be written."""
    sizes = _sizes(list(map(constant, type.shape)))
    return checked(keep(new_array(address_of(type.dtype), len(type.shape), sizes, NULL, 0)))


def array_over(x: Buffer) -> Reg:
    """A new reference to an array that must not outlive `x`, since it is no copy; or null."""
    kind, dtype, rank = address_of(np.ndarray), address_of(x.dtype), constant(len(x.shape), INT32)
    python("Py_IncRef", None, dtype)
    layout = rank, _sizes(x.shape), NULL, x.data, constant(_WRITEABLE, INT32)
    return call(numpy_function(_NEW_FROM_DESCR), POINTER, kind, dtype, *layout, NULL)


def data_of(array: Reg) -> Reg:
    return _DATA(array).get()


def new_tuple(values: Sequence[Held], arrays: Mapping[int, Reg] = _NO_ARRAYS) -> Reg:
    """A tuple of copies of the values. It is the last object in the context's kept list.

    `arrays` has a `kept_array` for some positions, in which the value may already lie.
    """
    made = checked(keep(python("PyTuple_New", POINTER, constant(len(values)))))
    _fill(made, values, arrays)
    return made


def _fill(container: Reg, values: Sequence[Held], arrays: Mapping[int, Reg] = _NO_ARRAYS) -> None:
    for position, x in enumerate(values):
        if isinstance(x, NativeList):
            made = python("PyList_New", POINTER, x.length)
        else:
            made = _filled(arrays[position], x) if position in arrays else _array(x)
        python("PyTuple_SetItem", INT32, container, constant(position), checked(made))
        if isinstance(x, NativeList):
            for i in counting(0, x.length):
                record = checked(python("PyTuple_New", POINTER, constant(len(x.type.fields))))
                python("PyList_SetItem", INT32, made, i, record)
                _fill(record, x.borrow(i))


def _sizes(shape: Sequence[Reg]) -> Reg:
    sizes = local(INT64, len(shape))
    for axis, size in enumerate(shape):
        Word(axis)(sizes).set(size)
    return sizes


def _filled(array: Reg, x: Tensor) -> Reg:
    assert isinstance(x, Buffer)
    with when(x.data != data_of(array)):
        copy(data_of(array), x.data, x.bytes)
    python("Py_IncRef", None, array)
    return array


def _array(x: Tensor) -> Reg:
    buffer, sizes = stored(x), _sizes(x.shape)
    array = new_array(address_of(x.dtype), len(x.shape), sizes, buffer.data, buffer.bytes)
    buffer.release()
    return array
