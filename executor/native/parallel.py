"""What runs on threads: the lanes of a `vmap`, and the rows of a large kernel or update."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from attrs import evolve

from executor.native.fusion.bands import Updates, first_row, writes_rows
from executor.native.fusion.kernel import write_loop
from executor.native.fusion.schedule import FusedLoop, SingleOp, is_view, work_of
from executor.native.fusion.tiling import plan
from executor.native.llvm.code import attributed_to
from executor.native.llvm.flow import counting
from executor.native.llvm.registers import Reg, constant, select
from executor.native.ops.forms import FORMS
from executor.native.ops.indexing import update
from executor.native.runtime.faults import on_trip
from executor.native.runtime.heap import CONTEXT
from executor.native.runtime.meters import measure
from executor.native.runtime.threads import MIN_WORK_TO_START, in_parallel
from executor.native.values.held import from_parts, to_parts
from executor.native.values.positions import Sweep, ThreadRange
from executor.native.values.tensors import Buffer, Pinned, Scalar, Tensor, stored
from pir.analysis.lanes import Lanes, lanes_of
from pir.ir import Operation, Value, types_of
from pir.ir.types import TensorType

_TASK_ELEMENTS = 2048
_CORE_CACHE_BYTES = 1 << 20
_LOOP_TRIPS = 100
"""A guess at how long a loop inside a lane runs."""
_CALL_WORK = 2000
"""Likewise for a call, which is large or recursive if it was not inlined."""

_Task: TypeAlias = Callable[[Reg], None]


def run_tasks(
    count: Reg,
    work: Reg,
    reads: Mapping[Value, Tensor],
    targets: Sequence[Buffer],
    start: Callable[[dict[Value, Any], list[Buffer]], _Task],
) -> None:
    """Run `count` tasks on threads. `start` makes a thread's task from its views of the tensors."""
    shared = {x: tensor for x, tensor in reads.items() if not _is_constant(tensor)}
    parts = to_parts(shared.values(), types_of(shared))
    places = [reg for x in targets for reg in (x.data, *x.shape)]

    def enter(*given: Reg) -> _Task:
        values = {**reads, **dict(zip(shared, from_parts(given, types_of(shared)), strict=True))}
        for x in values.values():
            if isinstance(x, Buffer) and x.owner is not None:
                x.owner = CONTEXT  # only the calling thread counts references to it
        rest, views = iter(given[len(parts) :]), []
        for x in targets:
            data, *shape = (next(rest) for _ in range(1 + len(x.shape)))
            shape = [m if m.known is not None else n for m, n in zip(x.shape, shape, strict=True)]
            views.append(Buffer(x.dtype, shape, data, None))
        return start(values, views)

    in_parallel(count, work, [*parts, *places], enter)


def _is_constant(x: Tensor) -> bool:
    return isinstance(x, Scalar) and not x.reg.text.startswith("%")


def _is_worth_threads(work: int, x: Value) -> bool:
    """Short work on what fits in one core's cache loses more by moving it than it gains."""
    return work >= MIN_WORK_TO_START or x.tensor.size * x.dtype.itemsize >= _CORE_CACHE_BYTES


def run_kernel(
    kernel: FusedLoop,
    tensors: Mapping[Value, Tensor],
    results: Mapping[Value, Buffer],
    fuse: Callable[[Mapping[Value, Any]], Mapping[Value, Tensor]],
) -> None:
    """`fuse` makes the kernel's lazy tensors anew, from those that it reads."""
    sweep = plan(kernel, tensors)
    split = _split(kernel, sweep)
    if split is None:
        write_loop(kernel, sweep, tensors, results)
        return
    axis, length = split

    def start(reads: dict[Value, Any], views: list[Buffer]) -> _Task:
        fused, targets = fuse(reads), dict(zip(results, views, strict=True))

        def task(i: Reg) -> None:
            share = ThreadRange(axis, i * length, length)
            write_loop(kernel, evolve(sweep, share=share), fused, targets)

        return task

    count = (sweep.shape[axis] + (length - 1)) // length
    reads = {x: tensors[x] for x in kernel.reads}
    run_tasks(count, constant(_kernel_work(kernel)), reads, list(results.values()), start)


def is_for_threads(step: SingleOp) -> bool:
    """Whether a step writes a slice that is large enough to be split by its rows."""
    if not writes_rows(step) or step.op.operands[0] in set(Updates([step]).sources):
        return False
    new = step.op.operands[1]
    return _is_worth_threads(_update_work(step), new) and new.shape[0] >= 4 * _band_rows(new)


def _update_work(step: SingleOp) -> int:
    each = work_of(step.fused) + 2 + sum(map(is_view, step.fused))
    return step.op.operands[1].tensor.size * each


