"""Independent tasks, shared out among threads.

Threads start with each batch of tasks and end with it. That costs tens of microseconds, so only
large batches get them; in return nothing idles beside BLAS's threads, and `fork` is safe. Each
works in a context of its own, so no count of references is ever shared.

If a task fails, all are run again in order, and so the fault is the one that a loop would meet.
"""

from collections.abc import Callable, Sequence

from executor.native.llvm import flow
from executor.native.llvm.code import module
from executor.native.llvm.flow import counting, leave, repeat, when
from executor.native.llvm.memory import NULL, Layout, Word, local, offset
from executor.native.llvm.registers import INT32, POINTER, Reg, call, constant, select
from executor.native.storage import runtime
from executor.native.storage.faults import TANK, fallible, pass_on, poll, spend
from executor.native.storage.runtime import CONTEXT, python, routine
from pir.ir.types import BOOL, INT64

# What the threads of a batch share. Its tasks' arguments follow.
_NEXT, _COUNT, _CHUNK, _RUNNING, _FAILURES = map(Word, range(5))
_WORKER, _LEADER = Word(5, POINTER), Word(6, POINTER)
_BATCH_WORDS = 8

_YES, _NO = constant(True, BOOL), constant(False, BOOL)
_SPINS = 2000


def _helper(leader: Reg, number: Reg | int) -> Reg:
    return Word(0, POINTER)(runtime.HELPERS(leader).get(), number).get()


def _call_off(batch: Reg) -> None:
    leader = _LEADER(batch).get()
    _FAILURES(batch).add_atomically(1)
    _NEXT(batch).add_atomically(_COUNT(batch).get())
    for number in counting(0, runtime.THREADS(leader).get()):
        runtime.IS_CALLED_OFF(_helper(leader, number)).set(1)


@routine(POINTER)
def work() -> Reg:
    """The life of a thread, whose context says which batch it is part of."""
    batch = runtime.BATCH(CONTEXT).get()
    with when(call(_WORKER(batch).get(), BOOL, CONTEXT, batch)):
        _call_off(batch)
        runtime.trim(_YES)
    _RUNNING(batch).add_atomically(-1)
    return NULL


@routine(None, POINTER, INT64)
def share_out(batch: Reg, threads: Reg) -> None:
    _RUNNING(batch).set(1)
    for number in counting(0, threads):
        helper = _helper(CONTEXT, number)
        runtime.BATCH(helper).set(batch)
        runtime.IS_CALLED_OFF(helper).set(0)
        runtime.LIMIT(helper).set(runtime.LIMIT(CONTEXT).get() // threads)
    for number in counting(1, threads):
        thread = local(INT64)
        _RUNNING(batch).add_atomically(1)
        status = call("pthread_create", INT32, thread, NULL, work.callee, _helper(CONTEXT, number))
        with when(status == 0):
            call("pthread_detach", INT32, Word(0)(thread).get())
        with when(status != 0):  # the others do its share
            _RUNNING(batch).add_atomically(-1)
    call(work.callee, POINTER, _helper(CONTEXT, 0))

    def wait(spins: Reg) -> list[Reg]:
        call("sched_yield", INT32)
        with when(spins > _SPINS):
            call("usleep", INT32, constant(200, INT32))
            with when(_FAILURES(batch).add_atomically(0) == 0), when(runtime.poll()):
                _call_off(batch)
        return [_RUNNING(batch).add_atomically(0) > 0, spins + 1]

    repeat(_YES, [constant(0)], wait)


@routine(BOOL, POINTER, BOOL)
def run_batch(batch: Reg, is_large: Reg) -> Reg:
    """Whether it failed."""
    count, most = _COUNT(batch).get(), runtime.THREADS(CONTEXT).get()
    threads = select(count < most, count, most)
    with when(is_large & (threads > 1)):
        _CHUNK(batch).set(count // (32 * threads) + 1)
        _NEXT(batch).set(0)
        _FAILURES(batch).set(0)
        _LEADER(batch).set(CONTEXT)
        share_out(batch, threads)
        with when(_FAILURES(batch).get() == 0):
            leave(_NO)
        state = python("PyGILState_Ensure", INT32)
        has_raised = python("PyErr_Occurred", POINTER) != NULL
        python("PyGILState_Release", None, state)
        with when(has_raised):
            leave(_YES)
    _CHUNK(batch).set(count)
    _NEXT(batch).set(0)
    return call(_WORKER(batch).get(), BOOL, CONTEXT, batch)


def in_parallel(
    count: Reg, is_large: Reg, arguments: Sequence[Reg], enter: Callable[..., Callable[[Reg], None]]
) -> None:
    """Each thread gets a task from `enter(*arguments)`, and runs it for numbers below `count`."""
    layout = Layout([(x.dtype, x.lanes) for x in arguments])

    def worker(batch: Reg) -> None:
        task = enter(*(cell.get() for cell in layout.cells(offset(batch, _BATCH_WORDS, INT64))))
        total, chunk = _COUNT(batch).get(), _CHUNK(batch).get()

        def take() -> list[Reg]:
            start = _NEXT(batch).add_atomically(chunk)
            for i in counting(start, select(start + chunk < total, start + chunk, total)):
                task(i)
                poll()
            return [start + chunk < total]

        repeat(_YES, [], take)

    name, blas_calls = module().name("worker."), module().blas_calls
    flow.define(name, [CONTEXT, NULL], fallible(worker), "internal")
    module().uses_threads = True
    batch = local(INT64, _BATCH_WORDS + layout.size // 8)
    _WORKER(batch).set(Reg(f"@{name}", POINTER))
    _COUNT(batch).set(count)
    for cell, x in zip(layout.cells(offset(batch, _BATCH_WORDS, INT64)), arguments, strict=True):
        cell.set(x)
    # Tasks that call BLAS leave the cores to its threads.
    pass_on(run_batch(batch, is_large & (module().blas_calls == blas_calls)))
    spend(TANK)
