"""Reverse mode on whole programs: a gradient in one program, or a pullback in a second one."""

from collections.abc import Callable, Mapping, Sequence

from pir.autodiff.activity import active_values
from pir.autodiff.cotangents import Cotangents
from pir.autodiff.functions import Function
from pir.autodiff.records import measure_early, remove_unused
from pir.autodiff.reverse import Reverse
from pir.dialects.builtin import declare_input
from pir.dialects.cf.lists import cotangent_type, has_cotangent
from pir.dialects.cf.stacks import FREEZE, OPEN
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.shapes import full_like
from pir.errors import InputError, TypeMismatchError, listing, suggestion
from pir.ir import Block, Builder, Program, Rewriter, Value, types_of, verify
from pir.ir.stacks import Stack
from pir.ir.types import DYNAMIC, HandleType, TensorType
from pir.location import Location
from pir.passes import optimize
from pir.passes.lowering import lower
from pir.passes.stack_threading import thread_stacks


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
    outputs = program.outputs
    of = next(iter(outputs), "") if of is None else of
    if of not in outputs:
        which = f"an output named {of!r}" if of else "an output"
        raise InputError(f"expected {which} to differentiate; there are: {listing(outputs)}")
    type = outputs[of].type
    if not (isinstance(type, TensorType) and has_cotangent(type)) or {*type.shape} - {1, DYNAMIC}:
        raise TypeMismatchError(
            f"expected the output {of!r} to be one float, to differentiate it; found {type}",
            _location(outputs[of]),
        )
    taken, labels = set(outputs), {}
    for name in names:
        numbered = (f"grad_{name}_{n}" for n in range(2, len(taken) + 3))
        labels[name] = next(x for x in (f"grad_{name}", *numbered) if x not in taken)
        taken.add(labels[name])
    return gradient(program, of, labels)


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


def _location(value: Value) -> Location:
    assert value.op is not None
    return value.op.location


def _forward(program: Program) -> tuple[Builder, Program]:
    """A copy of the program, simplified and without mutation, in a builder that is still open."""
    builder = Builder()
    Rewriter(builder).block(thread_stacks(optimize(program)).block)
    return builder, Program(builder.root)


def _backward(
    forward: Sequence[Value], seeds: Sequence[tuple[Value, Value]], builder: Builder
) -> list[Value]:
    """The cotangents of the values `forward`, given those of some outputs."""
    active = active_values(builder.root, forward, [output for output, _ in seeds])
    cotangents = Cotangents(active)
    for output, seed in seeds:
        cotangents.add(output, seed)
    Reverse(builder, active).sweep(builder.root.body, cotangents)
    return [cotangents.take(value) for value in forward]


def gradient(program: Program, of: str, labels: Mapping[str, str]) -> Program:
    """Add the gradient of the output `of`. `labels` maps input names to the new outputs' names."""
    builder, forward = _forward(program)
    loss, inputs = forward.outputs[of], forward.inputs
    with builder.at(_location(loss)):
        totals = _backward([inputs[name] for name in labels], [(loss, full_like(loss, 1))], builder)
        for label, total in zip(labels.values(), totals, strict=True):
            builder.output(label, total)
    return optimize(builder.finish(check=False))


def split_vjp(program: Program, wrt: Sequence[str], of: Sequence[str]) -> tuple[Program, Program]:
    """The forward and backward programs, apart.

    The first has the outputs of `program`, then the residuals. The second takes a cotangent for
    each output in `of` and then the residuals, under the same names, and gives one for each
    input in `wrt`. Stacks cross as frozen lists, so it can run any number of times.
    """
    builder, forward = _forward(program)
    inputs, outputs = forward.inputs, forward.outputs
    draft = Block(builder, [cotangent_type(outputs[name].type) for name in of])
    with builder.inside(draft):
        seeds = list(zip([outputs[name] for name in of], draft.arguments, strict=True))
        builder.op("cf.yield", *_backward([inputs[name] for name in wrt], seeds, builder))
    remove_unused(draft)
    measure_early(builder.root, draft)

    second = Rewriter(Builder())
    arguments = [
        declare_input(second.builder, name, seed.type)
        for name, seed in zip(of, draft.arguments, strict=True)
    ]

    def hand_over(value: Value) -> Value:
        name = f"residual {len(second.values)}"
        builder.output(name, value)
        return declare_input(second.builder, name, value.type)

    for value in draft.captures():
        if value in second.values:
            continue
        if isinstance(value.type, HandleType):
            handles = Stack.of(value).origin.results
            records = hand_over(builder.create(FREEZE, handles[:1], {}).result)
            opened = second.builder.create(OPEN, [records], {})
            second.values.update(zip(handles, opened.results, strict=True))
        elif constant := value.made_by(CONSTANT):
            second.visit(constant)
        else:
            second.values[value] = hand_over(value)
    for name, total in zip(wrt, second.region(draft, arguments), strict=True):
        second.builder.output(name, total)
    draft.discard()
    return optimize(builder.finish(check=False)), optimize(second.builder.finish(check=False))


def pullback(
    function: Callable[..., Value], primals: Sequence[Value], cotangent: Value
) -> list[Value]:
    """The cotangents of a function's arguments, built where their builder stands."""
    builder = cotangent.builder
    region = builder.region(lambda *xs: [function(*xs)], types_of(primals))
    closed = Function.of(region)
    region.discard()
    inner, forward = _forward(closed.program)
    (result,), inputs = forward.outputs.values(), list(forward.inputs.values())
    with inner.at(builder.location or _location(result)):
        seed = declare_input(inner, "seed", cotangent.type)
        for i, total in enumerate(_backward(inputs[: len(primals)], [(result, seed)], inner)):
            inner.output(f"cotangent {i}", total)
    whole = Function(optimize(inner.finish(check=False)))
    return whole(builder, *primals, *closed.captured, cotangent)[1:]
