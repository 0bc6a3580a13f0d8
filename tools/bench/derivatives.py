"""Times Hessian products, `vmap(grad)` and checkpoints, each as a ratio within one run.

    python tools/bench/derivatives.py [hessian] [lanes] [checkpoints]

Every figure is the median of calls after the first, in a process of its own. The last two parts
need jax and equinox for their comparisons.
"""

import importlib.util
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
from libraries import Equinox, Pir
from measuring import median_seconds, peak_mib
from workloads import WORKLOADS, adaptive_ode

LANES = 1000
TRIPS, FLOATS, BUDGET = 100_000, 10_000, 64
HAS_PEER = importlib.util.find_spec("equinox") is not None


class Timing(NamedTuple):
    seconds: float
    peak_mib: float
    result: Any


def _measure(prepare: Callable[[], Callable[[], Any]], threads: int | None) -> Timing:
    if threads:
        os.environ["PIR_NUM_THREADS"] = str(threads)
    run = prepare()
    result = np.asarray(run())
    return Timing(median_seconds(run), peak_mib(), result)


def measure(prepare: Callable[..., Any], *arguments: Any, threads: int | None = None) -> Timing:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, partial(prepare, *arguments), threads).result()


def _derivative(workload: str, order: int) -> Callable[[], Any]:
    lib = Pir()
    loss, args = WORKLOADS[workload](lib)
    gradient = lib.pir.grad(loss, tuple(range(len(args))))
    run = lib.pir.jit(
        lambda xs, ts: gradient(*xs) if order == 1 else lib.pir.jvp(gradient, xs, ts)[1]
    )
    return lambda: run(args, args)[0]


def hessian() -> None:
    for workload in WORKLOADS:
        first, second = (measure(_derivative, workload, order).seconds for order in (1, 2))
        print(
            f"{workload:14} gradient {first * 1e3:8.3f} ms  Hessian-vector product "
            f"{second * 1e3:8.3f} ms = {second / first:.2f} gradients",
            flush=True,
        )


def _lanes() -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    _, (start, rates) = adaptive_ode(Pir())
    return start * random.uniform(0.7, 2, (LANES, 2)), rates * random.uniform(0.7, 1.1, (LANES, 4))


def _trip_counts() -> Any:
    lib = Pir()

    def count(start: Any, rates: Any) -> Any:
        counts = []

        def counting(cond: Any, body: Any, init: Any, bound: int) -> Any:
            step = lambda s: (body(s[0]), s[1] + 1)  # noqa: E731
            state, trips = lib.pir.while_loop(lambda s: cond(s[0]), step, (init, 0))
            counts.append(trips)
            return state

        lib.while_loop = counting
        adaptive_ode(lib)[0](start, rates)
        return counts[0]

    return lib.pir.vmap(count)(*_lanes())


def _solves() -> Callable[[], Any]:
    lib, lanes = Pir(), _lanes()
    run = lib.pir.jit(lib.pir.vmap(lib.pir.grad(adaptive_ode(lib)[0], (0, 1))))
    return lambda: run(*lanes)[1]


def _peer_solves(checkpoints: int) -> Callable[[], Any]:
    lib, lanes = Equinox(), _lanes()
    lib.while_loop = lambda cond, body, init, bound: Equinox.while_loop(
        lib, cond, body, init, checkpoints - 1
    )
    run = lib.jax.jit(lib.jax.vmap(lib.jax.grad(adaptive_ode(lib)[0], (0, 1))))
    return lambda: run(*lanes)[1].block_until_ready()


def lanes() -> None:
    trips = _trip_counts()
    one, two = (measure(_solves, threads=threads) for threads in (1, 2))
    print(f"vmap(grad) of {LANES} solves, of {trips.min()} to {trips.max()} trips")
    print(f"  one thread  {one.seconds:8.3f} s")
    print(f"  two threads {two.seconds:8.3f} s, {one.seconds / two.seconds:.2f} times as fast")
    for checkpoints in (128, int(trips.max()) + 1) if HAS_PEER else ():
        peer = measure(_peer_solves, checkpoints)
        np.testing.assert_allclose(two.result, peer.result, atol=1e-5 * np.abs(peer.result).max())
        print(
            f"  Equinox     {peer.seconds:8.3f} s with {checkpoints} checkpoints; "
            f"pir is {peer.seconds / two.seconds:.1f} times as fast",
            flush=True,
        )


def _long_loop(xp: Any, while_loop: Callable[..., Any]) -> Callable[[Any], Any]:
    def step(state: Any) -> Any:
        t, y = state
        return t + 1e-4, y + 1e-4 * (y * (1 - y * y) + 0.1 * xp.roll(y, 1))

    return lambda y: xp.sum(while_loop(lambda s: s[0] < (TRIPS - 0.5) * 1e-4, step, (0.0, y))[1])


def _checkpointed(is_gradient: bool) -> Callable[[], Any]:
    lib = Pir()
    loss = _long_loop(lib.xp, partial(lib.pir.while_loop, checkpoints=BUDGET))
    return partial(lib.pir.jit(lib.pir.grad(loss) if is_gradient else loss), _start())


def _peer_checkpointed() -> Callable[[], Any]:
    lib = Equinox()
    loss = _long_loop(lib.xp, partial(lib.loop, kind="checkpointed", checkpoints=BUDGET))
    run = lib.jax.jit(lib.jax.grad(loss))
    return lambda: run(_start()).block_until_ready()


def _start() -> Any:
    return np.linspace(0.01, 0.1, FLOATS)


def checkpoints() -> None:
    forward, gradient = (measure(_checkpointed, is_gradient) for is_gradient in (False, True))
    print(f"{TRIPS} trips over {FLOATS} floats, with {BUDGET} checkpoints")
    print(f"  forward  {forward.seconds:7.3f} s")
    print(
        f"  gradient {gradient.seconds:7.3f} s = {gradient.seconds / forward.seconds:.1f} forward "
        f"runs, with {gradient.peak_mib - forward.peak_mib:.1f} MiB more memory",
        flush=True,
    )
    if HAS_PEER:
        peer = measure(_peer_checkpointed)
        np.testing.assert_allclose(gradient.result, peer.result, rtol=1e-6)
        ratio = peer.seconds / gradient.seconds
        print(f"  Equinox  {peer.seconds:7.3f} s; pir is {ratio:.1f} times as fast")


PARTS = {part.__name__: part for part in (hessian, lanes, checkpoints)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
