"""`differentiate`: the gradient of a program, whose inputs and outputs go by name."""

from collections.abc import Sequence

from pir.autodiff.blind_spots import warn_of_blind_spots
from pir.autodiff.programs import finish
from pir.autodiff.rules import AUTODIFF
from pir.autodiff.transforms import open_copy
from pir.cache import remembered
from pir.dialects.cf.lists import has_cotangent
from pir.dialects.tensor.shapes import full_like
from pir.errors import InputError, TypeMismatchError, listing, suggestion
from pir.ir import Program, Value, verify
from pir.ir.dtypes import is_float
from pir.ir.types import DYNAMIC, TensorType
from pir.location import Location
from pir.passes import lower, optimize
from pir.progress import doing
from pir.thread_stack import with_room


@with_room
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
    positions = {i: name for i, name in enumerate(program.inputs) if name in names}
    # Text does not say whether an output is itself a derivative.
    warn_of_blind_spots(program, positions, [[*program.outputs].index(of)], may_be_steps=True)
    return _with_gradients(program, names, of)


@doing("differentiating")
@remembered
def _with_gradients(program: Program, names: Sequence[str], of: str) -> Program:
    builder, forward = open_copy(program)
    loss, inputs, taken = forward.outputs[of], forward.inputs, set(forward.outputs)
    with builder.at(_location(loss)):
        seeds = [(loss, full_like(loss, 1))]
        totals = AUTODIFF.backward(builder, [inputs[name] for name in names], seeds)
        for name, total in zip(names, totals, strict=True):
            numbered = (f"grad_{name}_{n}" for n in range(2, len(taken) + 3))
            label = next(x for x in (f"grad_{name}", *numbered) if x not in taken)
            taken.add(label)
            builder.output(label, total)
    return optimize(finish(builder))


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
    if not (isinstance(type, TensorType) and is_float(type.dtype)) or {*type.shape} - {1, DYNAMIC}:
        raise TypeMismatchError(
            f"expected the output {name!r} to be one float, to differentiate it; found {type}",
            _location(outputs[name]),
        )
    return name


def _location(value: Value) -> Location:
    assert value.op is not None
    return value.op.location
