"""What the native engine will make of a program: its loops, its records and its calls to Python."""

from collections import Counter
from collections.abc import Iterator

from executor.native.fusion.schedule import is_reduction
from executor.native.llvm.code import writing
from executor.native.llvm.machine import new_module
from executor.native.loops import facts
from executor.native.ops.forms import FORMS
from executor.native.values.bounds import ranges
from executor.native.vectors.steps import ACCESSES
from pir.analysis.dependence import indices_of
from pir.dialects.cf.callbacks import CALLBACK
from pir.dialects.cf.lists import APPEND
from pir.errors import count
from pir.ir import Block, Operation, Program, Value
from pir.ir.backend import Finding
from pir.ir.types import TensorType
from pir.passes.pipeline import Options, prepare_for_engine
from pir.thread_stack import with_room


@with_room
def explain_program(program: Program) -> dict[str, list[Finding]]:
    ready = prepare_for_engine(program, "native", Options())
    ops = list(ready.walk())
    with writing(new_module()):
        bodies = [ready.block, *(function.body for function in ready.functions)]
        return {
            "Loops": [finding for body in bodies for finding in _loops(body, 0, None)],
            "Records": [_record(op) for op in ops if op.definition is APPEND],
            "Calls into Python": [_callback(op) for op in ops if _leaves_native_code(op)],
        }


def _loops(block: Block, depth: int, vectorised: Operation | None) -> Iterator[Finding]:
    for op in block.ops:
        around = vectorised
        if op.is_loop:
            plan, outer = facts().planner.plan(op), op.block.enclosing_loops()
            is_in_worker = any(facts().sharing(x) or facts().lanes(x) for x in outer)
            is_shared = bool(facts().sharing(op)) and not is_in_worker
            if vectorised is not None:
                fate = f"runs in the vectors of line {vectorised.location.line}"
            elif facts().lanes(op) or (is_shared and isinstance(plan, str)):
                fate = "threaded"
            elif isinstance(plan, str):
                fate = f"one trip at a time, since {plan}"
            else:
                fate, around = f"vectorised, {plan.widths[0]} trips at a time", op
                fate += ", and threaded" * is_shared
            yield Finding(
                op.location, depth, "backward, " * op.location.is_backward + fate + _checks(op)
            )
        for region in op.regions:
            yield from _loops(region, depth + op.is_loop, around)


def _checks(loop: Operation) -> str:
    own = (op for op in loop.regions[0].walk() if next(op.block.enclosing_loops()) is loop)
    accesses = (op for op in own if op.definition in ACCESSES and indices_of(op))
    checked = sum(not ranges().is_in_range(op) for op in accesses)
    return f"; checks {count(checked, 'subscript')}" if checked else ""


def _record(push: Operation) -> Finding:
    kinds = Counter(f"{_source(x)} as {x.type}" for x in push.operands[1:])
    fields = [kind if n == 1 else f"{kind} ({n} times)" for kind, n in kinds.items()]
    text = ", ".join(fields) or "only that the trip was taken"
    trips = [ranges().most_trips(loop) for loop in push.block.enclosing_loops()]
    types = [x.type for x in push.operands[1:]]
    sizes = [t.size * t.dtype.itemsize for t in types if isinstance(t, TensorType) and t.is_static]
    if trips and max(trips) < 1 << 40 and len(sizes) == len(types):
        total = sum(sizes) * ranges().trips_between(push.block.builder.root, push.block)
        text += f"; about {total:,.0f} bytes in all"
    return Finding(push.location, 0, text)


def _source(x: Value) -> str:
    if x.op is None:
        return "the loop's state"
    if x.op.regions:
        return f"a result of line {x.op.location.line}"
    return f"{x.op.name.partition('.')[2]} of line {x.op.location.line}"


def _leaves_native_code(op: Operation) -> bool:
    is_structure = op.definition.flow or op.definition.port or op is op.block.terminator
    return not (is_structure or op.name in FORMS or is_reduction(op))


def _callback(op: Operation) -> Finding:
    name = op.attributes["function"].label if op.definition is CALLBACK else op.name
    loop = next(op.block.enclosing_loops(), None)
    when = "" if loop is None else f", on every trip of line {loop.location.line}"
    return Finding(op.location, 0, name + when)
