"""Ends the job cleanly if a process that `mpiexec` started exits before it has used MPI.

MPICH's launcher ignores the exit of a process that has not started MPI, so the ranks that have
would wait for it for ever. Other launchers end the job by themselves.
"""

import atexit
import os
import signal
import stat
import sys
import time
from importlib.util import find_spec
from typing import Any

from pir.ir.backend import backend


def _is_launched() -> bool:
    """Whether this process is a rank. A rank's child has its environment, but not its socket."""
    try:
        return stat.S_ISSOCK(os.fstat(int(os.environ["PMI_FD"])).st_mode)
    except (KeyError, ValueError, OSError):
        return False


def watch() -> None:
    if not _is_launched():
        return
    show, process = sys.excepthook, os.getpid()

    def die(*exception: Any) -> None:
        show(*exception)
        if sys.excepthook is die:  # else the transport has taken over
            sys.stdout.flush()
            sys.stderr.flush()
            time.sleep(0.1)  # or mpiexec may kill the job before it has passed the message on
            os.kill(os.getpid(), signal.SIGKILL)

    def join_and_leave() -> None:
        """A script that uses MPI itself may have ranks that know nothing of pir: leave it alone."""
        if os.getpid() == process and "mpi4py.MPI" not in sys.modules and find_spec("mpi4py"):
            backend().distributed().world().leave()

    sys.excepthook = die
    atexit.register(join_and_leave)
