"""Derivatives of whole programs. But for `differentiate`, inputs and outputs go by position."""

from collections.abc import Callable, Sequence

from pir.analysis.activity import active_values
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.forward import Forward
from pir.autodiff.programs import call, give, keep, outline, take
from pir.autodiff.records import measure_early, remove_unused
from pir.autodiff.reverse import Reverse, Seeds
from pir.dialects.cf.lists import cotangent_type, has_cotangent
from pir.dialects.cf.stacks import FREEZE, OPEN
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.shapes import full_like
from pir.errors import InputError, TypeMismatchError, listing, suggestion
from pir.ir import Block, Builder, OpBuilder, Program, Rewriter, Value, types_of, verify
from pir.ir.program import parameters, results
from pir.ir.stacks import Stack
from pir.ir.types import DYNAMIC, HandleType, TensorType, Type
from pir.location import Location
from pir.passes import optimize
from pir.passes.effects import remove_effects
from pir.passes.lowering import lower
from pir.passes.pipeline import prepare_for_transform
from pir.scopes import collector_paused


def differentiate(program: Program, wrt: Sequence[str] | str, *, of: str | None = None) -> Program:
    """A program with the same inputs and outputs, and then `grad_X` for each input `X` in `wrt`.

    It differentiates the output called `of`, by default the first, which must be one float.
    Where the name `grad_X` is taken, the new output is `grad_X_2`, and so on.
    """
    verify(program)
    program = lower(program)
    names = list(dict.fromkeys([wrt] if isinstance(wrt, str) else wrt))
    for name in names:
        _check_input(program, name)
    of = _check_output(program, of)
    builder, forward = _open(program)
    loss, inputs, taken = forward.outputs[of], forward.inputs, set(forward.outputs)
    with builder.at(_location(loss)):
        totals = _backward(builder, [inputs[name] for name in names], [(loss, full_like(loss, 1))])
        for name, total in zip(names, totals, strict=True):
            numbered = (f"grad_{name}_{n}" for n in range(2, len(taken) + 3))
            label = next(x for x in (f"grad_{name}", *numbered) if x not in taken)
            taken.add(label)
            builder.output(label, total)
    return optimize(builder.finish(check=False))


def _check_input(program: Program, name: str) -> None:
    inputs = program.inputs
    if name not in inputs:
        raise InputError(
            f"cannot differentiate by {name!r}: the inputs are {listing(inputs)}"
            + suggestion(str(name), inputs)
        )
    if not has_cotangent(inputs[name].type):
        raise TypeMismatchError(
            f"expected the input {name!r} to hold floats, to differentiate by it; "
            f"found {inputs[name].type}",
            _location(inputs[name]),
        )


def _check_output(program: Program, name: str | None) -> str:
    outputs = program.outputs
    name = next(iter(outputs), "") if name is None else name
    if name not in outputs:
        which = f"an output named {name!r}" if name else "an output"
        raise InputError(f"expected {which} to differentiate; there are: {listing(outputs)}")
    type = outputs[name].type
    if not (isinstance(type, TensorType) and has_cotangent(type)) or {*type.shape} - {1, DYNAMIC}:
        raise TypeMismatchError(
            f"expected the output {name!r} to be one float, to differentiate it; found {type}",
            _location(outputs[name]),
        )
    return name


def _location(value: Value) -> Location:
    assert value.op is not None
    return value.op.location


@collector_paused()
def _open(program: Program) -> tuple[Builder, Program]:
    """A copy of the program for reverse mode to change, in a builder that is still open."""
    builder = Builder()
    Rewriter(builder).block(prepare_for_transform(program).block)
    return builder, Program(builder.root)


@collector_paused()
def _backward(
    builder: OpBuilder, inputs: Sequence[Value], seeds: Sequence[tuple[Value, Value]]
) -> list[Value]:
    """The cotangents of some inputs, given those of some values."""
    active = active_values(builder.root.ops, inputs, [value for value, _ in seeds])
    cotangents = Cotangents(active)
    for value, seed in seeds:
        cotangents.add(value, seed)
    Reverse(builder.root, active).sweep(builder.root.body, cotangents)
    return [cotangents.take(value) for value in inputs]


def _pick(values: Sequence[Value], positions: Sequence[int]) -> list[Value]:
    return [values[i] for i in positions]


def _cotangent_types(values: Sequence[Value]) -> list[Type]:
    return [cotangent_type(value.type) for value in values]


def jvp(program: Program, wrt: Sequence[int], of: Sequence[int]) -> Program:
    """Forward mode.

    The new program also takes a tangent for each input in `wrt`, and also gives one for each
    output in `of`.
    """
    return optimize(_jvp(program, wrt, of))


