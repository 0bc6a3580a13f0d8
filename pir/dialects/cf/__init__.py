"""The `cf` dialect: loops, branches, calls, assertions, stacks, lists, and derivative rules.

Read `control.py` first, and then `stacks.py`.
"""

from pir.dialects.cf import assertions, calls, control, lists, rules, stacks

__all__ = ["assertions", "calls", "control", "lists", "rules", "stacks"]
