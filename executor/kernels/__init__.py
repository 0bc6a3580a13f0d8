"""Kernels: the Python functions that compute each op, on NumPy or any array API library.

The interpreter runs them, and native code calls them for an op that has no native form. Read
`tables.py` first, then `registry.py`, which joins the tables of the other modules, one a family.
"""

from executor.kernels.registry import evaluate, forget, kernel, table

__all__ = ["evaluate", "forget", "kernel", "table"]
