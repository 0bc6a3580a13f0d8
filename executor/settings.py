"""What the environment says about memory and threads. It is read when a program is compiled."""

import math
import os
from functools import cache

from executor import cgroups
from pir.errors import InputError

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


@cache
def _default_limit() -> int:
    """Half of what there is, so that pir gives up before the system kills the process."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(physical, cgroups.memory_limit() or physical) // 2


_cpu_quota = cache(cgroups.cpu_quota)


def memory_limit() -> int:
    """The most bytes that one call may hold."""
    text = os.environ.get("PIR_MEMORY_LIMIT", "").strip().upper()
    if not text:
        return _default_limit()
    digits = text.rstrip("KMG")
    if not digits.isdecimal() or len(text) > len(digits) + 1:
        raise InputError(f"expected PIR_MEMORY_LIMIT to be like 500M or 8G, found {text!r}")
    return min(int(digits) * _UNITS.get(text[-1], 1), 1 << 60)


def thread_count() -> int:
    text = os.environ.get("PIR_NUM_THREADS", "").strip()
    if not text:
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        return min(cores, math.ceil(_cpu_quota() or cores))
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise InputError(f"expected PIR_NUM_THREADS to be from 1 to 1024, found {text!r}")
    return int(text)


def limit_blas() -> None:
    """BLAS's threads are the whole process's, so they are left alone unless pir's are set."""
    if os.environ.get("PIR_NUM_THREADS", "").strip():
        from threadpoolctl import threadpool_limits

        threadpool_limits(thread_count(), "blas")
