"""The check that a random program gives the same on shards, whatever their layouts."""

import random
from typing import TYPE_CHECKING, Any

import pir
from executor import Executor

if TYPE_CHECKING:
    from tools.fuzz.checks import Trial

_MESHES = [(2,), (3,), (4,), (2, 2), (2, 3), (1, 2), (2, 1, 2)]


def _scattered(rng: random.Random, array: Any, mesh: pir.Mesh) -> Any:
    """Each mesh dim cuts a dim, is partial or is replicated."""
    mapping = rng.sample([*range(mesh.ndim), *[-1] * max(array.ndim - 1, 1)], array.ndim)
    partial = [m for m in range(mesh.ndim) if m not in mapping and rng.random() < 0.2]
    return pir.shard(array, mesh, mapping).reshard(mapping, partial=partial)


def sharded(trial: "Trial") -> None:
    """On shards with random layouts, the value and the gradient are those of the whole."""
    rng = random.Random(trial.seed)
    mesh = pir.Mesh(rng.choice(_MESHES))
    arguments = [_scattered(rng, x, mesh) for x in trial.arguments]
    inputs = dict(zip(trial.gradient.inputs, arguments, strict=True))
    results = Executor(trial.gradient, trial.engine).run(inputs).values()
    trial.same(f"on {arguments}", [x.numpy() for x in results], trial.reference)
