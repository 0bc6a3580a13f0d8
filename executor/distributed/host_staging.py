"""Boxing for a device that is not trusted with it: by way of the cpu."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from executor.distributed.transport import Rank, size_of
from pir.devices import HOST, Device

Boxing: TypeAlias = Callable[..., Any]
"""Takes a rank, a device, that rank's shards there and then anything; gives a shard or None."""

_LOG = logging.getLogger("pir.distributed")


def _boxes_in_place(device: Device) -> bool:
    place = str(device.place).lower()
    return "cpu" in place or "cuda" in place


def _copy(rank: Rank, x: Any, source: Device, target: Device) -> Any:
    _LOG.info("rank %d: copying %d bytes from %s to %s", rank.number, size_of(x), source, target)
    on_host = x if source is HOST else source.get(x)
    return on_host if target is HOST else target.put(on_host)


def with_host_staging(routine: Boxing) -> Boxing:
    """The routine, for shards on any device. Its result goes to `target`, if that is another."""

    def boxing(
        rank: Rank, device: Device, shards: Sequence[Any], *args: Any, target: Device | None = None
    ) -> Any:
        site, target = device if _boxes_in_place(device) else HOST, target or device
        if site != device:
            shards = [_copy(rank, x, device, site) for x in shards]
        result = routine(rank, site, shards, *args)
        return result if result is None or site == target else _copy(rank, result, site, target)

    return boxing
