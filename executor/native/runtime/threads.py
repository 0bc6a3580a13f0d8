"""A pool of threads that run independent tasks.

The calling thread, or leader, opens a batch of tasks and starts on it. Workers join in if they are
running, so a busy machine only makes a batch serial. Each thread begins with the same share of
every batch, whose data is then in its cache, and then steals from the others. It has a context of
its own, so no reference count is shared. A worker is started once there has been enough work to pay
for that, and ends when it has been idle for a moment.

If a task fails, all are run again in order, and so the fault is the one that a loop would meet.
"""

from collections.abc import Callable, Sequence

from executor.native.llvm import flow
from executor.native.llvm.code import module
from executor.native.llvm.flow import branch, counting, leave, repeat, when
from executor.native.llvm.memory import NULL, StructLayout, Word, local, offset
from executor.native.llvm.registers import FALSE, POINTER, TRUE, Reg, call, constant, select
from executor.native.llvm.symbols import address_of
from executor.native.runtime import heap, system
from executor.native.runtime.faults import consume_fuel, fallible, poll, propagate_failure
from executor.native.runtime.heap import CONTEXT, python, routine
from executor.native.runtime.system import C, nanoseconds
from pir.errors import Error
from pir.ir.dtypes import BOOL, INT32, INT64

# Work is counted in instructions on one element each, of which about ten take a nanosecond.
MIN_WORK_TO_SHARE = 200_000
MIN_WORK_TO_START = 3_000_000

_IDLE_NANOSECONDS = 300_000
_SPINS = 2000
_STACK_FOR_CALLS = 7 << 20
"""What a worker's stack has for recursion, beside the program's frames and its reserve."""

# The thread pool's words of a context, in groups that are a cache line apart.
_FIRST = heap.POOL_WORDS.start
THREADS, MIN_WORK, WORK_SO_FAR, WORKER_INDEX, _IS_ALIVE = (Word(_FIRST + n) for n in range(5))
WORKERS, LEADER = Word(_FIRST + 5, POINTER), Word(_FIRST + 6, POINTER)
_STACK_SIZE, _THREAD, IS_CLOSED = Word(_FIRST + 7), Word(_FIRST + 8), Word(_FIRST + 15)
_ROUND, _WORKING, _BATCH = Word(_FIRST + 12), Word(_FIRST + 13), Word(_FIRST + 14, POINTER)
_NEXT, _END = Word(_FIRST + 24), Word(_FIRST + 25)

# A batch, which its tasks' arguments follow.
_SHARES, _CHUNK, _FAILURES, _TASK_LOOP = Word(0), Word(1), Word(2), Word(3, POINTER)
_BATCH_WORDS = 4


def _worker(leader: Reg, number: Reg | int) -> Reg:
    return Word(0, POINTER)(WORKERS(leader).get(), number).get()


def _cancel(leader: Reg, batch: Reg) -> None:
    _FAILURES(batch).atomically("add", 1)
    for number in counting(0, _SHARES(batch).get()):
        worker = _worker(leader, number)
        _NEXT(worker).atomically("xchg", _END(worker).get())
        heap.IS_CANCELLED(worker).set(1)


@routine(None, POINTER)
def run_share(batch: Reg) -> None:
    with when(call(_TASK_LOOP(batch).get(), BOOL, CONTEXT, batch)):
        _cancel(LEADER(CONTEXT).get(), batch)
        heap.trim(TRUE)


@routine(POINTER)
def worker_main() -> Reg:
    """A worker thread. The leader's round counter is odd while a batch is open."""
    leader = LEADER(CONTEXT).get()
    bottom = system.stack_pointer() - _STACK_SIZE(CONTEXT).get()

    def look(seen: Reg, deadline: Reg) -> list[Reg]:
        now = _ROUND(leader).atomic_load()

        def join_in() -> list[Reg]:
            _WORKING(leader).atomically("add", 1)
            with when(((now & 1) == 1) & (_ROUND(leader).atomic_load() == now)):
                batch = _BATCH(leader).get()
                heap.STACK_FLOOR(CONTEXT).set(bottom + heap.STACK_RESERVE(leader).get())
                # It may have been started for a program that needs less.
                has_room = heap.stack_room() > heap.FRAME_BOUND(leader).get()
                with when(has_room & (WORKER_INDEX(CONTEXT).get() < _SHARES(batch).get())):
                    run_share(batch)
            _WORKING(leader).atomically("add", -1)
            return [nanoseconds() + _IDLE_NANOSECONDS]

        def idle() -> list[Reg]:
            system.target().yield_thread(C)
            with when((nanoseconds() > deadline) | (IS_CLOSED(leader).atomic_load() != 0)):
                _IS_ALIVE(CONTEXT).atomically("xchg", 0)
                with when(_ROUND(leader).atomic_load() == now):
                    leave(NULL)
                with when(_IS_ALIVE(CONTEXT).atomically("xchg", 1) == 1):
                    leave(NULL)  # the leader has started another
            return [deadline]

        return [TRUE, now, *branch(now != seen, join_in, idle)]

    repeat(TRUE, [constant(-1), constant(0)], look)
    return NULL


def join(worker: Reg) -> None:
    """Wait for a worker's last thread, which is ending. Only standalone code keeps track of it."""
    with when((thread := _THREAD(worker).get()) != 0):
        system.target().join_thread(C, thread)


