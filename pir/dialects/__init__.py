"""The ops. Importing this package defines them all but Paddle's, which load on first use.

Read `tensor/arithmetic.py` first for a family of ops, and `cf/control.py` for ops with regions.
"""

from pir.dialects import builtin, cf, dist, legacy, tensor

__all__ = ["builtin", "cf", "dist", "legacy", "tensor"]
