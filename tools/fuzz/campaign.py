"""The command line and the tally that the fuzzers which run for a given time share."""

import argparse
import sys
import time
from collections import Counter


def argument_parser(doc):
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def run(outcomes, expected, seconds):
    """Count outcomes until the time is up, and exit. One that is not `expected` is a failure."""
    tally, end = Counter(), time.monotonic() + seconds
    for outcome in outcomes:
        if outcome not in expected:
            print(outcome, flush=True)
        tally[outcome if outcome in expected else "failed"] += 1
        if time.monotonic() > end:
            break
    print(", ".join(f"{tally[word]} {word}" for word in (*expected, "failed")))
    sys.exit(tally["failed"] > 0)
