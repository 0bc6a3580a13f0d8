"""The routines that all compiled programs share, and the structures that they work on.

Large tensors and lists live in blocks with a count of references. A block that is released goes
to the free list of its size, so a loop whose shapes do not change allocates nothing after its
first trips, and a second call meets no page faults. All of it belongs to one context, which one
call uses at a time: after a fault the context frees every block, and nothing need be unwound.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from executor.native.llvm import flow
from executor.native.llvm.code import module, writing
from executor.native.llvm.flow import branch, counting, leave, rarely, repeat, when
from executor.native.llvm.foreign import python_function
from executor.native.llvm.loader import MachineCode, ObjectCode, compile_module
from executor.native.llvm.machine import compiler_identity, new_module
from executor.native.llvm.memory import NULL, Word, copy, load, offset, store
from executor.native.llvm.registers import POINTER, Operand, Reg, alike, call, constant, select
from executor.native.llvm.symbols import address_of, function_symbol
from executor.native.runtime import system
from pir.cache import recall
from pir.ir.dtypes import BOOL, INT32, INT64, DType

# The header of a block. A list's records each start with `OWNERS` pointers to other blocks.
REFERENCES, BYTES, FILLED, STRIDE, OWNERS, _SIZE_CLASS = map(Word, range(6))
_NEXT_FREE, _NEXT_BLOCK = Word(6, POINTER), Word(7, POINTER)
HEADER_BYTES = 64
NEVER_RELEASED = 1 << 60

# A context starts with the header of an empty block that is never freed. That block serves as
# the owner of borrowed memory, and as the storage of an empty list.
FAULT, TRIP, PROGRESS, BYTES_IN_USE, LIMIT, IS_CANCELLED, _NEXT_POLL = map(Word, range(8, 15))
PYTHON_OBJECTS, _BLOCKS = Word(15, POINTER), Word(16, POINTER)
DEPTH, STACK_FLOOR = Word(17), Word(18)
"""How many calls are under way, and the lowest address that their frames may reach."""
STACK_RESERVE, FRAME_BOUND = Word(19), Word(20)
"""The bytes of stack that the running program leaves for libraries, and may take itself."""
WARNING = Word(21)
"""Where there is no Python to warn, the number of a fault that does not stop the call."""
POOL_WORDS = range(24, 56)
DETAILS, _FREE = Word(56), Word(192, POINTER)
MAX_DETAILS = _FREE.number - DETAILS.number
_SIZE_CLASSES = 256
CONTEXT_WORDS = _FREE.number + _SIZE_CLASSES

CONTEXT = Reg("%p0", POINTER)
"""The first parameter of every function that can allocate or fail."""

_POLL_NANOSECONDS = 50_000_000
_ASSUMED_ROOM = 1 << 18
"""What recursion may take where the system does not say where the stack ends."""


def contents(block: Reg) -> Reg:
    return offset(block, HEADER_BYTES)


def python(name: str, result: DType | None, *arguments: Reg) -> Reg:
    """Call a function of Python's C API."""
    return call(python_function(name), result, *arguments)


class Routine:
    """A function of the runtime. Calling it writes a call, with the context put first."""

    def __init__(
        self, result: DType | None, parameters: Sequence[DType], body: Callable[..., Reg | None]
    ) -> None:
        self._name = f"pir.{body.__name__}"
        self._result, self._parameters, self._body = result, parameters, body
        self._address = 0

    def define(self) -> None:
        parameters = [constant(0, dtype) for dtype in (POINTER, *self._parameters)]
        linkage = "internal" if module().target.is_standalone else ""
        flow.define(
            self._name, parameters, lambda _, *given: self._body(*given), linkage, "noinline"
        )

    def __call__(self, *arguments: Operand) -> Reg:
        return self.call_in(CONTEXT, *arguments)

    def call_in(self, context: Reg, *arguments: Operand) -> Reg:
        return call(self._symbol(), self._result, context, *(alike(x)[0] for x in arguments))

    def _symbol(self) -> str:
        return f"@{self._name}" if self in module().symbols else function_symbol(self._name, self)

    @property
    def pointer(self) -> Reg:
        """For use within the runtime."""
        return Reg(self._symbol(), POINTER)

    def address(self) -> int:
        self._address = self._address or _compiled().address(self._name)
        return self._address

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self._name.removeprefix("pir."),)


_ROUTINES: dict[str, Routine] = {}


def _named(name: str) -> Routine:
    return _ROUTINES[name]


