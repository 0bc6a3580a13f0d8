"""Runs boxing through the host's memory, for devices other than CPUs and CUDA GPUs."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from executor.distributed.transport import Rank, size_of
from pir.devices import HOST, Device

Boxing: TypeAlias = Callable[..., Any]
"""Takes a rank, a device, that rank's shards and further arguments. Returns a shard or None."""

_LOG = logging.getLogger("pir.distributed")


def _boxes_in_place(device: Device) -> bool:
    place = str(device.place).lower()
    return "cpu" in place or "cuda" in place


def _copy(rank: Rank, x: Any, source: Device, target: Device) -> Any:
    _LOG.info("rank %d: copying %d bytes from %s to %s", rank.number, size_of(x), source, target)
    on_host = x if source is HOST else source.get(x)
    return on_host if target is HOST else target.put(on_host)


def with_host_staging(routine: Boxing) -> Boxing:
    """Wrap a routine so that it takes shards on any device, and puts its result on `target`."""

    def boxing(
        rank: Rank, device: Device, shards: Sequence[Any], *args: Any, target: Device | None = None
    ) -> Any:
        site, target = device if _boxes_in_place(device) else HOST, target or device
        if site != device:
            shards = [_copy(rank, x, device, site) for x in shards]
        result = routine(rank, site, shards, *args)
        return result if result is None or site == target else _copy(rank, result, site, target)

    return boxing
