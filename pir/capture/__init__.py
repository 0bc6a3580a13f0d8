"""Traces plain Python: its control flow, its calls, and its reads and writes of state.

Read `rewriting.py` first. With `desugaring`, `scoping`, `jumps`, `liveness` and `expressions`, it
turns a function into one whose every step calls `runtime`.

- A condition that Python can decide is simply followed. A traced one becomes a region of the IR
  (`branches`, `loops`), whose state is what the block was seen to change (`regions`, `templates`,
  `slots`).
- Other values and exceptions that the data chooses are in `choices`, `unwinding` and `handlers`,
  and `outlining` makes functions of the IR.
- Loads and stores (`attributes`, `containers`, `iteration`, `operators`) are logged in `pir.state`.
  A store that outlives the call also becomes a callback (`stores`, `transfers`, `acting`).
- A call is captured (`functions`), replaced by pir's own version (`dispatch`), or left to code that
  pir cannot see (`unseen`, `exposure`, `fingerprints`).
"""

from contextvars import ContextVar
from types import ModuleType

ACTIVE_RUNTIME: ContextVar[ModuleType | None] = ContextVar("runtime")
"""The module that rewritten code calls: set by `enter`, and to None by `pir.no_capture`."""
