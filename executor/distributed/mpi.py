"""Ranks as the processes that `mpiexec` starts.

Nothing here blocks inside MPI, where it could hang: a rank polls, and while it does it answers
status requests from the ranks that wait for it. An uncaught exception aborts the whole job.

A collective of MPI's has no tag to keep apart ranks that disagree, so one starts only after a
barrier has shown that they agree. It only moves data, since MPI leaves the order of a sum open.
"""

import atexit
import os
import sys
import time
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.lib.array_utils import byte_bounds

from executor.distributed.transport import Collective, Packet, Rank, Status, T, size_of
from pir import system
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
_COLLECTIVE_BYTES = range(1 << 20, 1 << 31)
"""The sizes for which a collective pays for its barrier, and can count its bytes."""
_COLLECTIVE_RANKS = 3
"""Between fewer, a collective is just the messages that pir would send."""
_SIZES_FROM_LAUNCHERS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_NOTHING = np.empty(0, np.uint8)


def _chunks(array: Any) -> list[Any]:
    data = array.reshape(-1).view(np.uint8)
    return [data[start : start + _MAX_BYTES] for start in range(0, len(data) or 1, _MAX_BYTES)]


class _Parts:
    """Packets as the one buffer that a collective takes, with a part for each member.

    Contiguous views of one array are that already. Anything else goes by way of a copy.
    """

    def __init__(self, device: Device, packets: Sequence[Packet], members: Sequence[int]) -> None:
        self._device, self._copies = device, []
        arrays, sizes = dict(packets), [size_of(x) for _, x in packets]
        if device is not HOST or not _are_views_of_one(arrays.values()):
            pieces = np.split(np.empty(sum(sizes), np.uint8), np.cumsum(sizes)[:-1])
            for (peer, x), piece in zip(packets, pieces, strict=False):
                arrays[peer] = piece.view(type_of(x).dtype).reshape(x.shape)
                self._copies.append((x, arrays[peer]))
        spans = {peer: byte_bounds(x) for peer, x in arrays.items()}
        low, high = min(spans.values(), default=(0, 0))[0], max(spans.values(), default=(0, 0))[1]
        starts, ends = (np.array([spans.get(peer, (low, low)) for peer in members]) - low).T
        memory = MPI.buffer.fromaddress(low, high - low)
        self.message = [memory, ((ends - starts).tolist(), starts.tolist()), MPI.BYTE]
        self._kept = arrays

    def copy_in(self, count: int | None = None) -> None:
        for x, copy in self._copies[:count]:
            copy[...] = x if self._device is HOST else self._device.get(x)

    def copy_out(self, first: int = 0) -> None:
        for x, copy in self._copies[first:]:
            x[...] = copy if self._device is HOST else self._device.put(copy)


def _are_views_of_one(arrays: Collection[Any]) -> bool:
    bases = {id(x if x.base is None else x.base) for x in arrays}
    span = [bound for x in arrays for bound in byte_bounds(x)] or [0]
    is_near = max(span) - min(span) < _COLLECTIVE_BYTES.stop
    return len(bases) <= 1 and is_near and all(x.flags.c_contiguous for x in arrays)


def _check_library(size: int) -> None:
    """A library that does not understand its launcher takes each process for a whole job."""
    if size == 1 and any(os.environ.get(name, "1") != "1" for name in _SIZES_FROM_LAUNCHERS):
        raise RankError(
            f"this job was not started by the launcher of {MPI.get_vendor()[0]}, which mpi4py "
            "has loaded. To use the MPI that started it, install pir's extra `system-mpi` and no "
            "other MPI's wheel, or name its library in MPI4PY_LIBMPI"
        )


class Processes(Rank):
    """The MPI transport. It is also the one rank that this process runs."""

    def __init__(self) -> None:
        _check_library(MPI.COMM_WORLD.size)
        self._comm = MPI.COMM_WORLD.Dup()
        self._tags = int(MPI.COMM_WORLD.Get_attr(MPI.TAG_UB) or 32767) - _FIRST_TAG
        self.index, self.processes = self._comm.rank, self._comm.size
        super().__init__(self.index, Status((0, 0), 0, "the start of the script"))
        # Open MPI makes a group by messages on its parent, which pir must not take for its own.
        self._parent = MPI.COMM_WORLD.Dup()
        self._groups: dict[Sequence[int], MPI.Intracomm] = {}
        self._asked: set[int] = set()
        self._failure = (-1, "")
        """The last call in which this rank raised an exception, and which."""
        self._broken: RankError | None = None
        self._abandoned: list[object] = []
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
        self._complete(requests)
        for array, buffer in staged:
            array[...] = buffer if device is HOST else device.put(buffer)

    def deliver_together(
        self,
        device: Device,
        sends: Sequence[Packet],
        receives: Sequence[Packet],
        collective: Collective,
    ) -> None:
        members, size, is_gather = collective
        if len(members) < _COLLECTIVE_RANKS or size not in _COLLECTIVE_BYTES:
            self.deliver(device, sends, receives)
            return
        self._barrier(members)
        comm = self._group(members)
        own = [(self.number, array) for _, array in sends[:1] if is_gather]
        incoming = _Parts(device, [*own, *receives], members)
        outgoing = incoming if is_gather else _Parts(device, sends, members)
        outgoing.copy_in(len(own) if is_gather else None)
        if is_gather:
            request = comm.Iallgatherv(MPI.IN_PLACE, incoming.message)
        else:
            request = comm.Ialltoallv(outgoing.message, incoming.message)
        self._abandoned.append((incoming, outgoing))  # unless it completes
        self._complete([(self.number, request)])
        self._abandoned.pop()
        incoming.copy_out(first=len(own))

    def _group(self, members: Sequence[int]) -> MPI.Intracomm:
        """This blocks the first time, so all the members must be known to be here."""
        if members not in self._groups:
            self._groups[members] = self._parent.Create_group(self._parent.group.Incl(members))
        return self._groups[members]

    def _complete(self, requests: Sequence[tuple[int, MPI.Request]]) -> None:
        """Each request has the peer that it waits for; or this rank, if no peer can stall it."""
        try:
            self._wait(requests)
        except BaseException as error:
            self._abandoned += [request for _, request in requests]  # MPI still has their buffers
            self._broken = RankError(str(error) or f"rank {self.number} was interrupted")
            raise

    def _wait(self, requests: Sequence[tuple[int, MPI.Request]]) -> None:
        pending, start = [request for _, request in requests], time.monotonic()
        next_round, suspects = start + _PATIENCE, set[int]()
        while not MPI.Request.Testall(pending):
            now = time.monotonic()
            if now < start + _PATIENCE:
                system.HOST.let_others_run()
                continue
            awaited = {peer for peer, request in requests if not request.Test()} - {self.number}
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
