"""What boxing needs from a way to send arrays, be it between threads or between processes.

Ranks go through numbered steps together, and each keeps a digest of what its steps were for. A
message is taken only by a rank with the digest of its sender, so ranks that disagree exchange no
data: they stall. A stalled rank asks for the status of those that it waits for, and raises an error
if one has another digest at the same step, or has gone past that step.
"""

import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from attrs import Factory, frozen

from pir.devices import Device
from pir.dialects.dist.layouts import Mesh
from pir.errors import RankError
from pir.ir import backend
from pir.tracing.arrays import type_of

T = TypeVar("T")

Packet: TypeAlias = tuple[int, Any]
"""Another rank, and an array to send to it or to fill from it."""


@frozen
class Traffic:
    """What each rank of this process has sent."""

    bytes: Counter[int] = Factory(Counter)
    messages: Counter[int] = Factory(Counter)


class Collective(NamedTuple):
    """Says that an exchange is one that all these ranks make together, each with all the others."""

    members: Sequence[int]
    size: int
    """The most bytes that any of them sends or receives, its own part included."""
    is_gather: bool
    """Whether each sends the same array to all."""


_COUNTING: dict[int, Traffic] = {}


@contextmanager
def traffic() -> Iterator[Traffic]:
    counts = Traffic()
    _COUNTING[id(counts)] = counts
    try:
        yield counts
    finally:
        del _COUNTING[id(counts)]


def size_of(array: Any) -> int:
    if isinstance(array, np.ndarray):
        return array.nbytes
    type = type_of(array)
    return type.size * type.dtype.itemsize


class Status(NamedTuple):
    step: tuple[int, int]
    """Which call of the script it is, and which step of that."""
    digest: int
    activity: str

    def contradicts(self, other: "Status") -> bool:
        """Whether a rank that waits with this status can get nothing from one with the other."""
        return other.step > self.step or (other.step == self.step and other.digest != self.digest)


class Rank(ABC):
    """One rank's end of the transport, during one call."""

    def __init__(self, number: int, status: Status) -> None:
        self.number, self.status = number, status

    def begin(self, activity: str, key: str = "") -> None:
        """Start the next step. Every rank of the call does, even one with nothing to send."""
        call, step = self.status.step
        digest = zlib.crc32((key or activity).encode(), self.status.digest)
        self.status = Status((call, step + 1), digest, activity)

    def exchange(
        self,
        device: Device,
        sends: Sequence[Packet] = (),
        receives: Sequence[Packet] = (),
        collective: Collective | None = None,
    ) -> None:
        """Packets between two ranks arrive in order. Empty ones are left out on both sides."""
        sends, receives = ([p for p in side if size_of(p[1])] for side in (sends, receives))
        for counts in tuple(_COUNTING.values()):
            counts.bytes[self.number] += sum(size_of(array) for _, array in sends)
            counts.messages[self.number] += len(sends)
        if collective is not None:
            self.deliver_together(device, sends, receives, collective)
        elif sends or receives:
            self.deliver(device, sends, receives)

    def deliver_together(
        self, device: Device, sends: Sequence[Packet], receives: Sequence[Packet], _: Collective, /
    ) -> None:
        """Like `deliver`. A transport may have a quicker way, now that it knows the pattern."""
        self.deliver(device, sends, receives)

    @abstractmethod
    def deliver(self, device: Device, sends: Sequence[Packet], receives: Sequence[Packet]) -> None:
        """When it returns, the arrays to fill are full, and those sent may be changed."""

    def disagreement(self, peer: int, theirs: str) -> RankError:
        mine = self.status.activity
        if theirs == mine:
            theirs = "the same, but with another program, layout or input, or after other trips"
        return RankError(
            f"the ranks disagree: rank {self.number} is at {mine}, and rank {peer} at {theirs}"
        )


class Transport(backend.World, Protocol):
    """Runs tasks on the ranks that belong to this process."""

    def check(self, mesh: Mesh) -> None:
        """Raise an error unless the mesh can be laid over these processes."""

    def local(self, ranks: Sequence[int]) -> Sequence[int]:
        """Those of the ranks that this process runs."""

    def call(
        self, ranks: Sequence[int], activity: str, key: Callable[[], str], task: Callable[[Rank], T]
    ) -> dict[int, T]:
        """Run a task on each of the ranks. Every process makes the call, with an equal `key()`."""
