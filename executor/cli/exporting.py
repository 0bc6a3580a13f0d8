"""The command that writes a program as an object file and a C header."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

import pir
from executor.cli import options, progress
from executor.cli.files import opened


@click.command("compile")
@click.argument("file")
@options.gradients
@click.option("--name", help="The C function's name. By default it is the file's stem.")
@click.option("--target", metavar="TRIPLE", help="Another system, such as aarch64-linux-gnu.")
@click.option("--cpu", metavar="NAME", help="The oldest processor to run on, or native.")
@click.option("--output", metavar="DIR", required=True, help="Where to write NAME.o and NAME.h.")
def compile_to_object(
    file: str,
    grad: Sequence[str],
    of: str | None,
    name: str | None,
    target: str | None,
    cpu: str | None,
    output: str,
) -> None:
    """Write an object file and a header, for C, C++ or Fortran.

    \b
    Example:
      pir compile examples/power.pir --grad x --output build
    """
    if name is None:
        if file == "-":
            raise click.UsageError("a program from standard input needs a --name.")
        name = re.sub(r"\W|^(?=\d)", "_", Path(file).stem, flags=re.ASCII)
    with opened(file) as (program, _), progress.shown():
        program = options.differentiated(program, grad, of)
        pir.compile(program, output=output, name=name, target=target, cpu=cpu)