def routine(result: DType | None, *parameters: DType) -> Callable[[Callable[..., Any]], Routine]:
    def register(body: Callable[..., Any]) -> Routine:
        assert body.__name__ not in _ROUTINES
        return _ROUTINES.setdefault(body.__name__, Routine(result, parameters, body))

    return register


_COMPILED: list[MachineCode] = []


def _compiled() -> MachineCode:
    def build() -> ObjectCode:
        with writing(new_module()) as text:
            text.symbols.update(dict.fromkeys(_ROUTINES.values()))
            for each in _ROUTINES.values():
                each.define()
        return compile_module(text)

    if not _COMPILED:
        code = recall(None, ["runtime", [*_ROUTINES], compiler_identity()], build)
        _COMPILED.append(MachineCode(code))  # if threads race, all use the first
    return _COMPILED[0]


def retain(block: Reg) -> None:
    REFERENCES(block).add(1)


def _rounded(size: Reg) -> tuple[Reg, Reg]:
    """The class of a size, and the largest size in that. They go four to an octave."""
    last = select(size < 64, 63, size - 1)
    shift = 61 - call("llvm.ctlz.i64", INT64, last, constant(True, BOOL))
    return shift * 4 + (last >> shift), ((last >> shift) + 1) << shift


@routine(POINTER, INT64)
def allocate(size: Reg) -> Reg:
    """A block of at least `size` bytes with one reference, or null."""
    size_class, size = _rounded(size)
    free = _FREE(CONTEXT, size_class)
    with when(rarely(free.get() == NULL)):
        block = _new_block(size)
        with when(block == NULL):
            trim(constant(False, BOOL))
            leave(_register(_new_block(size), size, size_class))
        leave(_register(block, size, size_class))
    block = free.get()
    free.set(_NEXT_FREE(block).get())
    REFERENCES(block).set(1)
    return block


def _may_hold(more: Reg) -> Reg:
    return BYTES_IN_USE(CONTEXT).get() + more <= LIMIT(CONTEXT).get()


def _new_block(size: Reg) -> Reg:
    start = lambda: [system.allocate(size + HEADER_BYTES)]  # noqa: E731
    return branch(_may_hold(size), start, lambda: [NULL])[0]


def _register(block: Reg, size: Reg, size_class: Reg) -> Reg:
    with when(block != NULL):
        REFERENCES(block).set(1)
        BYTES(block).set(size)
        FILLED(block).set(0)
        _SIZE_CLASS(block).set(size_class)
        _NEXT_BLOCK(block).set(_BLOCKS(CONTEXT).get())
        _BLOCKS(CONTEXT).set(block)
        BYTES_IN_USE(CONTEXT).add(size)
    return block


@routine(None, BOOL)
def trim(everything: Reg) -> None:
    """Give the free blocks back to the system, or all of them."""

    def visit(link: Reg) -> list[Reg]:
        block = load(link, POINTER)

        def drop() -> list[Reg]:
            store(link, _NEXT_BLOCK(block).get())
            BYTES_IN_USE(CONTEXT).add(-BYTES(block).get())
            system.free(block, BYTES(block).get() + HEADER_BYTES)
            return [link]

        is_free = everything | (REFERENCES(block).get() == 0)
        (link,) = branch(is_free, drop, lambda: [_NEXT_BLOCK(block).pointer])
        return [load(link, POINTER) != NULL, link]

    repeat(_BLOCKS(CONTEXT).get() != NULL, [_BLOCKS(CONTEXT).pointer], visit)
    for size_class in counting(0, _SIZE_CLASSES):
        _FREE(CONTEXT, size_class).set(NULL)


def _owned(block: Reg, start: Operand, stop: Reg) -> Iterator[Reg]:
    """The blocks that these records of a list refer to."""
    for i in counting(start, stop):
        record = offset(contents(block), i * STRIDE(block).get())
        for field in counting(0, OWNERS(block).get()):
            yield load(offset(record, field, POINTER), POINTER)


def _truncate(block: Reg, length: Operand) -> None:
    for owned in _owned(block, length, FILLED(block).get()):
        release(owned)


@routine(None, POINTER)
def release(block: Reg) -> None:
    with when(REFERENCES(block).add(-1) == 0):
        with when(rarely(FILLED(block).get() != 0)):
            _truncate(block, 0)
            FILLED(block).set(0)
        free = _FREE(CONTEXT, _SIZE_CLASS(block).get())
        _NEXT_FREE(block).set(free.get())
        free.set(block)


