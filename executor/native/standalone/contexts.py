"""A call's context and its threads. In Python, `runtime/contexts.py` does this job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, counting, when
from executor.native.llvm.memory import NULL, Variable, Word, load, local, offset, text
from executor.native.llvm.registers import FALSE, POINTER, TRUE, Reg, call, clamp, constant, select
from executor.native.runtime import heap, system, threads
from executor.native.runtime.heap import CONTEXT, CONTEXT_WORDS
from executor.native.runtime.system import C
from executor.settings import MAX_THREADS
from pir.environment import UNITS
from pir.ir.dtypes import INT32, INT64, UINT8

_RESERVE, _RESERVE_FOR_BLAS = 16 << 10, 256 << 10
"""The stack that is left for libraries."""


def new() -> Reg:
    context, size = local(INT64, CONTEXT_WORDS), constant(8 * CONTEXT_WORDS)
    call("llvm.memset.p0.i64", None, context, constant(0, UINT8), size, FALSE)
    heap.REFERENCES(context).set(heap.NEVER_RELEASED)
    return context


def _once(name: str, find: Callable[[], Reg]) -> Reg:
    """A number above zero that each thread finds at its first call."""
    module().declare(f"@pir.{name} = internal thread_local global i64 0")
    kept = Variable(Reg(f"@pir.{name}", POINTER), INT64)
    with when(kept.get() == 0):
        kept.set(find())
    return kept.get()


def _setting(variable: str, default: Callable[[], Reg]) -> Reg:
    """A count from the environment, which may end in K, M or G. Anything else is ignored."""
    given = call("getenv", POINTER, text(variable))

    def parsed() -> list[Reg]:
        n = call("strtoll", INT64, given, end := local(POINTER), constant(10, INT32))
        letter, unit = load(load(end, POINTER), UINT8), constant(0)
        for suffix, size in {"\0": 1, **UNITS}.items():
            unit = select((letter == ord(suffix)) | (letter == ord(suffix.lower())), size, unit)
        return [clamp(n, 0, constant(1 << 60) // select(unit == 0, 1, unit)) * unit]

    (n,) = branch(given != NULL, parsed, lambda: [constant(0)])
    return branch(n > 0, lambda: [n], lambda: [default()])[0]


def _memory_limit() -> Reg:
    def half() -> Reg:
        physical = system.target().physical_memory(C)
        return select(physical > 1, physical // 2, 1 << 60)

    return _setting("PIR_MEMORY_LIMIT", half)


def _thread_count() -> Reg:
    return clamp(_setting("PIR_NUM_THREADS", lambda: system.target().processors(C)), 1, MAX_THREADS)


def _stack_bottom() -> Reg:
    """Or 0, as on a coroutine's stack, which the system does not know."""
    bottom = _once("stack_bottom", lambda: system.target().stack_bounds(C)[0] | 1)
    size = _once("stack_size", lambda: system.target().stack_bounds(C)[1] | 1)
    room = system.stack_pointer() - bottom
    return select((room > 0) & (room < size), bottom, 0)


def set_limits(frame_bound: int) -> None:
    heap.LIMIT(CONTEXT).set(_once("memory_limit", _memory_limit))
    uses_blas = module().blas_calls or module().uses_lapack
    heap.set_stack(_stack_bottom(), _RESERVE_FOR_BLAS if uses_blas else _RESERVE, frame_bound)


@contextmanager
def resources() -> Iterator[None]:
    """The threads that the code within may start. After it, they and all its memory are gone."""
    if module().uses_threads:
        with _workers():
            yield
    else:
        yield
    with when(heap.BYTES_IN_USE(CONTEXT).get() != 0):
        heap.trim(TRUE)


@contextmanager
def _workers() -> Iterator[None]:
    """One block holds their contexts, and then the table of those. Without it, there are none."""
    wanted = _once("thread_count", _thread_count)
    block = call("calloc", POINTER, wanted, constant(8 * CONTEXT_WORDS + 8))
    count, table = select(block == NULL, 0, wanted), offset(block, wanted * CONTEXT_WORDS, INT64)
    for number in counting(0, count):
        Word(0, POINTER)(table, number).set(worker := offset(block, number * CONTEXT_WORDS, INT64))
        heap.REFERENCES(worker).set(heap.NEVER_RELEASED)
        threads.WORKER_INDEX(worker).set(number)
        threads.LEADER(worker).set(CONTEXT)
    threads.WORKERS(CONTEXT).set(table)
    threads.THREADS(CONTEXT).set(count)
    threads.MIN_WORK(CONTEXT).set(threads.MIN_WORK_TO_START if module().blas_calls else 0)
    yield
    threads.IS_CLOSED(CONTEXT).atomically("xchg", 1)
    for number in counting(0, count):
        threads.join(worker := offset(block, number * CONTEXT_WORDS, INT64))
        heap.trim.call_in(worker, TRUE)
    call("free", None, block)
