"""Traces plain Python: its control flow, its calls of NumPy, and its assignments.

Read `rewriting.py` first. With `source`, `jumps`, `liveness` and `expressions`, it turns a function
into one whose statements call `runtime`. There, a condition that Python can decide is simply
followed. A traced one becomes a region of the IR (`branches`, `loops`), whose state is whatever the
block was seen to change (`regions`, `templates`).
"""

from contextvars import ContextVar
from types import ModuleType

ACTIVE_RUNTIME: ContextVar[ModuleType | None] = ContextVar("runtime")
"""The module that rewritten code calls: set by `runtime.enter`, and to None by `pir.no_capture`."""