@routine(POINTER, POINTER, INT64)
def recycle(block: Reg, size: Reg) -> Reg:
    """Reuse a block whose last reference is about to be released, or else allocate a new one."""
    with when(REFERENCES(block).get() == 1):
        retain(block)
        leave(block)
    return allocate(size)


@routine(INT64, INT64)
def free_size(least: Reg) -> Reg:
    """The size of the smallest free block that has at least this many bytes, or 0."""
    for size_class in counting(_rounded(least)[0], _SIZE_CLASSES):
        block = _FREE(CONTEXT, size_class).get()
        with when(block != NULL):
            leave(BYTES(block).get())
    return constant(0)


@routine(POINTER, POINTER, INT64)
def enlarge(block: Reg, size: Reg) -> Reg:
    """An unshared block with more room and the same contents, if that takes no copy; else null."""
    (size_class, size), old = _rounded(size), BYTES(block).get()
    with when(~system.is_mapped(old + HEADER_BYTES) | ~_may_hold(size - old)):
        leave(NULL)

    def follow(link: Reg) -> list[Reg]:
        link = _NEXT_BLOCK(load(link, POINTER)).pointer
        return [load(link, POINTER) != block, link]

    (link,) = repeat(_BLOCKS(CONTEXT).get() != block, [_BLOCKS(CONTEXT).pointer], follow)
    moved = system.extend(block, old + HEADER_BYTES, size + HEADER_BYTES)
    with when(moved != NULL):
        store(link, moved)
        BYTES(moved).set(size)
        _SIZE_CLASS(moved).set(size_class)
        BYTES_IN_USE(CONTEXT).add(size - old)
    return moved


@routine(POINTER, POINTER, INT64, INT64, INT64, INT64)
def reserve(block: Reg, length: Reg, room: Reg, stride: Reg, owners: Reg) -> Reg:
    """Exchange a list's block for an unshared one that can hold `room` records, or for null.

    Only a list whose records own blocks counts them in `FILLED`. That may exceed its length,
    when records were taken from the list while it was shared.
    """
    is_unshared = REFERENCES(block).get() == 1
    with when(is_unshared & (room * stride <= BYTES(block).get())):
        _truncate(block, length)
        FILLED(block).set(select(owners > 0, length, 0))
        leave(block)
    size = select(room > length, 2 * room + 2, room) * stride
    # A long list is likely to get as long as in the last call, which left its block free.
    is_long = is_unshared & system.is_mapped(size)
    (spare,) = branch(is_long, lambda: [free_size(size)], lambda: [constant(0)])
    with when(is_long & (spare == 0)):
        larger = enlarge(block, size)
        with when(larger != NULL):
            leave(reserve(larger, length, room, stride, owners))
    new = allocate(select(spare > 0, spare, size))
    with when(new != NULL):
        copy(contents(new), contents(block), length * stride)
        STRIDE(new).set(stride)
        OWNERS(new).set(owners)
        FILLED(new).set(select(owners > 0, length, 0))
        for owned in _owned(new, 0, FILLED(new).get()):
            retain(owned)
        release(block)
    return new


def set_stack(bottom: Reg, reserve: int, frame_bound: int) -> None:
    """Begin a call. `bottom` is the stack's lowest address, or 0 if that is not known."""
    assumed = system.stack_pointer() - (frame_bound + _ASSUMED_ROOM)
    STACK_FLOOR(CONTEXT).set(select(bottom == 0, assumed, bottom + reserve))
    STACK_RESERVE(CONTEXT).set(reserve)
    FRAME_BOUND(CONTEXT).set(frame_bound)
    DEPTH(CONTEXT).set(0)


def stack_room() -> Reg:
    return system.stack_pointer() - STACK_FLOOR(CONTEXT).get()


def _do_nothing() -> None:
    pass


@routine(BOOL)
def poll() -> Reg:
    """Whether to stop, as when a signal's handler has raised. It seldom takes the GIL."""
    with when(IS_CANCELLED(CONTEXT).get() != 0):
        leave(constant(True, BOOL))
    if module().target.is_standalone:
        return constant(False, BOOL)
    now = system.nanoseconds()
    with when(now < _NEXT_POLL(CONTEXT).get()):
        leave(constant(False, BOOL))
    _NEXT_POLL(CONTEXT).set(now + _POLL_NANOSECONDS)
    state = python("PyGILState_Ensure", INT32)
    # Running any Python delivers signals, and the exceptions that one thread sends to another.
    nothing = python("PyObject_CallNoArgs", POINTER, address_of(_do_nothing))
    python("Py_DecRef", None, nothing)
    python("PyGILState_Release", None, state)
    return nothing == NULL
