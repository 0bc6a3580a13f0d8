"""Checks random programs until a count is reached: `python -m tools.fuzz --count 1000`."""

import sys
import traceback

import click

from tools.fuzz.checks import CHECKS, Trial


@click.command(help=__doc__)
@click.option("--seed", default=0, help="The first seed.")
@click.option("--count", default=100, help="How many seeds to try.")
@click.option("--engine", default="native", type=click.Choice(["native", "interpreter"]))
@click.option("--check", "names", multiple=True, type=click.Choice(list(CHECKS)), help="Only this.")
@click.option("--lines", default=150, type=click.IntRange(20), help="The longest program.")
@click.option("--keep-going", is_flag=True, help="List every failure, each on one line.")
@click.option("--verbose", is_flag=True, help="Name each check before it runs, to find a crash.")
def main(
    seed: int,
    count: int,
    engine: str,
    lines: int,
    names: tuple[str, ...],
    keep_going: bool,
    verbose: bool,
) -> None:
    failures = 0
    for number in range(seed, seed + count):
        trial = Trial(number, engine, lines)
        for name in names or CHECKS:
            again = f"--seed {number} --count 1 --lines {lines} --engine {engine} --check {name}"
            if verbose:
                print(again, flush=True)
            try:
                CHECKS[name](trial)
            except Exception as error:
                failures += 1
                if not keep_going:
                    print(trial.source, traceback.format_exc(), sep="\n")
                    sys.exit(f"Failed. To see it again: python -m tools.fuzz {again}")
                print(f"{again}: {' '.join(f'{error!r}'.split())[:200]}", flush=True)
    print(f"{count} programs, {failures} failures")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
