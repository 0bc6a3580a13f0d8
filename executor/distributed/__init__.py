"""Runs programs on shards, with the ranks as threads or as MPI processes.

Read `tensors.py` first, for `DistTensor`, and then `programs.py`. `boxing.py` moves data between
layouts, over the interface in `transport.py`.
"""

from executor.distributed.creation import from_shards, shard
from executor.distributed.programs import compile_program
from executor.distributed.tensors import DistTensor
from executor.distributed.transport import traffic
from executor.distributed.worlds import world

__all__ = ["DistTensor", "compile_program", "from_shards", "shard", "traffic", "world"]
