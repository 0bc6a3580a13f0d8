"""Runs programs on shards: `DistTensor`, boxing, and the ranks as threads or MPI processes."""

from executor.distributed.creation import from_shards, shard
from executor.distributed.programs import compile_program
from executor.distributed.tensors import DistTensor
from executor.distributed.transport import traffic
from executor.distributed.worlds import world

__all__ = ["DistTensor", "compile_program", "from_shards", "shard", "traffic", "world"]
