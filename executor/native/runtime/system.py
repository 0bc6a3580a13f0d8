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
_SPARE_STACK = 1 << 20
_ASSUMED_STACK = 1 << 18
"""What is left of a thread's stack, where the system does not say."""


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


def stack_floor() -> Reg:
    """How far down this thread's stack may be used, leaving some for Python and for libraries."""
    assumed = call("llvm.stacksave.p0", POINTER).bits_as(INT64) - _ASSUMED_STACK
    if not _IS_LINUX:
        return assumed
    attributes, start, size = local(INT64, 16), local(INT64), local(INT64)

    def asked() -> list[Reg]:
        call("pthread_attr_getstack", INT32, attributes, start, size)
        call("pthread_attr_destroy", INT32, attributes)
        quarter = load(size, INT64) >> 2
        return [load(start, INT64) + select(quarter < _SPARE_STACK, quarter, _SPARE_STACK)]

    status = call("pthread_getattr_np", INT32, call("pthread_self", INT64), attributes)
    return branch(status == 0, asked, lambda: [assumed])[0]
