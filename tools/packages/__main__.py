"""Checks calls into other people's packages against plain Python, each in a process of its own.

A call is right if, at each of its points, `jit` compiles it and gives Python's value, and
`jit(grad)` gives central differences. The packages are found through PYTHONPATH.
"""

import argparse
import multiprocessing
import sys
from collections import Counter
from itertools import groupby

from tools.packages.calls import Call, calls_of, round_names
from tools.packages.check import Verdict, check

TIME_LIMIT = 90


def run(call: Call, is_plain: bool) -> Verdict:
    """Check a call in a fork of this process, which has already imported the packages."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=lambda: sender.send(check(call, is_plain)))
    process.start()
    sender.close()
    try:
        return (
            receiver.recv() if receiver.poll(TIME_LIMIT) else Verdict("slow", "stopped", TIME_LIMIT)
        )
    except EOFError:
        return Verdict("broken", "the process has crashed")
    finally:
        process.kill()
        process.join()


def table(verdicts: dict[Call, Verdict]) -> str:
    lines = ["| Package | Field | Calls | Longest first call, s |", "|---|---|---|---|"]
    for package, group in groupby(verdicts, lambda call: call.package):
        own = {call.name: verdicts[call] for call in group}
        calls = ", ".join(
            f"`{name}`" + ("" if verdict.kind == "right" else f" ({verdict.kind})")
            for name, verdict in own.items()
        )
        seconds = max(verdict.seconds for verdict in own.values())
        longest = f"{seconds:.1f}" if seconds else ""
        lines.append(f"| {package.name} | {package.field} | {calls} | {longest} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.packages", description=__doc__)
    parser.add_argument("names", nargs="*", help="rounds, packages or calls; by default all")
    parser.add_argument("--verbose", action="store_true", help="show tracebacks")
    parser.add_argument("--markdown", action="store_true", help="end with a table for the manual")
    parser.add_argument("--plain", action="store_true", help="only run the calls without pir")
    parser.add_argument("--requirements", action="store_true", help="only list what to install")
    options = parser.parse_args()
    known = {
        call: {name, call.package.name, call.name}
        for name in round_names()
        for call in calls_of(name)
    }
    if unknown := set(options.names).difference(*known.values()):
        parser.error(f"there is no round, package or call named {min(unknown)}")
    chosen = [call for call, names in known.items() if names.intersection(options.names or names)]
    if options.requirements:
        print(*sorted({x for call in chosen for x in call.package.requirements}), sep="\n")
        return 0
    verdicts: dict[Call, Verdict] = {}
    for call in chosen:
        verdict = run(call, options.plain)
        verdicts[call], label = verdict, f"{call.package.name} {call.name}"
        print(f"{label:44} {verdict.kind:8}{verdict.seconds:5.1f} s  {verdict.detail}", flush=True)
        if options.verbose and verdict.traceback:
            print(verdict.traceback, flush=True)
    counts = Counter(verdict.kind for verdict in verdicts.values())
    print(f"{len(verdicts)} calls:", ", ".join(f"{n} {kind}" for kind, n in counts.most_common()))
    if options.markdown:
        print("\n" + table(verdicts))
    return int(bool(counts["WRONG"] or counts["broken"]))


if __name__ == "__main__":
    sys.exit(main())
