"""Shows that memory stays flat: `python -m tools.bench.soak [CALLS [COMPILATIONS]]`."""

import gc
import sys

import numpy as np
from measuring import peak_mib

import pir


def growth(step, count):
    """The MiB by which the peak grows after the first fifth of the steps, which fills caches."""
    for i in range(count):
        if i == count // 5:
            gc.collect()
            settled = peak_mib()
        step(i)
    return peak_mib() - settled


def gradient(limit):
    def grow(x):
        return pir.while_loop(lambda y: y[0] < limit, lambda y: y * x, x)[-1]

    return pir.jit(pir.grad(grow))


def main(calls=1_000_000, compilations=10_000):
    x, compiled = np.full(40, 1.5), gradient(10)
    by_calls = growth(lambda i: compiled(x), calls)
    print(f"{calls:,} calls: {by_calls:.1f} MiB", flush=True)
    by_compilations = growth(lambda i: gradient(10 + i)(x), compilations)
    print(f"{compilations:,} compilations: {by_compilations:.1f} MiB")
    return by_calls > 2 or by_compilations > 2 + compilations / 250


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
