"""The commands that check and show a program without running it."""

from collections.abc import Mapping, Sequence

import click

import pir
from executor import kernels
from executor.cli import options
from executor.cli.files import check_destination, opened, write_page
from executor.engines import ENGINES
from pir.errors import listing, suggestion
from pir.passes import lower, pipeline
from pir.passes.pipeline import PASSES


@click.command()
@click.argument("file")
def verify(file: str) -> None:
    """Check a program. If it is well formed, nothing is printed."""
    with opened(file) as (program, _):
        lower(program)


def _describe(passes: Mapping[str, pipeline.Pass]) -> None:
    width = max(map(len, passes)) + 2
    for name, function in passes.items():
        summary, _, _ = (function.__doc__ or "").partition("\n")
        click.echo(f"{name:{width}}{summary}")


def _list_passes(context: click.Context, option: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        _describe(pipeline.GENERAL_PASSES)
        click.echo("\nThese ready a program to run, and may change its derivatives:")
        _describe(pipeline.ENGINE_PASSES)
        context.exit()


def _pass_names(
    context: click.Context, option: click.Parameter, text: str | None
) -> list[str] | None:
    if text is None:
        return None
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        if name not in PASSES:
            raise click.BadParameter(
                f"expected some of {listing(PASSES)}, found {name!r}{suggestion(name, PASSES)}"
            )
    # The other passes know only pir's own ops.
    return ["lower", *names] if names and names[0] != "lower" else names


@click.command()
@click.argument("file")
@options.gradients
@click.option(
    "--engine",
    type=click.Choice(list(ENGINES)),
    help="Run the whole pipeline, and print the program that this engine is given.",
)
@click.option(
    "--passes",
    metavar="A,B",
    callback=_pass_names,
    help="Lower the program and run just these, in order. If empty, run none.",
)
@click.option(
    "--emit",
    type=click.Choice(["pir", "llvm", "asm"]),
    default="pir",
    help="Print the native engine's LLVM IR or assembly instead.",
)
@click.option("--print-after-each", is_flag=True, help="Print the program after every pass.")
@click.option(
    "--print-pipeline", is_flag=True, help="Name the passes, in order, before the result."
)
@click.option(
    "--list-passes",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_passes,
    help="Say what each pass does, and exit.",
)
def opt(
    file: str,
    grad: Sequence[str],
    of: str | None,
    engine: str | None,
    passes: list[str] | None,
    emit: str,
    print_after_each: bool,
    print_pipeline: bool,
) -> None:
    """Transform a program, and print the result.

    \b
    Examples:
      pir opt examples/newton_sqrt.pir --grad a
      pir opt examples/newton_sqrt.pir --passes fold,dce --print-after-each
    """
    if emit != "pir" and engine == "interpreter":
        raise click.UsageError(f"--emit {emit} needs the native engine, found --engine {engine}")
    engine = engine if emit == "pir" else "native"
    steps = pipeline.named(*passes or ())
    if engine is not None:
        steps += pipeline.steps_for(engine, pipeline.Options())
    elif passes is None:
        steps += pipeline.OPTIMIZE
    with opened(file) as (program, _):
        program = options.differentiated(program, grad, of)
        if print_pipeline:
            comment = "//" if emit == "pir" else ";" if emit == "llvm" else "#"
            click.echo(f"{comment} pipeline: {','.join(name for name, _ in steps)}")
        for name, step in steps:
            program = step(program)
            if print_after_each:
                click.echo(f"// after {name}\n{program}".encode(), nl=False)
        if emit != "pir":
            click.echo(_machine_code(program, emit))
        elif not (print_after_each and steps):
            click.echo(str(program).encode(), nl=False)


def _machine_code(program: pir.Program, emit: str) -> str:
    from executor import native  # late, since it loads LLVM

    return native.llvm_text(program) if emit == "llvm" else native.assembly(program)


@click.command()
@click.argument("file")
@options.gradients
@click.option("--output", metavar="PAGE.html", required=True, help="Where to write the page.")
def view(file: str, grad: Sequence[str], of: str | None, output: str) -> None:
    """Write a web page that shows a program beside its source.

    \b
    Example:
      pir view examples/newton_sqrt.pir --grad a --output page.html
    """
    with opened(file) as (program, source):
        check_destination(output, [file])
        write_page(output, options.differentiated(program, grad, of), source)


@click.command("kernels")
def list_kernels() -> None:
    """List the interpreter's kernels, by op, backend and dtype."""
    click.echo(kernels.table())
