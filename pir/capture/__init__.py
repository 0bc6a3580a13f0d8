"""Traces plain Python: its control flow, its calls of NumPy, and its assignments.

`source`, `jumps`, `liveness` and `rewriting` turn a function into one whose statements call
`runtime`. There a condition that Python can decide is simply followed. One that is traced becomes
a region of the IR (`branches`, `loops`), whose state is whatever it was seen to change.
"""

from contextvars import ContextVar
from types import ModuleType

ACTIVE_RUNTIME: ContextVar[ModuleType | None] = ContextVar("runtime")
"""The module that rewritten code calls: set by `entry.enter`, and to None by `pir.no_capture`."""
