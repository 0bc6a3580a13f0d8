"""Times the same element loops under Numba and pir: against_numba.py [--module M] [NAME...].

Numba's time is that of the faster of `njit` with and without `fastmath`, for the value alone. Both
of pir's times are multiples of it. The value is checked against Numba's, and the gradient against
a central difference.
"""

import argparse
import importlib
from functools import partial
from statistics import geometric_mean

import numba
import numpy as np
from measuring import least_seconds

import pir


def check(exact, both, first, *rest):
    value, gradient = both(first, *rest)
    np.testing.assert_allclose(value, exact(first, *rest), rtol=1e-9)
    step = 1e-7 * np.random.default_rng(0).uniform(0.5, 1.5, first.shape)
    difference = (exact(first + step, *rest) - exact(first - step, *rest)) / 2
    terms = gradient * step
    assert abs(terms.sum() - difference) <= 1e-4 * np.abs(terms).sum(), "wrong gradient"


def measure(function, arguments):
    exact, both = numba.njit(function), pir.jit(pir.value_and_grad(function))
    check(exact, both, *arguments)
    runs = exact, numba.njit(function, fastmath=True), pir.jit(function), both
    plain, fast, value, gradient = (least_seconds(partial(run, *arguments)) for run in runs)
    peer = min(plain, fast)
    return peer, value / peer, gradient / peer


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--module", default="element_loops")
    options = parser.parse_args()
    workloads, rows = importlib.import_module(options.module).WORKLOADS, []
    print("| Workload | Numba, ms | Value | Value and gradient |\n|---|---|---|---|")
    for name in options.names or workloads:
        peer, value, gradient = measure(*workloads[name])
        rows.append((value, gradient))
        print(f"| {name} | {1e3 * peer:.2f} | {value:.2f} | {gradient:.1f} |", flush=True)
    value, gradient = map(geometric_mean, zip(*rows, strict=True))
    print(f"| Geometric mean | | {value:.2f} | {gradient:.1f} |")


if __name__ == "__main__":
    main()
