"""Runs a program on sharded inputs: plans it for their layouts, and starts every rank."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from attrs import frozen

from executor.distributed.creation import from_results
from executor.distributed.kernels import running_as
from executor.distributed.tensors import DistTensor
from executor.distributed.transport import Rank
from executor.distributed.worlds import world
from executor.engines import compile_for_device
from pir import devices
from pir.devices import HOST, Device, Sharded
from pir.dialects.cf.callbacks import without_random_names
from pir.dialects.dist.layouts import Layout
from pir.errors import located
from pir.ir import Program
from pir.ir.backend import Compiled
from pir.ir.types import TensorType, Type
from pir.passes.pipeline import Options
from pir.sharding.plans import Plan, Sharding
from pir.sharding.propagation import Layouts
from pir.tracing.arrays import type_of

_LAYOUTS_KEPT = 32


@frozen(eq=False)
class DistList(Sharded):
    """Records that stay on their ranks between two programs, as a pullback's do."""

    _type: Type
    _layout: Layouts
    _shards: Mapping[int, Any]
    _device: Device


def _sharding_of(x: Any, declared: Type) -> Sharding:
    if isinstance(x, DistTensor | DistList):
        return Sharding(x._type, x._layout)
    return Sharding(type_of(x) if hasattr(x, "shape") else declared, None)


def _device_of(x: Any) -> Device | None:
    """The device of an input, or None for a NumPy array, which can go to any device."""
    if isinstance(x, DistTensor | DistList):
        return x._device
    return None if (device := devices.device_of(x)) is HOST else device


class _Runner:
    def __init__(self, plan: Plan, engine: str, device: Device, options: Options) -> None:
        self.plan, self.device = plan, device
        world().check(plan.mesh)
        options = options._replace(optimize=True, input_types=())
        compiled = cache(lambda local: compile_for_device(local, engine, device, options))
        self.code = {r: compiled(plan.program_for(r)) for r in world().local(plan.mesh.ranks)}
        self.digest = cache(
            lambda: zlib.crc32(without_random_names(f"{plan.mesh} {plan.program}").encode())
        )

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        plan, device = self.plan, self.device

        def key() -> str:
            """A digest of the program and its unsharded inputs, which all processes share."""
            arrays = (np.ascontiguousarray(x) for x in inputs if isinstance(x, np.ndarray))
            return str([self.digest(), *(zlib.crc32(x.data) for x in arrays if x.size)])

        def task(rank: Rank) -> Sequence[Any]:
            n = rank.number
            local = [x._shards[n] if isinstance(x, DistTensor | DistList) else x for x in inputs]
            with running_as(rank, plan.mesh, device):
                return self.code[n](local)

        made = world().call(plan.mesh.ranks, "a call of a function", key, task)
        results: list[Any] = []
        for i, (type, layout) in enumerate(
            zip(plan.output_types, plan.outputs.values(), strict=True)
        ):
            shards = {rank: outputs[i] for rank, outputs in made.items()}
            if isinstance(type, TensorType) and isinstance(layout, Layout):
                results.append(from_results(type, layout, shards, device))
            else:
                results.append(DistList(type, layout, shards, device))
        return results


def compile_program(program: Program, engine: str, options: Options) -> Compiled:
    """A runner that partitions and compiles the program on first use, for each set of layouts."""
    names, types = [*program.inputs], [x.type for x in program.inputs.values()]

    @lru_cache(_LAYOUTS_KEPT)
    def runner(shardings: tuple[Sharding, ...], device: Device) -> _Runner:
        plan = Plan(program, dict(zip(names, shardings, strict=True)))
        return _Runner(plan, engine, device, options)

    @located
    def run(inputs: Sequence[Any]) -> Sequence[Any]:
        places = zip((f"input {name!r}" for name in names), map(_device_of, inputs), strict=True)
        device = devices.common_device(places) or HOST
        return runner(tuple(map(_sharding_of, inputs, types)), device)(inputs)

    return run
