"""The `cf` dialect: loops, branches, stacks, lists, and functions with rules of their own."""

from pir.dialects.cf import control, lists, rules, stacks

__all__ = ["control", "lists", "rules", "stacks"]
