"""The `tensor` dialect, a file for each family. Names follow the array API standard."""

from pir.dialects.tensor import (
    constants,
    elementwise,
    images,
    indexing,
    layout,
    matrices,
    ordering,
    products,
    reductions,
    scans,
    shapes,
    special,
    windows,
)

__all__ = [
    "constants",
    "elementwise",
    "images",
    "indexing",
    "layout",
    "matrices",
    "ordering",
    "products",
    "reductions",
    "scans",
    "shapes",
    "special",
    "windows",
]
