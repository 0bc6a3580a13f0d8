"""The `pir` command. Read `running.py` first; `showing.py` has the commands that run nothing."""

import click

from executor.cli.caching import cache
from executor.cli.exporting import compile_to_object
from executor.cli.running import check_grad, profile, run
from executor.cli.showing import list_kernels, opt, verify, view

__all__ = ["main"]


@click.group(
    commands=[run, verify, opt, view, profile, check_grad, compile_to_object, cache, list_kernels],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pir-compiler", prog_name="pir")
def main() -> None:
    """Run, check and differentiate tensor programs.

    FILE is pir's text, a program that Paddle printed, or a model.json that Paddle saved.
    A FILE of - is standard input.

    \b
    Examples:
      pir run examples/newton_sqrt.pir --input 'a=[2,9,100]' --grad a
      pir view examples/newton_sqrt.pir --grad a --output page.html
      pir opt model.json > model.pir
    """
