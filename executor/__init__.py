"""Runs pir's programs: on an instruction interpreter, or as machine code.

Read `executor.py` first. `backend.py` is the interface through which pir itself calls this package.
"""

from executor.executor import Executor

__all__ = ["Executor"]
