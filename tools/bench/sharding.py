"""Measures sharding on this machine: `python tools/bench/sharding.py [--peer PYTHON]`.

1. The gradient of a data-parallel loop on 1 and on 2 MPI ranks, with one thread each.
2. Resharding on 2 MPI ranks, beside torch's DTensor on 2 gloo processes.
3. Planning for a mesh of 1,024.

`--peer` names a Python that has torch, if this one has not.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measuring import peak_mib

BATCH, WIDTH, HORIZON = 4096, 256, 4.0
SIDES = (64, 2048)
CHANGES = [("S0", "R"), ("S0", "S1"), ("P", "R"), ("P", "S0")]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PIR_NUM_THREADS"], "1")


def median_time(action: Callable[[], Any], repeats: int, barrier: Callable[[], Any]) -> float:
    """The ranks start each repeat together. The barrier is not timed, since gloo's is slow."""
    times = []
    for _ in range(repeats + 1):
        barrier()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def gradient() -> Callable[..., Any]:
    """Of a neural ODE whose steps shrink as the whole batch speeds up."""
    import pir
    import pir.numpy as xp

    def loss(w: Any, x: Any, horizon: Any) -> Any:
        def step(state: Any) -> Any:
            t, y = state
            slope = xp.tanh(y @ w)
            h = 0.2 / (1 + xp.mean(slope * slope))
            return t + h, y + h * slope

        return xp.mean(pir.while_loop(lambda state: state[0] < horizon, step, (0.0, x))[1] ** 2)

    return pir.grad(loss)


def scaling() -> dict[str, float]:
    from mpi4py import MPI

    import pir

    mesh = pir.Mesh(pir.distributed.process_count())
    rng = np.random.default_rng(0)
    w = rng.normal(size=(WIDTH, WIDTH)) / np.sqrt(WIDTH)
    x, f = pir.shard(rng.normal(size=(BATCH, WIDTH)), mesh, [0, -1]), pir.jit(gradient())
    f(w, x, 0.01)  # one trip: all that a longer run adds to the peak is its stacks
    before = peak_mib()
    seconds = median_time(lambda: f(w, x, HORIZON).reshard([-1, -1]), 5, MPI.COMM_WORLD.Barrier)
    stacks = peak_mib() - before
    return {"seconds": seconds, "stacks": stacks, "norm": np.linalg.norm(f(w, x, HORIZON).numpy())}


def time_changes(prepare: Callable[..., Callable[[], Any]], barrier: Any) -> dict[str, float]:
    return {
        f"{source} to {target}, {side} x {side}": median_time(
            prepare(np.ones((side, side)), source, target), 200 if side < 100 else 15, barrier
        )
        for side in SIDES
        for source, target in CHANGES
    }


def pir_resharding() -> dict[str, float]:
    from mpi4py import MPI

    import pir

    mappings = {"R": [-1, -1], "P": [-1, -1], "S0": [0, -1], "S1": [-1, 0]}

    def prepare(array: Any, source: str, target: str) -> Callable[[], Any]:
        given = array.shape, pir.Mesh(2), mappings[source]
        partial = [0] if source == "P" else []
        x = pir.distributed.from_shards(lambda _, at: array[at], *given, partial=partial)
        return lambda: x.reshard(mappings[target])

    return time_changes(prepare, MPI.COMM_WORLD.Barrier)


def torch_resharding() -> dict[str, float]:
    import torch
    import torch.distributed as dist
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh

    store, rank = os.environ["GLOO_STORE"], int(os.environ["PMI_RANK"])
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    placements = {"R": Replicate(), "P": Partial(), "S0": Shard(0), "S1": Shard(1)}

    def prepare(array: Any, source: str, target: str) -> Callable[[], Any]:
        local = torch.from_numpy(np.array_split(array, 2)[rank] if source == "S0" else array)
        x = DTensor.from_local(local, mesh, [placements[source]])
        return lambda: x.redistribute(mesh, [placements[target]]).to_local()

    times = time_changes(prepare, dist.barrier)
    dist.destroy_process_group()
    return times


WORKERS = {f.__name__: f for f in (scaling, pir_resharding, torch_resharding)}


def launch(worker: str, ranks: int, python: str = sys.executable) -> dict[str, float]:
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    with tempfile.TemporaryDirectory() as folder:
        gloo = {"GLOO_STORE": f"{folder}/store", "GLOO_SOCKET_IFNAME": "lo"}
        command = [mpiexec, "-n", str(ranks), python, __file__, "--worker", worker]
        output = subprocess.check_output(command, env=os.environ | ONE_THREAD | gloo, text=True)
    return json.loads(output)


def planning() -> None:
    from pir import Mesh, distributed

    for mesh, w, x in (Mesh(1024), [-1, -1], [0, -1]), (Mesh((32, 32)), [0, 1], [0, 1]):
        specs = [
            distributed.spec(*given)
            for given in [((4096, 4096), mesh, w), ((1 << 22, 4096), mesh, x)]
        ]
        start = time.perf_counter()
        report = str(distributed.plan(gradient(), *specs, HORIZON))
        print(f"planning the gradient for {mesh}: {time.perf_counter() - start:.2f} s")
        print(*(f"  {line}" for line in report.splitlines() if "each trip" in line), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default=sys.executable)
    parser.add_argument("--worker", choices=WORKERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        results = WORKERS[options.worker]()
        if os.environ["PMI_RANK"] == "0":
            print(json.dumps(results))
        return
    one, two = (launch("scaling", ranks) for ranks in (1, 2))
    np.testing.assert_allclose(two["norm"], one["norm"], 1e-9)
    for name, run in ("1 rank", one), ("2 ranks", two):
        print(f"gradient on {name}: {run['seconds']:.3f} s, stacks {run['stacks']:.0f} MiB a rank")
    print(f"speed-up {one['seconds'] / two['seconds']:.2f}\n")
    planning()
    ours, theirs = launch("pir_resharding", 2), launch("torch_resharding", 2, options.peer)
    print(f"\n{'resharding float64':26}{'pir, ms':>10}{'torch, ms':>10}{'ratio':>8}")
    for name, seconds in ours.items():
        print(
            f"{name:26}{1e3 * seconds:10.3f}{1e3 * theirs[name]:10.3f}{theirs[name] / seconds:8.1f}"
        )


if __name__ == "__main__":
    main()
