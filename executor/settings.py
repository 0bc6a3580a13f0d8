"""What the environment says about memory and threads. It is read when a program is compiled."""

import os
from functools import cache

from pir.environment import size_from
from pir.errors import InputError
from pir.system import HOST

MAX_THREADS = 1024


@cache
def _default_limit() -> int:
    """Half of what there is, so that pir gives up before the system kills the process."""
    return HOST.memory() // 2


def memory_limit() -> int:
    """The most bytes that one call may hold."""
    limit = size_from("PIR_MEMORY_LIMIT")
    return _default_limit() if limit is None else limit


def thread_count() -> int:
    text = os.environ.get("PIR_NUM_THREADS", "").strip()
    if not text:
        return HOST.cores()
    if not text.isdecimal() or not 1 <= int(text) <= MAX_THREADS:
        raise InputError(f"expected PIR_NUM_THREADS to be from 1 to {MAX_THREADS}, found {text!r}")
    return int(text)


def limit_blas() -> None:
    """BLAS's threads are the whole process's, so they are left alone unless pir's are set."""
    if os.environ.get("PIR_NUM_THREADS", "").strip():
        from threadpoolctl import threadpool_limits

        threadpool_limits(thread_count(), "blas")
