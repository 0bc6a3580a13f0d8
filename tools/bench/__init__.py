"""Benchmarks. Read `workloads.py` first, and then `compare.py`, which times it in each library.

`against_numba` times the `element_loops`. `overheads`, `derivatives`, `capture`, `cache` and
`sharding` each time one feature, and `soak` watches memory. The modules import each other by bare
names, so that each also runs by its path.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
