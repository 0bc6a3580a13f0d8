"""Memory and stacks from the system. On Linux a large piece is a mapping, which grows in place."""

import mmap
import sys

from executor.native.llvm.flow import branch, when
from executor.native.llvm.memory import NULL, load, local
from executor.native.llvm.registers import FALSE, POINTER, Reg, call, constant, select
from pir.ir.dtypes import INT32, INT64

_IS_LINUX = sys.platform == "linux"
_HUGE_PAGE = 1 << 21
_CACHE_LINE = 64
_MAY_MOVE = 1
_ATTRIBUTE_WORDS = 16
"""A `pthread_attr_t` fits in these."""


def is_mapped(size: Reg) -> Reg:
    return size > 2 * _HUGE_PAGE if _IS_LINUX else FALSE


def _in_huge_pages(size: Reg) -> Reg:
    return (size + (_HUGE_PAGE - 1)) & -_HUGE_PAGE


def _or_null(mapping: Reg) -> Reg:
    return select(mapping.bits_as(INT64) == -1, NULL, mapping)


def allocate(size: Reg) -> Reg:
    """The start of `size` new bytes, or null."""

    def mapped() -> list[Reg]:
        options = (mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)
        given = [NULL, _in_huge_pages(size), *(constant(n, INT32) for n in options), constant(0)]
        start = _or_null(call("mmap", POINTER, *given))
        with when(start != NULL):  # a page fault every 4 KiB costs more than the writing
            call("madvise", INT32, start, given[1], constant(mmap.MADV_HUGEPAGE, INT32))
        return [start]

    def from_heap() -> list[Reg]:
        made = local(POINTER)
        status = call("posix_memalign", INT32, made, constant(_CACHE_LINE), size)
        return [select(status == 0, load(made, POINTER), NULL)]

    return branch(is_mapped(size), mapped, from_heap)[0]


def extend(start: Reg, size: Reg, larger: Reg) -> Reg:
    """Grow a mapping without a copy. Returns its new start, or null if it could not grow."""

    def remapped() -> list[Reg]:
        sizes = map(_in_huge_pages, (size, larger))
        return [_or_null(call("mremap", POINTER, start, *sizes, constant(_MAY_MOVE, INT32)))]

    return branch(is_mapped(size), remapped, lambda: [NULL])[0]


def free(start: Reg, size: Reg) -> None:
    with when(is_mapped(size)):
        call("munmap", INT32, start, _in_huge_pages(size))
    with when(~is_mapped(size)):
        call("free", None, start)


def stack_pointer() -> Reg:
    return call("llvm.stacksave.p0", POINTER).bits_as(INT64)


def start_thread(function: Reg, argument: Reg, stack_size: Reg) -> Reg:
    """Run a function on a thread that nothing waits for. Returns whether one could be started."""
    attributes, thread = local(INT64, _ATTRIBUTE_WORDS), local(INT64)
    call("pthread_attr_init", INT32, attributes)
    call("pthread_attr_setstacksize", INT32, attributes, _in_huge_pages(stack_size))
    is_started = call("pthread_create", INT32, thread, attributes, function, argument) == 0
    call("pthread_attr_destroy", INT32, attributes)
    with when(is_started):
        call("pthread_detach", INT32, load(thread, INT64))
    return is_started
