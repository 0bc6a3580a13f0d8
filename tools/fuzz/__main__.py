"""Checks random programs until a count is reached: `python -m tools.fuzz --count 1000`."""

import sys
import time
import traceback

import click

from tools.fuzz.checks import CHECKS, Trial
from tools.fuzz.guard_pages import install
from tools.fuzz.shrinker import as_test, shrink


@click.command(help=__doc__)
@click.option("--seed", default=0, help="The first seed.")
@click.option("--count", default=100, help="How many seeds to try.")
@click.option("--minutes", default=float("inf"), help="Stop sooner, after this long.")
@click.option("--engine", default="native", type=click.Choice(["native", "interpreter"]))
@click.option("--check", "names", multiple=True, type=click.Choice(list(CHECKS)), help="Only this.")
@click.option("--lines", default=150, type=click.IntRange(20), help="The longest program.")
@click.option("--rotate", is_flag=True, help="Give each program one check, in turn.")
@click.option("--keep-going", is_flag=True, help="List every failure, each on one line.")
@click.option("--guard-pages", is_flag=True, help="Crash at any access outside a tensor.")
@click.option("--verbose", is_flag=True, help="Name each check before it runs, to find a crash.")
def main(
    seed: int,
    count: int,
    minutes: float,
    engine: str,
    lines: int,
    names: tuple[str, ...],
    rotate: bool,
    keep_going: bool,
    guard_pages: bool,
    verbose: bool,
) -> None:
    if guard_pages:
        install()
    checks, failures = names or list(CHECKS), 0
    number, deadline = seed, time.monotonic() + 60 * minutes
    while number < seed + count and time.monotonic() < deadline:
        trial = Trial.draw(number, engine, lines)
        for name in [checks[number % len(checks)]] if rotate else checks:
            again = f"--seed {number} --count 1 --lines {lines} --engine {engine} --check {name}"
            if verbose:
                print(again, flush=True)
            try:
                trial.check(name)
            except Exception as error:
                failures += 1
                if not keep_going:
                    print(traceback.format_exc(), "Shrinking...\n", sep="\n", flush=True)
                    print(as_test(shrink(trial, name, type(error)), name))
                    sys.exit(f"Failed. To see it again: python -m tools.fuzz {again}")
                print(f"{again}: {' '.join(f'{error!r}'.split())[:200]}", flush=True)
        number += 1
    print(f"{number - seed} programs, {failures} failures")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
