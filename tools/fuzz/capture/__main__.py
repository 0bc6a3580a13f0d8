"""The command line. The package's docstring describes it."""

import argparse
import collections
import functools
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tools.fuzz import capture
from tools.fuzz.capture.shrinker import shrink
from tools.fuzz.capture.trial import (
    AGREED,
    FAILED,
    MOST_REFUSED,
    PLAIN,
    REFUSED,
    judge,
    judge_seed,
)
from tools.fuzz.capture.writer import program_of

ENGINES = ("native", "interpreter", "python")


def show(seed, engine, is_whole):
    program = program_of(seed)
    verdict = judge(program, engine)
    if verdict.outcome != AGREED and verdict.kind != "timeout" and not is_whole:
        program, verdict = shrink(program, engine)
    for number, line in enumerate(str(program).splitlines(), 1):
        # Only lines that the verdict names are marked, so that the text still runs.
        is_named = f"<program>:{number}:" in verdict.detail
        print(f"{line}  # <- line {number}" if is_named else line)
    print(f"\n# seed {seed}: {verdict.outcome}", *[f"at call {verdict.call}"] * bool(verdict.call))
    for line in verdict.detail.splitlines():
        print(f"# {line}")
    return int(verdict.outcome == FAILED)


def verdicts(seeds, engine, jobs):
    work = functools.partial(judge_seed, engine=engine)
    if jobs == 1:
        yield from map(work, seeds)
    else:
        with ProcessPoolExecutor(jobs) as pool:
            yield from pool.map(work, seeds, chunksize=10)


def campaign(seeds, engine, jobs):
    start, counts = time.perf_counter(), collections.Counter()
    kinds = collections.defaultdict(lambda: collections.defaultdict(list))
    for seed, verdict in zip(seeds, verdicts(seeds, engine, jobs), strict=True):
        counts[verdict.outcome] += 1
        kinds[verdict.outcome][verdict.kind].append(seed)
        if verdict.outcome == FAILED:
            print(f"seed {seed}: {verdict.detail.splitlines()[0][:200]}", flush=True)
    for outcome in (PLAIN, REFUSED, FAILED):
        if counts[outcome]:
            print(f"\n{'count':>6}  {'first seeds':<22}  {outcome}")
        for kind, found in sorted(kinds[outcome].items(), key=lambda x: -len(x[1]))[:15]:
            print(f"{len(found):>6}  {' '.join(map(str, found[:3])):<22}  {kind}")
    print(
        f"\n{counts[AGREED]} agreed, {counts[PLAIN]} agreed as plain Python, "
        f"{counts[REFUSED]} were refused, {counts[FAILED]} failed "
        f"({len(seeds) / (time.perf_counter() - start):.1f} programs a second)"
    )
    return int(counts[FAILED] > 0 or counts[REFUSED] > MOST_REFUSED * len(seeds))


def main():
    parser = argparse.ArgumentParser(
        "python -m tools.fuzz.capture",
        description=capture.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("first", nargs="?", type=int, default=0)
    parser.add_argument("count", nargs="?", type=int, default=100)
    parser.add_argument(
        "engine", nargs="?", choices=ENGINES, default="native", help="python tests the fuzzer"
    )
    parser.add_argument("--engine", dest="named_engine", choices=ENGINES)
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    parser.add_argument("--show", type=int, metavar="SEED", help="shrink and print one program")
    parser.add_argument("--whole", action="store_true", help="with --show: do not shrink")
    options = parser.parse_args()
    engine = options.named_engine or options.engine
    if options.show is not None:
        return show(options.show, engine, options.whole)
    return campaign(range(options.first, options.first + options.count), engine, options.jobs)


if __name__ == "__main__":
    sys.exit(main())
