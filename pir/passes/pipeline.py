"""The one place that says which passes run, and in what order. `pir opt` prints it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from pir.dialects.tensor.holomorphic import HOLOMORPHIC
from pir.ir import Program
from pir.ir.types import Type
from pir.passes.accumulations import find_accumulations
from pir.passes.call_inlining import inline_small_functions
from pir.passes.carried_elements import carry_elements
from pir.passes.comparisons import decide_comparisons
from pir.passes.complex_lowering import lower_complex
from pir.passes.dead_code import remove_dead_code
from pir.passes.element_loops import make_element_loops
from pir.passes.folding import fold
from pir.passes.fused_products import fuse_products
from pir.passes.invariants import hoist_invariants
from pir.passes.lowering import lower
from pir.passes.masks import select_by_masks
from pir.passes.moduli import compare_squares
from pir.passes.nan_checks import check_nans
from pir.passes.outer_products import batch_outer_products
from pir.passes.polar_factors import find_polar_factors
from pir.passes.rule_inlining import inline_rules
from pir.passes.shared_products import share_products
from pir.passes.short_rows import loop_over_short_rows
from pir.passes.simplification import simplify
from pir.passes.sizes import resolve_sizes
from pir.passes.sliced_operands import slice_operands
from pir.passes.slices import size_slices
from pir.passes.specialization import specialize
from pir.passes.squared_norms import cancel_squared_norms
from pir.passes.stack_threading import thread_stacks
from pir.passes.stores import forward_stores
from pir.passes.subexpressions import merge_subexpressions
from pir.passes.trip_limit import limit_trips
from pir.passes.zero_cotangents import skip_zero_cotangents
from pir.progress import doing
from pir.scopes import collector_paused
from pir.thread_stack import with_room

Pass: TypeAlias = Callable[[Program], Program]
Step: TypeAlias = tuple[str, Pass]

GENERAL_PASSES: Mapping[str, Pass] = {
    "lower": lower,
    "complex": lower_complex,
    "inline": inline_small_functions,
    "fold": fold,
    "norms": cancel_squared_norms,
    "polar": find_polar_factors,
    "cse": merge_subexpressions,
    "dce": remove_dead_code,
    "simplify": simplify,
    "comparisons": decide_comparisons,
    "sizes": resolve_sizes,
    "licm": hoist_invariants,
    "stores": forward_stores,
    "accumulations": find_accumulations,
    "products": share_products,
}
"""These keep a program's derivatives as well as its results."""
ENGINE_PASSES: Mapping[str, Pass] = {
    "inline-rules": inline_rules,
    "specialize": specialize,
    "slices": size_slices,
    "moduli": compare_squares,
    "check-nans": check_nans,
    "outer-products": batch_outer_products,
    "element-loops": make_element_loops,
    "fused-products": fuse_products,
    "sliced-operands": slice_operands,
    "short-rows": loop_over_short_rows,
    "masks": select_by_masks,
    "carry": carry_elements,
    "skip-zeros": skip_zero_cotangents,
    "thread-stacks": thread_stacks,
}
"""These ready a program to run."""
PASSES: Mapping[str, Pass] = {**GENERAL_PASSES, **ENGINE_PASSES}


def named(*names: str) -> list[Step]:
    return [(name, PASSES[name]) for name in names]


_CLEAN_UP = (
    *named("norms", "dce", "licm", "comparisons", "sizes", "simplify"),
    *named("stores", "accumulations", "products", "dce"),
)
_TIDY_LOOPS = named("licm", "simplify", "accumulations", "dce")
OPTIMIZE = (*named("lower", "norms", "inline", "simplify"), *_CLEAN_UP)


class Options(NamedTuple):
    """What a caller may ask of a compilation."""

    optimize: bool = True
    input_types: tuple[tuple[str, Type], ...] = ()
    """By name, the inputs that are known to have narrower types than they declare."""
    max_trips: int | None = None
    check_nans: bool = False
    keeps_memory: bool = True
    """False for code that outlives its function in a cache, and so must hold little."""


def _and_then(name: str, after: Sequence[Step]) -> Step:
    """A pass, with those that tidy up if it has changed anything."""

    def step(program: Program) -> Program:
        made = PASSES[name](program)
        return program if made is program else run(after, made)

    return name, step


def steps_for(engine: str | None, options: Options) -> list[Step]:
    """The passes that ready a program to run on the host; with no engine, on a device or shards."""
    # A complex function's formula makes NaNs in the cases that it discards, so it is checked whole.
    inline: Pass = partial(inline_rules, kept=[HOLOMORPHIC] if options.check_nans else [])
    steps = [*named("lower"), ("inline-rules", inline), *named("norms")]
    if options.max_trips is not None:
        steps.append(("limit-trips", partial(limit_trips, limit=options.max_trips)))
    if options.optimize:
        # Specialising turns an op whose shapes cannot fit into an assertion, so dead ops go first.
        steps += named("inline", "dce")
        steps += [("specialize", partial(specialize, inputs=dict(options.input_types)))]
        steps += [*named("moduli"), *_CLEAN_UP]
        steps += [_and_then("slices", [*named("specialize"), *_CLEAN_UP])]
        steps += named("complex")  # the placeholders after such an assertion may be complex
    if options.check_nans:
        steps += named("check-nans", "inline-rules")
    if options.optimize and engine is not None:
        steps += named("outer-products", "skip-zeros")
        if engine == "native":
            steps += named("masks", "fused-products", "sliced-operands")
            steps += [_and_then(name, _TIDY_LOOPS) for name in ("element-loops", "short-rows")]
        steps += named("carry")
    return steps + named("thread-stacks") if engine == "native" else steps


@with_room
@collector_paused()
def run(steps: Iterable[Step], program: Program) -> Program:
    for _, step in steps:
        program = step(program)
    return program


def optimize(program: Program) -> Program:
    """A simpler program with the same results and the same derivatives."""
    return run(OPTIMIZE, program)


def prepare_for_transform(program: Program) -> Program:
    """The program as derivatives and `vmap` take it: optimised, and with lists for stacks."""
    return run([*OPTIMIZE, *named("polar", "thread-stacks")], program)


@doing("optimising")
def prepare_for_engine(program: Program, engine: str | None, options: Options) -> Program:
    """The result is for running only: it has lost its derivative rules."""
    return run(steps_for(engine, options), program)
