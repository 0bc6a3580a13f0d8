"""Chooses which loop of a nest runs in vectors, and how wide, by a rough count of cycles."""

from collections.abc import Sequence
from typing import NamedTuple

from executor.native.llvm.code import module
from executor.native.ops.elementwise import is_lane_by_lane
from executor.native.values.tensors import SMALL
from executor.native.vectors.accesses import Accesses
from executor.native.vectors.steps import ACCESSES, Action, ScalarLoopError, Step, VectorBody
from pir.analysis.counters import step_of
from pir.analysis.in_place import InPlace
from pir.analysis.ranges import Ranges
from pir.dialects.cf.lists import APPEND, SPLIT_LAST
from pir.dialects.tensor.indexing import INDEX
from pir.ir import Block, Operation
from pir.ir.traits import Family
from pir.ir.types import TensorType

_PLAIN, _DIVISION, _FUNCTION = 0.4, 5.0, 20.0
_LATENCY = 3.0
"""Of a trip that needs a float from the one before."""
_ENTRY, _FOLD = 3.0, 4.0
"""To start a loop, and to combine the lanes of a vector."""
_STALL = 20.0
"""To load from two recent stores at once, as from a small array that an outer loop writes."""
_WIDEST = 1.5
"""What an instruction on 64 bytes costs, against one on fewer."""
_BUSY_REGISTERS = 6
"""The other vector registers can keep values through an inner loop."""
_MIN_GAIN = 1.15
_MAX_UNROLLED_STEPS = 80
"""The most steps times registers that a trip may have, if it is wider than one register."""


class VectorPlan(NamedTuple):
    body: VectorBody
    accesses: Accesses
    widths: Sequence[int]
    """The lanes of each vector loop. Each takes what the one before it leaves."""
    direction: int
    """1 if later trips are in higher lanes; -1 suits a loop that walks down its arrays."""


