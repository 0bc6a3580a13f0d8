"""The `cf` dialect: loops, branches, calls, callbacks, assertions, stacks, lists and rules.

Read `control.py` first, and then `stacks.py`.
"""

from pir.dialects.cf import assertions, callbacks, calls, control, lists, rules, stacks

__all__ = ["assertions", "callbacks", "calls", "control", "lists", "rules", "stacks"]
