"""Times plain Python under pir against Numba, and against pir's functional forms.

    python -m tools.bench.capture [NAME]...

The routines need Numba, and the workloads do not.
"""

import argparse
import copy
import statistics
import time

import numpy as np
import optree
import plain_workloads
import routines
from libraries import Pir
from workloads import WORKLOADS

import pir


def first_call(function, args):
    start = time.perf_counter()
    result = function(*copy.deepcopy(args))
    return result, time.perf_counter() - start


def best_times(functions, args, seconds):
    """The least time of each, taking turns so that all meet the same noise."""
    times, end = [[] for _ in functions], time.perf_counter() + seconds
    while len(times[0]) < 5 or time.perf_counter() < end:
        for function, own in zip(functions, times, strict=True):
            start = time.perf_counter()
            function(*args)
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def check(found, wanted, rtol):
    for a, b in zip(optree.tree_leaves(found), optree.tree_leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol * np.abs(b).max())


def by_floats(function, args):
    argnums = [i for i, x in enumerate(args) if np.asarray(x).dtype.kind == "f"]
    return pir.jit(pir.value_and_grad(function, argnums))


def table(heading, rows, summarised):
    print("|", " | ".join(heading), "|\n" + "|---" * len(heading) + "|")
    columns = []
    for name, *figures in rows:
        columns.append(figures)
        print("|", name, "|", " | ".join(f"{x:.3g}" for x in figures), "|", flush=True)
    means = [
        f"{statistics.geometric_mean(column):.3g}" if title in summarised else ""
        for title, column in zip(heading[1:], zip(*columns, strict=True), strict=bool(columns))
    ]
    print("| geometric mean |", " | ".join(means), "|\n")


def against_numba(names, seconds):
    import numba

    def warm_up(x):
        for i in range(len(x)):
            x[i] = np.sin(x @ x)

    for compile in (numba.njit, pir.jit):  # so that no row pays for loading a compiler
        compile(warm_up)(np.ones(9))
    for name in names:
        function, args = routines.ROUTINES[name]
        theirs, ours, both = numba.njit(function), pir.jit(function), by_floats(function, args)
        (wanted, their_first), (found, our_first) = (first_call(f, args) for f in (theirs, ours))
        check([found, both(*args)[0]], [wanted, wanted], 1e-8)
        a, b, c = best_times([theirs, ours, both], args, seconds)
        yield name, a * 1e3, b * 1e3, b / a, c / b, their_first, our_first


def against_functional(names, seconds):
    for name in names:
        functional, args = WORKLOADS[name](Pir())
        functions = [by_floats(f, args) for f in (functional, getattr(plain_workloads, name))]
        check(functions[1](*args), functions[0](*args), 1e-3 if args[0].itemsize == 4 else 1e-6)
        a, b = best_times(functions, args, seconds)
        yield name, a * 1e3, b * 1e3, b / a


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="routines and workloads; by default all")
    parser.add_argument("--seconds", type=float, default=0.7, help="time spent on each row")
    options = parser.parse_args()
    if unknown := set(options.names) - {*routines.ROUTINES, *plain_workloads.__all__}:
        parser.error(f"there is no routine or workload {min(unknown)!r}")

    def chosen(names):
        return [name for name in names if name in (options.names or names)]

    ratios = ["pir / Numba", "with gradient / value"]
    if names := chosen(routines.ROUTINES):
        heading = ["routine", "Numba ms", "pir ms", *ratios, "Numba first s", "pir first s"]
        table(heading, against_numba(names, options.seconds), ratios)
    if names := chosen(plain_workloads.__all__):
        heading = ["workload", "functional ms", "plain ms", "plain / functional"]
        table(heading, against_functional(names, options.seconds), heading[-1:])


if __name__ == "__main__":
    main()