class Planner:
    def __init__(self, ranges: Ranges, in_place: InPlace) -> None:
        self._ranges, self._in_place = ranges, in_place
        self._choices: dict[Operation, tuple[float, VectorPlan | str]] = {}

    def plan(self, loop: Operation) -> VectorPlan | str:
        """How to run a loop in vectors, or the reason not to."""
        return self._choose(loop)[1]

    def cycles(self, loop: Operation) -> float:
        """About how long it takes, at its best on one thread."""
        return self._choose(loop)[0]

    def _choose(self, loop: Operation) -> tuple[float, VectorPlan | str]:
        if loop not in self._choices:
            trips = self._ranges.typical_trips(loop)
            trip = max(self._scalar(loop.regions[0]), _latency(loop))
            try:
                cycles, plan = self._best_vectors(loop, trips, trip)
            except ScalarLoopError as reason:
                self._choices[loop] = _ENTRY + trips * trip, str(reason)
            else:
                self._choices[loop] = _ENTRY + cycles, plan
        return self._choices[loop]

    def _scalar(self, block: Block) -> float:
        cycles = 0.0
        for op in block.ops:
            if op.is_loop:
                cycles += self._choose(op)[0]
            elif op.regions:
                cycles += 1 + sum(map(self._scalar, op.regions)) / len(op.regions)
            else:
                cycles += 1 if op.definition in (APPEND, SPLIT_LAST) else 0
                cycles += _cycles(op)
        return cycles

    def _best_vectors(self, loop: Operation, trips: float, trip: float) -> tuple[float, VectorPlan]:
        body = VectorBody(loop, self._ranges, self._in_place)
        steps = [inner for step in body.steps for inner in step.walk()]
        varying = [x for step in steps for x in step.writes if body.stride(x) is None]
        sizes = [x.dtype.itemsize for x in varying if isinstance(x.type, TensorType)]
        lanes = module().vector_bytes // max([4, *sizes] if sizes else [8])
        accesses = Accesses(body, self._ranges)
        strides = [*accesses.strides.values()]
        direction = -1 if strides.count(-1) > strides.count(1) else 1
        is_fixed = not body.count.trips.terms
        lane = (_WIDEST if module().vector_bytes == 64 else 1) / lanes

        def total(widths: Sequence[int]) -> float:
            cycles, left = _FOLD * (len(body.reductions) + len(accesses.fixed_sums)), trips
            for width in widths:
                rest = left % width if is_fixed else min(left, (width - 1) / 2)
                each = self._vector(body, accesses, body.steps, width, max(1, width * lane))
                cycles += _ENTRY + (left - rest) / width * max(each, _latency(loop))
                left = rest
            return cycles + left * trip

        wide = [n * lanes for n in (2, 4) if n * len(steps) <= _MAX_UNROLLED_STEPS]
        narrow = [lanes // 2, lanes] if lanes >= 8 else [lanes]
        options = [[n] for n in narrow + wide]
        options += [[n, rest] for n in narrow + wide for rest in narrow if rest < n]
        widths = min(options, key=lambda widths: total(widths) * (1 + 0.05 * len(widths)))
        if total(widths) * _MIN_GAIN > trips * trip:
            has_loops = any(step.op.is_loop for step in steps)
            raise ScalarLoopError(
                "its inner loops are faster on their own"
                if has_loops
                else "it is too short, or its elements too far apart, for vectors to gain"
            )
        return total(widths), VectorPlan(body, accesses, widths, direction)

    def _vector(
        self, body: VectorBody, accesses: Accesses, steps: Sequence[Step], lanes: int, regs: float
    ) -> float:
        cycles = 2 * _PLAIN
        for step in steps:
            op = step.op
            if op.is_loop:
                trip = max(self._vector(body, accesses, step.inner, lanes, regs), _latency(op))
                live = sum(body.stride(x) is None for x in (*op.results, *op.captures()))
                free = module().target.vector_registers - _BUSY_REGISTERS
                trip += _LATENCY * max(0, (live + len(body.reductions)) * regs - free)
                cycles += _ENTRY + self._ranges.typical_trips(op) * trip
            elif step.action is not Action.RUN:
                is_spread = any(body.stride(x) is None for x in step.reads)
                cycles += _PLAIN * (2 * regs if is_spread else 1)
            elif op.definition in (APPEND, SPLIT_LAST):
                fields = len(op.operands) + len(op.results) - 2
                cycles += 2 + fields * (lanes * 1.5 if step.mask else regs * 1.5)
            elif op in accesses.fixed_sums:
                cycles += _PLAIN * regs
            elif any(op in columns for columns in accesses.interleaved):
                cycles += 2 * regs
            elif op.definition in ACCESSES:
                cycles += _access(op, accesses.strides[op], lanes, regs)
                is_fresh = op.operands[0].tensor.size <= SMALL and op.operands[0].block.parent
                cycles += _STALL if is_fresh and op in accesses.leads else 0
            elif body.stride(op.result) is None:
                cycles += (_cycles(op) + 1) * lanes if is_lane_by_lane(op) else _cycles(op) * regs
            else:
                cycles += _cycles(op)
        return cycles


def _access(op: Operation, stride: int | None, lanes: int, regs: float) -> float:
    is_read = op.definition is INDEX
    if stride == 0:
        return _PLAIN if is_read else _FOLD + regs
    if stride in (1, -1):
        return regs * (_PLAIN if is_read else 1)
    return lanes * (1 if is_read else 1.5)


def _cycles(op: Operation) -> float:
    if op.name in ("tensor.divide", "tensor.sqrt"):
        return _DIVISION
    is_costly = op.definition.family is Family.ELEMENTWISE and not op.definition.cheap
    return _FUNCTION if is_costly else _PLAIN


def _latency(loop: Operation) -> float:
    states = loop.regions[0].arguments
    scalars = (x for x in states if isinstance(x.type, TensorType) and not x.ndim)
    return _LATENCY if any(step_of(x) is None for x in scalars) else 1
