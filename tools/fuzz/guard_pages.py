"""Makes a stray access by native code a segmentation fault.

Every tensor of more than one element gets pages of its own, and ends where an unreadable page
begins. Once it is released, all its pages are unreadable for good. For the random programs there
is `--guard-pages`, and for tests `pytest -p tools.fuzz.guard_pages`. The system's limit on mappings
allows about 30,000 tensors at once, and those that a call holds at a fault are never released.
"""

import mmap

from executor.native import program
from executor.native.llvm.flow import leave, when
from executor.native.llvm.memory import NULL, offset
from executor.native.llvm.registers import POINTER, call, constant
from executor.native.runtime import heap
from executor.native.runtime.heap import BYTES, FILLED, HEADER_BYTES, REFERENCES
from pir.ir.dtypes import INT32, INT64

PAGE = mmap.PAGESIZE


def _map(address, size, protection, flags=0):
    flags |= mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    numbers = (constant(n, INT32) for n in (protection, flags, -1))
    return call("mmap", POINTER, address, size, *numbers, constant(0))


def _pages(size):
    return (size + (HEADER_BYTES + PAGE - 1)) & -PAGE


def _allocate(size):
    start = _map(NULL, _pages(size) + PAGE, mmap.PROT_READ | mmap.PROT_WRITE)
    with when(start.bits_as(INT64) == -1):
        leave(NULL)
    fence = offset(start, _pages(size))
    call("mprotect", INT32, fence, constant(PAGE), constant(0, INT32))
    block = offset(fence, -(size + HEADER_BYTES))
    REFERENCES(block).set(1)
    BYTES(block).set(size)
    return block


def _release(block):
    with when(REFERENCES(block).add(-1) == 0):
        with when(FILLED(block).get() != 0):
            heap._truncate(block, 0)
        start, map_fixed = offset(block, -(block.bits_as(INT64) & (PAGE - 1))), 0x10
        # With its fence, so that the system can merge it with its released neighbours.
        _map(start, _pages(BYTES(block).get()) + PAGE, 0, map_fixed)


def install():
    """Call this before anything is compiled."""
    assert not heap._COMPILED
    heap.allocate._body, heap.release._body = _allocate, _release
    heap.enlarge._body = lambda block, size: NULL
    program.small_size = lambda program: 1


def pytest_configure():
    install()
