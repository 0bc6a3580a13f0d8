"""Warns of a derivative that is right for the steps taken, and misses what comparisons decided."""

import linecache
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pir.analysis.influence import Influence, reach
from pir.analysis.searches import Search, find_searches, is_comparison, is_rounding
from pir.dialects.cf.lists import has_cotangent
from pir.dialects.tensor.arithmetic import ADD, SUBTRACT
from pir.errors import DerivativeWarning, warn_at
from pir.ir import Operation, Program, Value
from pir.ir.core import pick
from pir.ir.program import parameters, results
from pir.ir.regions import conditions, entering
from pir.passes.call_inlining import inline_small_functions
from pir.passes.stack_threading import thread_stacks

_MOST_INLINED = 1000
"""The calls of a larger function are not told apart."""
_ONLY = "the result depends on {names} only through {comparison}, so that derivative is 0"
_PARTLY = (
    "the result depends on {names} through a search, which {comparison} steers; "
    "the derivative misses how the answer of that search moves"
)
_CURE = (
    ". To differentiate the solution of an equation, find it with pir.root, which can keep this "
    "search as its `solver`. If no derivative is meant to pass here, use pir.stop_gradient"
)


class _BlindSpot(NamedTuple):
    comparison: Operation
    inputs: set[Value]
    message: str


def warn_of_blind_spots(
    program: Program, wrt: Mapping[int, str], of: Sequence[int], may_be_steps: bool
) -> None:
    """`wrt` has the name of each differentiated input, by position.

    With `may_be_steps`, a function that is flat between jumps is no cause for a warning by itself.
    The derivative of a `relu` is one.
    """
    if not any(map(_jumps, program.walk())):
        return
    program = inline_small_functions(thread_stacks(program), _MOST_INLINED)
    names = dict(zip(pick(parameters(program), wrt), wrt.values(), strict=True))
    graph, inputs, outputs = Influence(program), set(names), pick(results(program), of)
    searches = [search for search in find_searches(program, graph, inputs) if search.inputs]
    spots = [spot for y in outputs for spot in _missed_searches(graph, searches, y)]
    if not (spots or may_be_steps):
        spots += _flat_function(program, graph, inputs, outputs)
    for comparison, affected, message in spots:  # each input is named once
        if listed := [f"`{names.pop(x)}`" for x in list(names) if x in affected]:
            text = message.format(names=", ".join(listed), comparison=_describe(comparison))
            warn_at(comparison.location, text + _CURE, DerivativeWarning)


def _jumps(op: Operation) -> bool:
    """Whoever rounds in a formula can see the steps. An index, a count or a loop hides them."""
    if is_rounding(op):
        return not has_cotangent(op.result.type) or any(op.block.enclosing_loops())
    return is_comparison(op)


def _describe(comparison: Operation) -> str:
    location, name = comparison.location, comparison.name.removeprefix("tensor.")
    source = linecache.getline(location.file, location.line).strip().removesuffix(":")
    kind = "comparison" if is_comparison(comparison) else "rounding"
    return f"the {kind} ({name}) {f'in `{source:.100}` ' if source else ''}at {location}"


def _missed_searches(
    graph: Influence, searches: Sequence[Search], y: Value
) -> Iterator[_BlindSpot]:
    if not searches:
        return
    parts, smooth = reach([y], graph.made_of), reach([y], graph.smoothly_made_of)
    for search in (search for search in searches if search.answer in parts):
        yield _BlindSpot(search.comparison, search.inputs - smooth, _ONLY)
        if search.narrows and search.answer in smooth:
            yield _BlindSpot(search.comparison, _partly_missed(graph, search, y), _PARTLY)


def _partly_missed(graph: Influence, search: Search, y: Value) -> set[Value]:
    """The inputs by which `y` has some derivative, which the search's answer should add to."""
    loop = search.answer.op
    assert loop is not None
    beside = reach([y], lambda x: () if x.op is loop else graph.smoothly_made_of(x))
    after = reach(loop.results, graph.smoothly_made_into)
    if any(x.op is not loop and _refines(graph, x, after) for x in after & beside):
        return set()
    # At an optimum the objective is level, so evaluating it there does give its derivative.
    return search.inputs - beside if search.ranks else search.inputs


def _refines(graph: Influence, x: Value, guesses: set[Value]) -> bool:
    """Whether `x` improves on a guess, by a step like Newton's or by iterating to convergence."""
    if (op := x.op) is None:
        return False
    if op.is_loop:
        state = op.regions[0].arguments[x.index]
        return entering(op)[x.index] in guesses and state in reach(conditions(op), graph.made_of)
    if op.definition not in (ADD, SUBTRACT) or not guesses.issuperset(op.operands):
        return False
    step = op.operands[1].op
    return step is not None and step.name == "tensor.divide" and step.operands[1] in guesses


def _flat_function(
    program: Program, graph: Influence, inputs: set[Value], outputs: Sequence[Value]
) -> list[_BlindSpot]:
    """If comparisons are all that leads from any input to any output, the first of them."""
    parts = reach(outputs, lambda x: () if x.op and _jumps(x.op) else graph.made_of(x))
    if not inputs.isdisjoint(parts):
        return []
    between = reach(outputs, graph.depends_on) & reach(inputs, graph.made_into)
    for op in filter(_jumps, program.walk()):
        if op.results[0] in between:
            return [_BlindSpot(op, inputs & reach(op.operands, graph.made_of), _ONLY)]
    return []
