#!/usr/bin/env python3
"""What is not a loop's own work: a call, parsing, and how costs grow with size.

overheads.py [call] [parse] [growth]        the peers are jax and xdsl
"""

import json
import statistics
import subprocess
import sys
import time
import timeit

import numpy as np
from measuring import peak_mib

import pir
import pir.numpy as xp
from executor import Executor


def seconds(function, number=1):
    function()
    return statistics.median(timeit.repeat(function, number=number, repeat=5)) / number


def call():
    import jax

    x, y = np.ones(4, np.float32), np.ones(4, np.float32)
    ours, theirs = pir.jit(lambda x, y: x + y), jax.jit(lambda x, y: x + y)
    a, b = seconds(lambda: ours(x, y), 20_000), seconds(lambda: np.asarray(theirs(x, y)), 20_000)
    print(f"a call: pir {a * 1e6:.1f} us, JAX {b * 1e6:.1f} us, ratio {b / a:.2f}")


def chain(ops):
    b = pir.Builder()
    x = y = b.input("x")
    for _ in range(ops // 2):
        y = y * x + x
    b.output("y", y)
    return b.finish()


def parse(ops=10_000):
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin
    from xdsl.parser import Parser

    text, context = str(chain(ops)), Context()
    context.load_dialect(builtin.Builtin)
    context.load_dialect(arith.Arith)
    lines = ['%0 = "arith.constant"() <{value = 1.0 : f64}> : () -> f64'] + [
        f'%{i + 1} = "arith.{"addf" if i % 2 else "mulf"}"(%{i}, %0) : (f64, f64) -> f64'
        for i in range(ops)
    ]
    a = seconds(lambda: pir.parse(text))
    b = seconds(lambda: Parser(context, "\n".join(lines)).parse_module().verify())
    print(f"ops parsed and verified a second: pir {ops / a:,.0f}, xDSL {ops / b:,.0f}", end="")
    print(f", ratio {b / a:.2f}")


def decay(x, trips):
    return xp.sum(pir.fori_loop(0, trips, lambda _, y: y - 1e-7 * xp.sin(y), x))


GROWTH = {
    "trips": (1_000_000, lambda n: pir.jit(pir.grad(decay))(np.ones(8), n)),
    "elements": (1_000_000, lambda n: pir.jit(pir.grad(decay))(np.ones(n), 8)),
    "ops": (2_000, lambda n: Executor(pir.differentiate(chain(n), ["x"])).run({"x": 0.5})),
}


def grow(what, n):
    """In a process of its own, from tracing to the result."""
    run = GROWTH[what][1]
    run(2)
    before, start = peak_mib(), time.perf_counter()
    run(int(n))
    elapsed, peak = time.perf_counter() - start, peak_mib()
    print(json.dumps([elapsed, peak - before]))


def growth():
    for what, (n, _) in GROWTH.items():
        (t, m), (big_t, big_m) = (
            json.loads(subprocess.check_output([sys.executable, __file__, "grow", what, str(size)]))
            for size in (n, 10 * n)
        )
        print(
            f"{n:,} {what} and ten times as many: {t:.2f} s and {big_t:.2f} s ({big_t / t:.1f}x), "
            f"{m:.0f} MiB and {big_m:.0f} MiB ({big_m / m:.1f}x)"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["grow"]:
        grow(*sys.argv[2:])
    else:
        # Growth is first, because a child process starts with its parent's peak of memory.
        for name in sys.argv[1:] or ["growth", "call", "parse"]:
            {"call": call, "parse": parse, "growth": growth}[name]()
