"""What runs on threads: the lanes of a `vmap`, and the rows of a large kernel or update."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from attrs import evolve

from executor.native.fusion.kernel import write_loop
from executor.native.fusion.schedule import FusedLoop, SingleOp, is_view, work_of
from executor.native.fusion.tiling import plan
from executor.native.llvm.code import attributed_to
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


def run_update(
    step: SingleOp,
    target: Tensor,
    reads: Mapping[Value, Tensor],
    fuse: Callable[[Mapping[Value, Any]], Mapping[Value, Tensor]],
) -> Buffer | None:
    """Write a large slice on threads, row by row. None if it is not worth it."""
    op, (x, new, *indices) = step.op, step.op.operands
    work = new.tensor.size * (work_of(step.fused) + 2 + sum(map(is_view, step.fused)))
    if indices or new.ndim < 2 or work < MIN_WORK_TO_START or not isinstance(target, Buffer):
        return None
    rows, length = new.shape[0], -(-_TASK_ELEMENTS * new.shape[0] // new.tensor.size)
    if rows < 4 * length or not all(y.tensor.is_static for y in reads):
        return None
    whole = target.unshared()

    def start(given: dict[Value, Any], views: list[Buffer]) -> _Task:
        elements = fuse(given)[new]

        def task(i: Reg) -> None:
            update(op, Pinned(views[0]), elements, share=ThreadRange(0, i * length, length))

        return task

    count = constant(-(-rows // length))
    unread = {x: Scalar(constant(0))}  # the tasks get the array as a target
    run_tasks(count, constant(work), {**reads, **unread}, [whole], start)
    return whole


def _kernel_work(kernel: FusedLoop) -> int:
    each = kernel.work + 2 * len(kernel.swept) + sum(map(is_view, kernel.fused))
    return min(kernel.swept[0].tensor.size * each, 1 << 60)


def _split(kernel: FusedLoop, sweep: Sweep) -> tuple[int, int] | None:
    """The axis to split among threads, and the length of one task. A reduced axis is never split.

    None for a short kernel, which would lose more by moving data between cores than it gains.
    """
    size = kernel.swept[0].tensor.size
    if _kernel_work(kernel) < MIN_WORK_TO_START or sweep.scalar.known != 0:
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
