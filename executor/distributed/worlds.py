"""Chooses the transport: MPI if a launcher started this process, and else threads."""

import os
from functools import cache

from executor.distributed.threads import Threads
from executor.distributed.transport import Transport
from pir.errors import RankError

_SET_BY_LAUNCHERS = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")


@cache
def world() -> Transport:
    if not any(name in os.environ for name in _SET_BY_LAUNCHERS):
        return Threads()
    try:
        from executor.distributed.mpi import Processes
    except (ImportError, RuntimeError) as error:  # the second if mpi4py finds no library
        raise RankError(
            f"running under mpiexec needs pir's extra `mpi`, or `system-mpi` and an MPI: {error}"
        ) from None
    return Processes()
