"""How the benchmarks measure time and memory."""

import os
import resource
import statistics
import sys
import time

os.environ["PIR_CACHE_DIR"] = ""  # so that no first call is served from the disk


def median_seconds(run):
    """The median of as many calls as fit in a second: at least one, and at most 200."""
    times = []
    while not times or (sum(times) < 1 and len(times) < 200):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def least_seconds(run):
    """The shortest of as many calls as fit in 0.3 s, and at least five, after one to compile."""
    run()
    times = []
    while len(times) < 5 or sum(times) < 0.3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mib():
    """The most memory that this process has held so far."""
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
