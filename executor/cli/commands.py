"""The subcommands and their options."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from executor import Executor, kernels
from executor.cli import arrays
from executor.cli.sources import opened
from executor.executor import ENGINES
from pir import Program, differentiate
from pir.errors import listing, suggestion
from pir.passes import PASSES, optimize
from pir.passes.lowering import lower


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pir-compiler", prog_name="pir")
def main() -> None:
    """Run, check and differentiate tensor programs.

    FILE is pir's text, a program that Paddle printed, or a model.json that Paddle saved.
    A FILE of - is standard input.
    """


def _gradient_options(command: Callable[..., None]) -> Any:
    grad = click.option(
        "--grad",
        metavar="X,W",
        multiple=True,
        help="Add the outputs grad_X and grad_W: the gradients for these inputs. Repeatable.",
    )
    of = click.option("--of", metavar="NAME", help="The output to differentiate, if not the first.")
    return grad(of(command))


def _differentiated(program: Program, grad: Sequence[str], of: str | None) -> Program:
    if not grad:
        if of is not None:
            raise click.UsageError("--of names the output for --grad, which is missing.")
        return program
    inputs = program.inputs
    groups = ([text] if text in inputs else text.split(",") for text in grad)
    names = [name if name in inputs else name.strip() for group in groups for name in group]
    return differentiate(program, names, of=of)


@main.command()
@click.argument("file")
@click.option("--inputs", "archive", metavar="IN.npz", help="Inputs, by name.")
@click.option(
    "--input",
    "assignments",
    metavar="NAME=VALUE",
    multiple=True,
    help="One input: a JSON number or list, or a .npy file. It overrides --inputs. Repeatable.",
)
@_gradient_options
@click.option("--engine", type=click.Choice(list(ENGINES)), default="native", show_default=True)
@click.option("--output", metavar="OUT.npz", help="Also save the outputs, by name.")
def run(
    file: str,
    archive: str | None,
    assignments: Sequence[str],
    grad: Sequence[str],
    of: str | None,
    engine: str,
    output: str | None,
) -> None:
    """Run a program, and print each output by name."""
    with opened(file) as program:
        given = arrays.split_assignments(assignments, program.inputs)
        if output is not None:
            arrays.check_destination(Path(output), [file, archive or "", *given.values()])
        inputs = {} if archive is None else arrays.read_archive(archive)
        inputs |= {name: arrays.read_value(name, text) for name, text in given.items()}
        results = Executor(_differentiated(program, grad, of), engine).run(inputs)
        if output is not None:
            arrays.write_archive(Path(output), results)
    for name, value in results.items():
        click.echo(arrays.describe(name, value))


@main.command()
@click.argument("file")
def verify(file: str) -> None:
    """Check a program. The status is 0, and nothing is printed, if it is well formed."""
    with opened(file) as program:
        lower(program)


@main.command()
@click.argument("file")
@_gradient_options
@click.option(
    "--passes",
    metavar="A,B",
    help=f"Run just these, in order: {', '.join(PASSES)}. By default, all; if empty, none.",
)
def opt(file: str, grad: Sequence[str], of: str | None, passes: str | None) -> None:
    """Transform a program, and print the result."""
    names = [name.strip() for name in (passes or "").split(",") if name.strip()]
    for name in names:
        if name not in PASSES:
            raise click.BadParameter(
                f"expected some of {listing(PASSES)}, found {name!r}{suggestion(name, PASSES)}",
                param_hint="--passes",
            )
    with opened(file) as program:
        program = _differentiated(program, grad, of)
        if names:
            program = lower(program)  # the other passes know only pir's own ops
        for name in names:
            program = PASSES[name](program)
        text = str(optimize(program) if passes is None else program)
    click.echo(text.encode(), nl=False)


@main.command("kernels")
def list_kernels() -> None:
    """List the interpreter's kernels, by op, backend and dtype."""
    click.echo(kernels.table())
