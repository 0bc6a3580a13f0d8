"""The `dist` dialect: meshes, layouts, and the ops that move data between ranks."""

from pir.dialects.dist import layouts, ops

__all__ = ["layouts", "ops"]
