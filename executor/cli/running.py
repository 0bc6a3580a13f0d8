"""The commands that run a program."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import pir
from executor import Executor
from executor.cli import arrays, options, progress
from executor.cli.files import check_destination, opened, printable, write_page, writing
from executor.inputs import read_inputs
from pir.dialects.cf.stacks import PUSH
from pir.errors import DerivativeError, listing
from pir.ir import Operation, Program
from pir.passes.pipeline import Options, prepare_for_engine

if TYPE_CHECKING:
    from executor.profiling import Profile


@click.command()
@click.argument("file")
@options.inputs
@options.engine
@options.gradients
@click.option(
    "--max-trips",
    metavar="N",
    type=click.IntRange(0, 2**63 - 1),
    help="Stop with an error if a loop would take more trips.",
)
@click.option("--check-nans", is_flag=True, help="Stop at the first op that makes a NaN.")
@click.option("--output", metavar="OUT.npz", help="Also save the outputs, by name.")
@click.option("--json", "as_json", is_flag=True, help="Print the outputs as one JSON object.")
def run(
    file: str,
    archive: str | None,
    assignments: Sequence[str],
    engine: str,
    timeout: float | None,
    grad: Sequence[str],
    of: str | None,
    max_trips: int | None,
    check_nans: bool,
    output: str | None,
    as_json: bool,
) -> None:
    """Run a program, and print each output by name.

    --grad X adds the output grad_X.

    \b
    Examples:
      pir run examples/newton_sqrt.pir --input 'a=[2,9,100]' --grad a
      pir run model.json --input x=batch.npy --grad linear_0.w_0 --output out.npz
    """
    with opened(file) as (program, _):
        _check_output(output, program, file, archive, assignments)
        with options.time_limit(timeout), progress.shown():
            inputs = options.given_inputs(program, archive, assignments)
            program = options.differentiated(program, grad, of)
            executor = Executor(program, engine, max_trips=max_trips, check_nans=check_nans)
            results = executor.run(inputs)
        if output is not None:
            with writing(output) as stream:
                arrays.write_archive(stream, results)
    if as_json:
        click.echo(arrays.as_json(results))
    else:
        for name, value in results.items():
            click.echo(arrays.describe(name, value))


@click.command("check-grad")
@click.argument("file")
@options.inputs
@options.engine
@options.gradients
@click.option(
    "--order",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Check derivatives up to this order.",
)
def check_grad(
    file: str,
    archive: str | None,
    assignments: Sequence[str],
    engine: str,
    timeout: float | None,
    grad: Sequence[str],
    of: str | None,
    order: int,
) -> None:
    """Compare gradients with finite differences.

    Without --grad, it checks every input of floats that has no default.

    \b
    Example:
      pir check-grad examples/newton_sqrt.pir --input 'a=[2,9,100]'
    """
    with opened(file) as (program, _), options.time_limit(timeout):
        values = read_inputs(program.inputs, options.given_inputs(program, archive, assignments))
        names = options.gradient_names(program, grad) or [
            name
            for name, x in values.items()
            if not isinstance(x, list) and x.dtype.kind in "fc" and name not in program.defaults
        ]
        pir.differentiate(program, names, of=of)  # to refuse what `run --grad` would
        position = 0 if of is None else list(program.outputs).index(of)

        def output(inputs: dict[str, Any]) -> Any:
            results = program(**values | inputs)
            return results[position] if isinstance(results, tuple) else results

        try:
            pir.check_grads(output, [{x: values[x] for x in names}], order, ["rev"], engine=engine)
        except pir.Error as error:
            if error.message.startswith("check_grads: "):
                raise DerivativeError(error.message.removeprefix("check_grads: ")) from None
            raise
    click.echo(printable(f"The gradients for {listing(names)} agree with finite differences."))


@click.command()
@click.argument("file")
@options.inputs
@options.gradients
@click.option("--output", metavar="PAGE.html", help="Also write a page with the figures in place.")
def profile(
    file: str,
    archive: str | None,
    assignments: Sequence[str],
    timeout: float | None,
    grad: Sequence[str],
    of: str | None,
    output: str | None,
) -> None:
    """Run a program natively, and say where its time and memory go.

    \b
    Example:
      pir profile examples/newton_sqrt.pir --input 'a=[2,9,100]' --grad a
    """
    from executor.profiling import profile_program  # late, since it loads LLVM

    with opened(file) as (program, source):
        _check_output(output, program, file, archive, assignments)
        with options.time_limit(timeout), progress.shown():
            inputs = options.given_inputs(program, archive, assignments)
            program = options.differentiated(program, grad, of)
            report = profile_program(program, inputs)
        if output is not None:
            program = prepare_for_engine(program, None, Options())
            notes, tables = _notes(program, report), str(report).split("\n\n")
            write_page(output, program, source, notes=notes, tables=tables)
    click.echo("\n".join(map(printable, str(report).split("\n"))))


def _notes(program: Program, report: "Profile") -> dict[Operation, str]:
    """A note for each loop and push that can be matched to a profile entry by its location."""
    figures = {
        (True, x.location): f"{x.trips:,} trips, {x.seconds * 1e3:.3f} ms" for x in report.loops
    }
    figures |= {(False, x.location): f"{x.bytes:,} bytes" for x in report.stacks}
    measured = (op for op in program.walk() if op.is_loop or op.definition is PUSH)
    places = {op: (op.is_loop, op.location) for op in measured}
    sharing = Counter(places.values())
    return {op: figures[at] for op, at in places.items() if at in figures and sharing[at] == 1}


def _check_output(
    output: str | None, program: Program, file: str, archive: str | None, assignments: Sequence[str]
) -> None:
    if output is not None:
        texts = arrays.split_assignments(assignments, program.inputs).values()
        check_destination(output, [file, archive or "", *texts])
