"""Runs pir's programs: on an instruction interpreter, or as machine code."""

from executor.executor import Executor

__all__ = ["Executor"]
