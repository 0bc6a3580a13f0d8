"""Rewrites from a verified program to a verified program, one to a file.

Read `pipeline.py` first, which orders them. `subexpressions.py` is the shortest example.
"""

from pir.passes.lowering import lower
from pir.passes.pipeline import optimize

__all__ = ["lower", "optimize"]
