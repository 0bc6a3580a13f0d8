"""Moves the elements of small tensors about at random, natively and in NumPy.

    python -m tools.fuzz.layouts [--seed 0] [--count 1000]

Small tensors live in vector registers, so each shape, dtype and view is other work for LLVM. The
numbers are small integers, so results must match exactly. After a crash, the last seed that was
printed is at fault.
"""

import argparse
import random
import sys

import numpy as np

import pir
import pir.numpy as xp
from pir.ir import dtypes

DTYPES = [dtype.name for dtype in dtypes.DTYPES] + ["float64", "float32"] * 4
SIZES = [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10, 12, 15, 16, 17, 24, 31, 33]
ENGINES = ("native", "interpreter")
LARGEST = 130
EXACT = 1000
"""Even float16 holds the integers up to this."""

STEPS = [
    "{a} + {b}",
    "{a} * {b}",
    "{a} - 1",
    "{a} // ({b} + 1)",
    "{a} % ({b} + 1)",
    "np.maximum({a}, {b})",
    "np.where({a} > {b}, {a}, {c})",
    "{a}.astype('{dtype}')",
    "{a}[{key}]",
    "{a}[{key}] * {b}[{key}]",
    "{a}[{key}, {other}]",
    "{a}[..., {key}, None] * {b}[{other}]",
    "{a}[np.asarray({picks})]",
    "{a}.T",
    "{a}.reshape(-1, {n})",
    "{a}.ravel()",
    "np.broadcast_to({a}, ({n}, *{a}.shape))",
    "np.tile({a}, {n})",
    "np.roll({a}, {n}, {axis})",
    "np.concatenate([{a}, {b}, {a}], {axis})",
    "np.stack([{a}, {b}], {axis})",
    "put({a}, at[{key}], {b})",
    "put({a}, at[..., {key}], {b}[..., {other}])",
    "{a}.sum({axis})",
    "{a}.max({axis})",
    "{a}.any({axis})",
    "{a}.argmax({axis})",
    "np.cumsum({a}, {axis})",
    "{a} @ {b}",
    "{a}.T @ {b}",
    "loop(lambda x: np.roll(x, 1, {axis}) + x[{key}].max(), {a}, {b})",
]


def put(x, key, new):
    if isinstance(x, np.ndarray):
        x = x.copy()
        x[key] = new
        return x
    return x.at[key].set(new)


def loop(step, x, odd):
    """Up to two trips, whose number is known only at run time."""
    trips = (odd > 0).sum() % 3
    if not isinstance(x, np.ndarray):
        return pir.fori_loop(0, trips, lambda _, x: step(x), x)
    if (first := step(x)).dtype != x.dtype or first.shape != x.shape:
        raise TypeError("a loop must keep its type, even with no trips")
    for _ in range(trips):
        x = step(x)
    return x


HELPERS = {"put": put, "loop": loop, "at": np.s_}


def draw_key(rng):
    start, length = rng.choice([0, 0, 1, 2, 3]), rng.choice(SIZES)
    return rng.choice([f"{start}", f"{start}:{start + length}", f"{start}:", "::2", "::-1", "::3"])


def draw_step(names, rng):
    a, b, c = rng.choices(names, range(1, len(names) + 1), k=3)
    return rng.choice(STEPS).format(
        a=a,
        b=b,
        c=c,
        key=draw_key(rng),
        other=draw_key(rng),
        n=rng.randint(1, 8),
        axis=rng.choice([0, 1, -1]),
        dtype=rng.choice(DTYPES),
        picks=rng.choices([0, 1, -1], k=rng.randint(1, 7)),
    )


def is_exact(x):
    """Whether every dtype holds these elements exactly, the unsigned ones included."""
    return 0 < x.size <= LARGEST and x.ndim <= 4 and x.min() >= 0 and x.max() <= EXACT


def draw(seed):
    """Inputs by name, the expression of each other name, and what NumPy makes of them."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype, sizes, given = rng.choice(DTYPES), rng.choices(SIZES, k=3), {}
    while len(given) < 3:
        x = numbers.integers(0, 4, rng.choices([*sizes, 1, 2], k=rng.randint(1, 3))).astype(dtype)
        if is_exact(x):
            given[f"x{len(given)}"] = x
    steps, values = {}, dict(given)
    while len(steps) < 12:
        step, name = draw_step(list(values), rng), f"y{len(steps)}"
        try:
            with np.errstate(all="raise"):
                value = np.asarray(eval(step, {"np": np, **HELPERS, **values}))
        except (ArithmeticError, IndexError, TypeError, ValueError, DeprecationWarning):
            continue
        if is_exact(value):
            steps[name], values[name] = step, value
    return given, steps, {name: values[name] for name in rng.sample(list(steps), 5)}


def check(seed):
    given, steps, wanted = draw(seed)

    def function(inputs):
        values = {"np": xp, **HELPERS, **inputs}
        for name, step in steps.items():
            values[name] = eval(step, values)
        return {name: values[name] for name in wanted}

    def total(inputs):
        return sum((x.astype(float) * x).sum() for x in function(inputs).values())

    story = f"seed {seed}: { {name: (x.dtype.name, x.shape) for name, x in given.items()} } {steps}"
    for name, x in pir.jit(function, capture=False)(given).items():
        np.testing.assert_array_equal(x, wanted[name], f"{name} of {story}", strict=True)
    if given["x0"].dtype == np.float64 and "astype" not in str(steps):
        gradient = pir.grad(pir.no_capture(total))
        native, interpreted = (pir.jit(gradient, engine=x)(given) for x in ENGINES)
        for name, x in native.items():
            np.testing.assert_allclose(x, interpreted[name], 1e-12, err_msg=f"{name} of {story}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    arguments, failures = parser.parse_args(), 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        print(seed, end="\r", flush=True)
        try:
            check(seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {error!r}"[:2000])
    print(f"{arguments.count} programs, {failures} failures")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