def _start(worker: Reg) -> None:
    with (
        when(_IS_ALIVE(worker).atomic_load() == 0),
        when(_IS_ALIVE(worker).atomically("xchg", 1) == 0),
    ):
        if module().target.is_standalone:
            join(worker)
        size = heap.STACK_RESERVE(CONTEXT).get() + heap.FRAME_BOUND(CONTEXT).get()
        _STACK_SIZE(worker).set(size := size + _STACK_FOR_CALLS)
        thread = system.target().start_thread(C, worker_main.pointer, worker, size)
        if module().target.is_standalone:
            _THREAD(worker).set(thread)
        else:
            with when(thread != 0):
                system.target().detach_thread(C, thread)
        with when(thread == 0):
            _IS_ALIVE(worker).set(0)  # the others do its share


def _run_on_workers(batch: Reg, count: Reg, threads: Reg) -> None:
    _SHARES(batch).set(threads)
    _CHUNK(batch).set(count // (16 * threads) + 1)
    _FAILURES(batch).set(0)
    for number in counting(0, threads):
        worker = _worker(CONTEXT, number)
        _NEXT(worker).set(count * number // threads)
        _END(worker).set(count * (number + 1) // threads)
        heap.IS_CANCELLED(worker).set(0)
        heap.LIMIT(worker).set(heap.LIMIT(CONTEXT).get() // threads)
        heap.DEPTH(worker).set(heap.DEPTH(CONTEXT).get())
    heap.STACK_FLOOR(_worker(CONTEXT, 0)).set(heap.STACK_FLOOR(CONTEXT).get())
    _BATCH(CONTEXT).set(batch)
    _ROUND(CONTEXT).atomically("add", 1)
    for number in counting(1, threads):
        _start(_worker(CONTEXT, number))
    run_share.call_in(_worker(CONTEXT, 0), batch)
    _ROUND(CONTEXT).atomically("add", 1)

    def wait(spins: Reg) -> list[Reg]:
        system.target().yield_thread(C)
        with when(spins > _SPINS):
            system.target().nap(C)
            with when(_FAILURES(batch).atomic_load() == 0), when(heap.poll()):
                _cancel(CONTEXT, batch)
        return [_WORKING(CONTEXT).atomic_load() > 0, spins + 1]

    repeat(_WORKING(CONTEXT).atomic_load() > 0, [constant(0)], wait)


def _python_has_raised() -> Reg:
    state = python("PyGILState_Ensure", INT32)
    # An assertion that Python has formatted may not be that of the lowest task.
    with when(python("PyErr_ExceptionMatches", INT32, address_of(Error)) != 0):
        python("PyErr_Clear", None)
    has_raised = python("PyErr_Occurred", POINTER) != NULL
    python("PyGILState_Release", None, state)
    return has_raised


@routine(BOOL, POINTER, INT64, INT64)
def run_batch(batch: Reg, count: Reg, work: Reg) -> Reg:
    """Run all the tasks of a batch, and return true if one failed."""
    most = THREADS(CONTEXT).get()
    threads = select(count < most, count, most)
    with when((threads > 1) & (work >= MIN_WORK(CONTEXT).get())):
        is_due = WORK_SO_FAR(CONTEXT).add(select(work < MIN_WORK_TO_START, work, MIN_WORK_TO_START))
        with when(is_due >= MIN_WORK_TO_START):
            _run_on_workers(batch, count, threads)
            with when(_FAILURES(batch).get() == 0):
                leave(FALSE)
            with when(FALSE if module().target.is_standalone else _python_has_raised()):
                leave(TRUE)
    _SHARES(batch).set(0)
    _CHUNK(batch).set(count)
    return call(_TASK_LOOP(batch).get(), BOOL, CONTEXT, batch)


@routine(BOOL, POINTER, POINTER)
def claim(batch: Reg, span: Reg) -> Reg:
    """Whether tasks are left. `span` has the start and stop of the last ones, and gets the next."""
    start, stop = Word(0)(span), Word(1)(span)
    shares, chunk = _SHARES(batch).get(), _CHUNK(batch).get()
    with when(shares == 0):
        start.set(stop.get())
        stop.set(chunk)
        leave(start.get() < chunk)
    for step in counting(0, shares):
        owner = _worker(LEADER(CONTEXT).get(), (WORKER_INDEX(CONTEXT).get() + step) % shares)
        first, end = _NEXT(owner).atomically("add", chunk), _END(owner).get()
        with when(first < end):
            start.set(first)
            stop.set(select(first + chunk < end, first + chunk, end))
            leave(TRUE)
    return FALSE


def in_parallel(
    count: Reg, work: Reg, arguments: Sequence[Reg], enter: Callable[..., Callable[[Reg], None]]
) -> None:
    """Each thread gets a task from `enter(*arguments)`, and runs it for numbers below `count`."""
    layout = StructLayout.holding(arguments)

    def task_loop(batch: Reg) -> None:
        module().function.is_worker = True
        task = enter(*layout.load(offset(batch, _BATCH_WORDS, INT64)))
        span = local(INT64, 2)
        Word(1)(span).set(0)

        def trip() -> list[Reg]:
            for i in counting(Word(0)(span).get(), Word(1)(span).get()):
                task(i)
                poll()
            return [claim(batch, span)]

        repeat(claim(batch, span), [], trip)

    name = module().name("worker.")
    flow.define(name, [CONTEXT, NULL], fallible(task_loop), "internal")
    module().uses_threads = True
    batch = local(INT64, _BATCH_WORDS + layout.size // 8)
    _TASK_LOOP(batch).set(Reg(f"@{name}", POINTER))
    layout.store(offset(batch, _BATCH_WORDS, INT64), arguments)
    propagate_failure(run_batch(batch, count, work))
    consume_fuel(work)
