"""The ops. Importing this package defines them all."""

from pir.dialects import builtin, cf, pd_op, tensor

__all__ = ["builtin", "cf", "pd_op", "tensor"]
