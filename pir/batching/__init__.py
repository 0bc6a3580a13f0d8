"""`vmap`, from program to program. Read `batcher.py` first; `rules.py` batches single ops."""

from pir.batching.batcher import batch

__all__ = ["batch"]