def _band_rows(x: Value) -> int:
    return -(-_TASK_ELEMENTS * x.shape[0] // x.tensor.size)


def run_updates(
    updates: Updates,
    target: Buffer,
    sources: Mapping[Value, Tensor],
    fuse: Callable[[SingleOp, Mapping[Value, Any]], Mapping[Value, Tensor]],
) -> None:
    """Write slices of an unshared array band by band, on threads if they are large enough."""
    steps, work = updates.steps, sum(map(_update_work, updates.steps))
    # A slice on its own may be of any kind, and is cut by its own rows.
    whole = updates.target if steps[1:] else steps[0].op.operands[1]
    firsts = [first_row(step.op) for step in steps] if steps[1:] else [0]
    length = _band_rows(whole)

    def start(given: Mapping[Value, Any], views: list[Buffer]) -> _Task:
        array = Pinned(views[0])
        known = (fuse(step, {**given, step.op.operands[0]: array}) for step in steps)
        parts = [values[step.op.operands[1]] for step, values in zip(steps, known, strict=True)]

        def task(i: Reg) -> None:
            for step, new, first in zip(steps, parts, firsts, strict=True):
                with attributed_to(step.op):
                    update(step.op, array, new, share=ThreadRange(0, i * length - first, length))

        return task

    count = constant(-(-whole.shape[0] // length))
    if _is_worth_threads(work, steps[0].op.operands[1]):
        run_tasks(count, constant(work), sources, [target], start)
        return
    task = start(sources, [target])
    for i in counting(0, count):
        task(i)


def _kernel_work(kernel: FusedLoop) -> int:
    each = kernel.work + 2 * len(kernel.swept) + sum(map(is_view, kernel.fused))
    return min(kernel.swept[0].tensor.size * each, 1 << 60)


def _split(kernel: FusedLoop, sweep: Sweep) -> tuple[int, int] | None:
    """The axis to split among threads, which is never a reduced one, and the length of a task."""
    size = kernel.swept[0].tensor.size
    if not _is_worth_threads(_kernel_work(kernel), kernel.swept[0]) or sweep.scalar.known != 0:
        return None
    for axis, n in enumerate(x.known or 0 for x in sweep.shape):
        is_whole = axis == sweep.short or (axis == sweep.axis and sweep.edge)
        length = -(-_TASK_ELEMENTS * n // size)
        length += -length % sweep.lanes if axis == sweep.axis else 0
        if axis not in kernel.axes and not is_whole and n >= 4 * length:
            return axis, length
    return None


def threaded_lanes(loop: Operation) -> Lanes | None:
    lanes = lanes_of(loop)
    if lanes is None or not all(isinstance(x.type, TensorType) for x in loop.captures()):
        return None
    # A plain loop that fills a small array keeps its state in registers.
    is_long = _work(loop.regions[0].ops) >= 2000
    return lanes if is_long else None


def _work(ops: Sequence[Operation]) -> int:
    total = 0
    for op in ops:
        inner = _CALL_WORK if op.callee else sum(_work(region.ops) for region in op.regions)
        tensors = [x.type for x in op.results if isinstance(x.type, TensorType)]
        elements = max((t.size if t.is_static else 1000 for t in tensors), default=1)
        own = 0 if op.regions or op.name == "tensor.index_set" else max(elements, 10)
        total += own + inner * (_LOOP_TRIPS if op.is_loop else 1)
    return total


def run_lanes(
    loop: Operation,
    lanes: Lanes,
    is_entered: Reg,
    captures: Mapping[Value, Tensor],
    state: Sequence[Tensor],
    lane: Callable[[dict[Value, Any]], Sequence[Tensor]],
) -> list[Tensor]:
    """`lane` takes the captured values and the counter, and gives the row for each write."""
    (body,), stop = loop.regions, captures[lanes.stop].item
    count = select(is_entered, select(stop > 1, stop, 1), 0)
    targets = [x.unshared() if isinstance(x, Buffer) else stored(x) for x in state]

    def task(values: dict[Value, Any], views: list[Buffer], i: Reg) -> None:
        with on_trip(i + 1):
            rows = lane({**values, body.arguments[0]: Scalar(i)})
            for write, view, row in zip(lanes.writes, views, rows, strict=True):
                with attributed_to(write):
                    FORMS[write.name].write(write, view, row, Scalar(i))
                row.release()

    lane_work = min(_work(body.ops), 1 << 30)
    work = select(count < MIN_WORK_TO_START, count, MIN_WORK_TO_START) * lane_work
    run_tasks(count, work, captures, targets, lambda *own: partial(task, *own))
    measure("trips", lambda: count)
    return [Scalar(count), *targets]
