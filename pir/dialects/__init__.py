"""The ops. Importing this package defines them all but Paddle's, which wait until needed."""

from pir.dialects import builtin, cf, dist, legacy, tensor

__all__ = ["builtin", "cf", "dist", "legacy", "tensor"]
