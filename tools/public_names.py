"""Prints every public name with its signature, and every command with its options.

python -m tools.public_names > tests/compatibility/public.txt
"""

import inspect

import executor
import pir
from executor.cli import main

FOR_PASSES = {"at", "clone", "create", "inside", "region", "splice", "value"}
"""The methods of a Builder that only the compiler's own transforms may count on."""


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
        yield prefix + signature(thing) * (not issubclass(thing, Exception))
        members = [name for name in vars(thing) if not name.startswith("_")]
        members = set(members) - (FOR_PASSES if thing is pir.Builder else set())
    else:
        yield prefix + (signature(thing) if callable(thing) and is_ours(thing) else "")
        return
    for name in sorted(members):
        yield from names(f"{prefix}.{name}", getattr(thing, name))


def interface():
    yield from names("pir", pir)
    yield from names("executor", executor)
    for name, command in sorted(main.commands.items()):
        yield " ".join(["$ pir", name, *sorted(x.opts[0] for x in command.params)])


if __name__ == "__main__":
    print(*interface(), sep="\n")
