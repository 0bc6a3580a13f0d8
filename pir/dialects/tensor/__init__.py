"""The `tensor` dialect, a file for each family. Names follow the array API standard."""

from pir.dialects.tensor import (
    constants,
    elementwise,
    indexing,
    layout,
    products,
    reductions,
    shapes,
)

__all__ = ["constants", "elementwise", "indexing", "layout", "products", "reductions", "shapes"]
