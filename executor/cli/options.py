"""The options that several commands share, and what they mean."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from executor.cli import arrays
from executor.engines import ENGINES
from pir import Program, differentiate, system
from pir.errors import Error

_Decorator = Callable[[Callable[..., None]], Any]


def _together(*options: _Decorator) -> _Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


gradients = _together(
    click.option(
        "--grad", metavar="X,W", multiple=True, help="The inputs to differentiate by. Repeatable."
    ),
    click.option("--of", metavar="NAME", help="The output to differentiate, if not the first."),
)
engine = click.option(
    "--engine", type=click.Choice(list(ENGINES)), default="native", show_default=True
)
inputs = _together(
    click.option("--inputs", "archive", metavar="IN.npz", help="Inputs, by name."),
    click.option(
        "--input",
        "assignments",
        metavar="NAME=VALUE",
        multiple=True,
        help="One input: a JSON number or list, or a .npy file. It overrides --inputs. Repeatable.",
    ),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(0, 1e8, min_open=True),
        help="Stop with an error after this long.",
    ),
)


def gradient_names(program: Program, grad: Sequence[str]) -> list[str]:
    """The names in the --grad options. Each is one input's name, or else a comma-separated list."""
    known = program.inputs
    groups = ([text] if text in known else text.split(",") for text in grad)
    return [name if name in known else name.strip() for group in groups for name in group]


def differentiated(program: Program, grad: Sequence[str], of: str | None) -> Program:
    if grad:
        return differentiate(program, gradient_names(program, grad), of=of)
    if of is not None:
        raise click.UsageError("--of names the output for --grad, which is missing.")
    return program


def given_inputs(
    program: Program, archive: str | None, assignments: Sequence[str]
) -> dict[str, Any]:
    texts = arrays.split_assignments(assignments, program.inputs)
    saved = {} if archive is None else arrays.read_archive(archive)
    return saved | {name: arrays.read_value(name, text) for name, text in texts.items()}


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise an error after some seconds. Both engines check for signals in their loops."""
    if seconds is None:
        yield
        return
    if seconds != seconds:
        raise click.UsageError("--timeout needs a number.")

    def expire() -> None:
        raise Error(f"stopped after the --timeout of {seconds:g} s")

    # It repeats, since a pass that is only trying something may catch the first error.
    with system.HOST.alarm(seconds, 0.5, expire):
        yield
