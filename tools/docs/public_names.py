"""Prints every public name with its signature, and every command with its options.

python -m tools.docs.public_names > tests/compatibility/public.txt
"""

import inspect

import executor
import pir
from executor.cli import main
from executor.kernels import kernel
from executor.profiling import Profile
from pir.api.extending import Op
from pir.ir import Value
from pir.ir.builder import Loop
from pir.sharding.plans import Plan
from pir.viewer import Page

MEMBERS = {
    pir.Builder: [
        *("input", "constant", "op", "output", "finish"),
        *("branch", "loop", "while_loop", "function", "define", "call"),
    ],
    pir.Error: [],
    pir.Program: ["defaults", "inputs", "outputs"],
    Op: ["kernel", "vjp"],
    Plan: ["annotated", "moves", "program_for"],
    Profile: ["callbacks", "loops", "outputs", "stacks", "stages"],
    Value: ["dtype", "ndim", "shape"],
}
"""All that is promised of the classes that have more, for the compiler's own use."""
RETURNED = [Loop, Op, Page, Plan, Profile, Value]
"""Classes that have no public name, but whose instances users are given."""
NOT_CONSTRUCTED = (Exception, pir.Program, pir.distributed.DistTensor, *RETURNED)


def signature(function):
    """Without annotations, and with only those defaults that print the same everywhere."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    empty, plain = inspect.Parameter.empty, (bool, int, float, str, tuple, type(None))
    bare = [
        x.replace(
            annotation=empty,
            default=x.default if x.default is empty or isinstance(x.default, plain) else ...,
        )
        for x in parameters
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] in ("pir", "executor")


def names(prefix, thing):
    if inspect.ismodule(thing):
        members = thing.__all__
    elif inspect.isclass(thing) and is_ours(thing):
        yield prefix + signature(thing) * (not issubclass(thing, NOT_CONSTRUCTED))
        members = MEMBERS.get(thing, [name for name in vars(thing) if not name.startswith("_")])
    else:
        yield prefix + (signature(thing) if callable(thing) and is_ours(thing) else "")
        return
    for name in sorted(members):
        yield from names(f"{prefix}.{name}", getattr(thing, name))


def interface():
    yield from names("pir", pir)
    yield from names("executor", executor)
    yield from names("executor.kernels.kernel", kernel)
    for kind in RETURNED:
        yield from names(f"<{kind.__name__}>", kind)
    for name, command in sorted(main.commands.items()):
        yield " ".join(["$ pir", name, *sorted(x.opts[0] for x in command.params)])


if __name__ == "__main__":
    print(*interface(), sep="\n")
