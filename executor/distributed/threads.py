"""Ranks as threads of this process. Native code and NumPy release the GIL, so they overlap."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from executor.distributed.transport import Packet, Rank, Status, T
from pir.devices import Device
from pir.dialects.dist.layouts import Mesh

_POLL_INTERVAL = 0.01
"""The seconds between two status checks, per rank in the call, since each check takes the GIL."""
_PATIENCE = 1.0
"""Seconds for the other ranks to notice that one has failed. Then they are interrupted."""


class _RankGroup:
    def __init__(self, numbers: Sequence[int], activity: str) -> None:
        self.ranks = {n: _Thread(n, Status((0, 0), 0, activity), self) for n in numbers}
        self.failures: list[BaseException] = []
        self._queues: dict[tuple[int, int], SimpleQueue[tuple[Status, Any]]] = {}

    def queue(self, sender: int, receiver: int) -> SimpleQueue[tuple[Status, Any]]:
        return self._queues.setdefault((sender, receiver), SimpleQueue())


class _Thread(Rank):
    def __init__(self, number: int, status: Status, group: _RankGroup) -> None:
        super().__init__(number, status)
        self.group = group

    def deliver(self, device: Device, sends: Sequence[Packet], receives: Sequence[Packet]) -> None:
        for peer, array in sends:
            self.group.queue(self.number, peer).put((self.status, device.copy(array)))
        for peer, array in receives:
            array[...] = self._receive(peer)

    def _receive(self, peer: int) -> Any:
        queue = self.group.queue(peer, self.number)
        while not self.group.failures:
            theirs = self.group.ranks[peer].status
            try:
                theirs, array = queue.get(timeout=_POLL_INTERVAL * len(self.group.ranks))
            except Empty:
                if not self.status.contradicts(theirs):
                    continue
            else:
                if theirs.digest == self.status.digest:
                    return array
            raise self.disagreement(peer, theirs.activity)
        raise self.disagreement(peer, "a failure")  # the first failure is the one reported


def _interrupt(thread: Thread) -> None:
    """Raise SystemExit in a thread, which stops even a loop that exchanges no data."""
    if thread.ident is not None and thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
        )


class Threads:
    index, processes = 0, 1

    def check(self, mesh: Mesh) -> None:
        pass

    def leave(self) -> None:
        pass

    def local(self, ranks: Sequence[int]) -> Sequence[int]:
        return ranks

    def call(
        self, ranks: Sequence[int], activity: str, key: Callable[[], str], task: Callable[[Rank], T]
    ) -> dict[int, T]:
        group, results = _RankGroup(ranks, activity), {}
        if len(ranks) == 1:
            return {number: task(rank) for number, rank in group.ranks.items()}
        ended: SimpleQueue[None] = SimpleQueue()

        def run(rank: Rank) -> None:
            try:
                results[rank.number] = task(rank)
            except BaseException as error:
                group.failures.append(error)
            rank.status = Status((sys.maxsize, 0), 0, f"the end of {activity}")
            ended.put(None)

        # A callback sees the caller's context variables.
        threads = [
            Thread(target=copy_context().run, args=[run, rank], daemon=True)
            for rank in group.ranks.values()
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                ended.get(timeout=_PATIENCE if group.failures else None)
        except BaseException as error:  # Ctrl-C, or the other ranks did not stop in time
            group.failures.append(error)
            for thread in threads:
                _interrupt(thread)
        if group.failures:
            raise group.failures[0]
        return {number: results[number] for number in ranks}
