#!/usr/bin/env python3
"""Time value-and-gradient of each workload in each library, one process apiece.

    compare.py [-w WORKLOAD ...] [-l LIBRARY ...] [--module families] [--json FILE]

Every result is checked against the first library that ran the workload.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.dont_write_bytecode = True
from libraries import LIBRARIES  # noqa: E402
from measuring import median_seconds, peak_mib  # noqa: E402

COMPARISONS = [
    ("pir", ["jax-scan", "equinox", "torch"]),
    ("pir", ["by-hand"]),
    ("pir-interpreter", ["torch"]),
    ("pir-interpreter", ["paddle"]),
]


def measure(module, workload, library, out):
    start = time.perf_counter()
    lib = LIBRARIES[library]()
    imports = time.perf_counter() - start
    loss, args = importlib.import_module(module).WORKLOADS[workload](lib)
    start = time.perf_counter()
    run = lib.prepare(loss, args)
    value, grads = run()
    first = time.perf_counter() - start
    result = [np.array(np.asarray(x), np.float64).ravel() for x in (value, *grads)]
    np.savez(out, *result, figures=[median_seconds(run), imports, first, peak_mib()])


def spawn(options, workload, library):
    """Return (figures, arrays), or (why it failed, None)."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.npz")
        command = [sys.executable, __file__, "--child", options.module, workload, library, out]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=options.limit)
        except subprocess.TimeoutExpired:
            return f"no answer in {options.limit} s", None
        if done.returncode:
            lines = [line for line in done.stderr.splitlines() if "Error" in line]
            return f"failed: {(lines or [done.returncode])[-1]}"[:110], None
        arrays = dict(np.load(out))
    names = "seconds", "imports", "first_call", "peak_mib"
    figures = dict(zip(names, arrays.pop("figures").tolist(), strict=True))
    return figures, list(arrays.values())


def agree(ours, theirs, tolerance):
    return len(ours) == len(theirs) and all(
        a.shape == b.shape and np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)
        for a, b in zip(ours, theirs, strict=True)
    )


def summarize(rows):
    """pir's geometric means, over the workloads on which everything ran and agreed."""
    seconds = {(row["workload"], row["library"]): row["seconds"] for row in rows if row["right"]}
    for ours, others in COMPARISONS:
        ratios = {
            workload: min(times) / time
            for (workload, library), time in seconds.items()
            if library == ours
            and (times := [seconds[workload, x] for x in others if (workload, x) in seconds])
        }
        if ratios:
            worst = min(ratios, key=ratios.get)
            print(
                f"{ours} is {statistics.geometric_mean(ratios.values()):.2f} times as fast as the "
                f"best of {', '.join(others)} over {len(ratios)} workloads; "
                f"at worst {ratios[worst]:.2f}, on {worst}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-w", "--workloads", nargs="+")
    parser.add_argument("-l", "--libraries", nargs="+", default=["jax-scan", "equinox", "pir"])
    parser.add_argument("--module", default="workloads", help="where WORKLOADS is defined")
    parser.add_argument("--limit", type=int, default=120, help="seconds for one process")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        measure(*options.child)
        return

    workloads, rows = importlib.import_module(options.module).WORKLOADS, []
    for workload in options.workloads or workloads:
        _, args = workloads[workload](argparse.Namespace(xp=None))
        tolerance = 2e-3 if args[0].dtype == np.float32 else 1e-6
        reference = None
        for library in options.libraries:
            figures, arrays = spawn(options, workload, library)
            if arrays is None:
                print(f"{workload:20} {library:16} {figures}", flush=True)
                continue
            reference = reference or arrays
            right = agree(arrays, reference, tolerance)
            rows.append({"workload": workload, "library": library, "right": right, **figures})
            print(
                f"{workload:20} {library:16} {figures['seconds'] * 1e3:10.3f} ms"
                f"  import {figures['imports']:4.2f} s  first call {figures['first_call']:6.2f} s"
                f"  peak {figures['peak_mib']:5.0f} MiB"
                f"{'' if right else '  DIFFERENT RESULT'}",
                flush=True,
            )
    summarize(rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
