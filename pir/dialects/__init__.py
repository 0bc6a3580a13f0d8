"""The ops. Importing this package defines them all."""

from pir.dialects import builtin, cf, dist, pd_op, tensor

__all__ = ["builtin", "cf", "dist", "pd_op", "tensor"]
