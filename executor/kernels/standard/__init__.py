"""Kernels written to the array API standard, and the few that torch has beyond it."""

from executor.kernels.standard import arithmetic, indexing, layout

__all__ = ["arithmetic", "indexing", "layout"]