def tangents_only(program: Program, wrt: Sequence[int], of: Sequence[int]) -> Program:
    """Like `jvp`, but without the program's own outputs and effects."""
    n = len(program.outputs)
    return keep(_jvp(remove_effects(program), wrt, of), range(n, n + len(of)))


def _jvp(program: Program, wrt: Sequence[int], of: Sequence[int]) -> Program:
    program, builder = prepare_for_transform(program), Builder()
    inputs, outputs = _pick(parameters(program), wrt), _pick(results(program), of)
    forward = Forward(builder, active_values(program.block.ops, inputs, outputs))
    primals = take(builder, types_of(parameters(program)))
    forward.tangents.update(zip(inputs, take(builder, _cotangent_types(inputs)), strict=True))
    made = forward.inline(program, primals)
    return give(builder, [*made, *forward.dense(outputs)])


def vjp(program: Program, wrt: Sequence[int], of: Sequence[int]) -> Program:
    """Reverse mode.

    The new program also takes a cotangent for each output in `of`, and also gives one for each
    input in `wrt`.
    """
    return optimize(_vjp(program, wrt, of, ()))


def cotangents_only(
    program: Program, wrt: Sequence[int], of: Sequence[int], onto: Sequence[int] = ()
) -> Program:
    """Like `vjp`, but without the program's own outputs and effects.

    Last it takes, for each input in `onto`, a sum that its cotangent is added to.
    """
    n = len(program.outputs)
    return keep(_vjp(remove_effects(program), wrt, of, onto), range(n, n + len(wrt)))


def _vjp(program: Program, wrt: Sequence[int], of: Sequence[int], onto: Sequence[int]) -> Program:
    builder, forward = _open(program)
    inputs = parameters(forward)
    seeded = [*_pick(results(forward), of), *_pick(inputs, onto)]
    seeds = list(zip(seeded, take(builder, _cotangent_types(seeded)), strict=True))
    return give(builder, _backward(builder, _pick(inputs, wrt), seeds))


def split_vjp(program: Program, wrt: Sequence[int], of: Sequence[int]) -> tuple[Program, Program]:
    """Reverse mode, as a forward and a backward program.

    The first has the outputs of `program`, then the residuals. The second takes a cotangent for
    each output in `of` and then the residuals, and gives one for each input in `wrt`. Stacks
    cross as frozen lists, so it can run any number of times.
    """
    builder, forward = _open(program)
    inputs, outputs = _pick(parameters(forward), wrt), _pick(results(forward), of)
    draft = Block(builder, _cotangent_types(outputs))
    with builder.inside(draft):
        seeds = list(zip(outputs, draft.arguments, strict=True))
        builder.op("cf.yield", *_backward(builder, inputs, seeds))
    remove_unused(draft)
    measure_early(builder.root, draft)

    backward = Rewriter(Builder())
    arguments = take(backward.builder, types_of(draft.arguments))
    residuals = []

    def hand_over(value: Value) -> Value:
        residuals.append(value)
        return take(backward.builder, [value.type])[0]

    for value in draft.captures():
        if value in backward.values:
            continue
        if isinstance(value.type, HandleType):
            handles = Stack.of(value).origin.results
            records = hand_over(builder.create(FREEZE, handles[:1], {}).result)
            opened = backward.builder.create(OPEN, [records], {})
            backward.values.update(zip(handles, opened.results, strict=True))
        elif constant := value.made_by(CONSTANT):
            backward.visit(constant)
        else:
            backward.values[value] = hand_over(value)
    totals = backward.region(draft, arguments)
    draft.discard()
    return optimize(give(builder, residuals)), optimize(give(backward.builder, totals))


def replay(
    region: Block,
    arguments: Sequence[Value],
    seeds: Seeds,
    cotangents: Cotangents,
    read: Callable[[Value], Value] = lambda x: x,
) -> None:
    """Run a region again, to pull cotangents back to what it captures, as `read` gives that."""
    program, captured = outline(region)
    active = {i: x for i, x in enumerate(captured, len(arguments)) if x in cotangents.active}
    if not active:
        return
    sums = ((i, cotangents.take_if_dense(x)) for i, x in active.items())
    onto = {i: total for i, total in sums if total is not None}
    derivative = cotangents_only(program, list(active), list(seeds), list(onto))
    given = [*arguments, *map(read, captured), *seeds.values(), *onto.values()]
    for value, total in zip(active.values(), call(region.builder, derivative, given), strict=True):
        cotangents.add(value, total)


def pullback(
    function: Callable[..., Value], primals: Sequence[Value], cotangent: Value
) -> list[Value]:
    """The cotangents of a function's arguments, built where their builder stands."""
    builder = cotangent.builder
    region = builder.region(lambda *xs: [function(*xs)], types_of(primals))
    program, captured = outline(region)
    region.discard()
    backward = cotangents_only(program, range(len(primals)), [0])
    return call(builder, backward, [*primals, *captured, cotangent])
