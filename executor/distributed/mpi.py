"""Ranks as the processes that `mpiexec` starts.

Nothing here blocks inside MPI, where it could hang: a rank polls, and while it does it answers
status requests from the ranks that wait for it. An uncaught exception aborts the whole job.
"""

import atexit
import os
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

from executor.distributed.transport import Packet, Rank, Status, T
from pir.devices import HOST, Device
from pir.dialects.dist.layouts import Mesh, fits_world
from pir.errors import RankError, count
from pir.sharding.routes import children, parent
from pir.tracing.arrays import type_of

_REQUEST, _REPLY, _FIRST_TAG = range(3)
_PATIENCE = 0.5
"""Seconds that a rank waits before it asks others where they are, and between two rounds."""
_MAX_BYTES = 1 << 30
"""The bytes of one message. MPI before version 4 counts them in 32 bits."""
_NOTHING = np.empty(0, np.uint8)


def _chunks(array: Any) -> list[Any]:
    data = array.reshape(-1).view(np.uint8)
    return [data[start : start + _MAX_BYTES] for start in range(0, len(data) or 1, _MAX_BYTES)]


class Processes(Rank):
    """The MPI transport. It is also the one rank that this process runs."""

    def __init__(self) -> None:
        self._comm = MPI.COMM_WORLD.Dup()
        self._tags = int(MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767) - _FIRST_TAG
        self.index, self.processes = self._comm.rank, self._comm.size
        super().__init__(self.index, Status((0, 0), 0, "the start of the script"))
        self._asked: set[int] = set()
        self._failure = (-1, "")
        """The last call in which this rank raised an exception, and which."""
        self._broken: RankError | None = None
        self._abandoned: list[MPI.Request] = []
        show = sys.excepthook

        def abort(*exception: Any) -> None:
            print(f"rank {self.number} of {self.processes} failed:", file=sys.stderr)
            show(*exception)
            self._abort()

        sys.excepthook = abort
        atexit.register(self.leave)

    def check(self, mesh: Mesh) -> None:
        if not fits_world(mesh, self.processes):
            needed = max(mesh.ranks) + 1
            raise RankError(
                f"{mesh} needs {count(needed, 'rank')}, but mpiexec started {self.processes}"
                + "; a mesh that leaves some out must name its `ranks`" * (needed < self.processes)
            )

    def local(self, ranks: Sequence[int]) -> Sequence[int]:
        return [self.number] if self.number in ranks else []

    def call(
        self, ranks: Sequence[int], activity: str, key: Callable[[], str], task: Callable[[Rank], T]
    ) -> dict[int, T]:
        if self._broken:
            raise RankError(self._broken.message)
        call = self.status.step[0] + 1
        self.status = Status((call, 0), zlib.crc32(f"{call} {key()}".encode()), activity)
        if self.number not in ranks:
            return {}
        try:
            result = task(self)
            self.begin(activity, "the end")
            self._barrier(ranks)
        except BaseException as error:
            self._failure = call, f"a failure, {type(error).__name__}: {error}"
            raise
        return {self.number: result}

    def _barrier(self, ranks: Sequence[int]) -> None:
        """Wait for all these ranks. That proves that they agree, even if they exchanged no data."""
        position = ranks.index(self.number)
        above = [(ranks[parent(position)], _NOTHING)] if position else []
        below = [(ranks[child], _NOTHING) for child in children(position, len(ranks))]
        self.deliver(HOST, (), below)
        self.deliver(HOST, above, above)
        self.deliver(HOST, below, ())

    def deliver(self, device: Device, sends: Sequence[Packet], receives: Sequence[Packet]) -> None:
        """MPI takes contiguous memory of the host, so anything else goes by way of a buffer."""
        comm, tag = self._comm, _FIRST_TAG + self.status.digest % self._tags
        requests, staged = [], []
        for peer, array in receives:
            buffer = array
            if device is not HOST or not array.flags.c_contiguous:
                buffer = np.empty(array.shape, type_of(array).dtype)
                staged.append((array, buffer))
            requests += [(peer, comm.Irecv(chunk, peer, tag)) for chunk in _chunks(buffer)]
        for peer, array in sends:
            buffer = np.ascontiguousarray(array if device is HOST else device.get(array))
            requests += [(peer, comm.Isend(chunk, peer, tag)) for chunk in _chunks(buffer)]
        try:
            self._wait(requests)
        except BaseException as error:
            self._abandoned += [request for _, request in requests]  # MPI still has their buffers
            self._broken = RankError(str(error) or f"rank {self.number} was interrupted")
            raise
        for array, buffer in staged:
            array[...] = buffer if device is HOST else device.put(buffer)

    def _wait(self, requests: Sequence[tuple[int, MPI.Request]]) -> None:
        pending, start = [request for _, request in requests], time.monotonic()
        next_round, suspects = start + _PATIENCE, set[int]()
        while not MPI.Request.Testall(pending):
            now = time.monotonic()
            if now < start + _PATIENCE:
                os.sched_yield()
                continue
            awaited = {peer for peer, request in requests if not request.Test()}
            for peer, theirs in self._exchange_statuses():
                if peer in awaited and self.status.contradicts(theirs):
                    if peer in suspects:  # not at once: what it sent may have been on its way
                        raise self.disagreement(peer, theirs.activity)
                    suspects.add(peer)
            if now > next_round:
                next_round = now + _PATIENCE
                for peer in awaited - self._asked:
                    self._comm.send(self.status.step[0], peer, _REQUEST)
                self._asked |= awaited
            time.sleep(1e-4)

    def _exchange_statuses(self) -> list[tuple[int, Status]]:
        """Reply to the pending status requests, and return the replies that have arrived."""
        envelope, answers = MPI.Status(), []
        while message := self._comm.improbe(tag=_REQUEST, status=envelope):
            call, failure = self._failure
            activity = failure if message.recv() == call else self.status.activity
            self._comm.send(self.status._replace(activity=activity[:500]), envelope.source, _REPLY)
        while message := self._comm.improbe(tag=_REPLY, status=envelope):
            self._asked.discard(envelope.source)
            answers.append((envelope.source, message.recv()))
        return answers

    def leave(self) -> None:
        """Wait for the other ranks at exit, and keep replying to any that waits for this one."""
        if MPI.Is_finalized():
            return
        try:
            self.call(range(self.processes), "the end of the script", str, lambda rank: None)
        except RankError as error:
            print(f"rank {self.number} of {self.processes} failed: {error}", file=sys.stderr)
            self._abort()

    def _abort(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(0.1)  # or mpiexec may kill the job before it has passed the message on
        self._comm.Abort(1)
