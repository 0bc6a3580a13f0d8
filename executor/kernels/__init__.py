"""The kernel registry, and NumPy's kernels by family."""

from executor.kernels import elementwise, indexing, layout, lists, reductions, special, windows
from executor.kernels.registry import evaluate

__all__ = [
    "elementwise",
    "evaluate",
    "indexing",
    "layout",
    "lists",
    "reductions",
    "special",
    "windows",
]
