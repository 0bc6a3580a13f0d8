"""Memory, time and threads, from the system that the code is for. `pir/system` has the calls."""

from executor.native.llvm.code import module
from executor.native.llvm.flow import branch
from executor.native.llvm.memory import NULL, Word, local
from executor.native.llvm.registers import FALSE, POINTER, Reg, call, constant, select
from pir.ir.dtypes import INT32, INT64
from pir.system.interface import CType, NativeSystem

_DTYPES = {"void": None, "int": INT32, "int64": INT64, "pointer": POINTER}


class _C:
    """The `pir.system.interface.C` that writes LLVM."""

    null, choose = NULL, staticmethod(select)

    def int64(self, n: int | Reg) -> Reg:
        if not isinstance(n, Reg):
            return constant(n)
        return n.bits_as(INT64) if n.dtype == POINTER else n.to(INT64)

    def call(self, result: CType, name: str, *arguments: int | Reg) -> Reg:
        given = (x if isinstance(x, Reg) else constant(x, INT32) for x in arguments)
        return call(name, _DTYPES[result], *given)

    def words(self, *values: int, count: int = 1) -> Reg:
        words = local(INT64, count)
        for index, value in enumerate(values):
            Word(index)(words).set(value)
        return words

    def word(self, words: Reg, index: int = 0) -> Reg:
        return Word(index)(words).get()


C = _C()


def target() -> NativeSystem:
    return module().target.system


def is_mapped(size: Reg) -> Reg:
    least = target().mapped_from
    return FALSE if least is None else size >= least


def allocate(size: Reg) -> Reg:
    """The start of `size` new bytes, or null."""
    mapped, from_heap = lambda: [target().map(C, size)], lambda: [target().allocate(C, size)]
    return branch(is_mapped(size), mapped, from_heap)[0]


def extend(start: Reg, size: Reg, larger: Reg) -> Reg:
    """Grow a mapping without a copy. Returns its new start, or null if it could not grow."""
    remapped = lambda: [target().remap(C, start, size, larger)]  # noqa: E731
    return branch(is_mapped(size), remapped, lambda: [NULL])[0]


def free(start: Reg, size: Reg) -> None:
    def unmap() -> list[Reg]:
        target().unmap(C, start, size)
        return []

    def to_heap() -> list[Reg]:
        target().free(C, start)
        return []

    branch(is_mapped(size), unmap, to_heap)


def nanoseconds() -> Reg:
    now: Reg = target().nanoseconds(C)
    return now


def stack_pointer() -> Reg:
    return call("llvm.stacksave.p0", POINTER).bits_as(INT64)
