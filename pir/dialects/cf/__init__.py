"""The `cf` dialect: loops, branches, stacks and lists."""

from pir.dialects.cf import control, lists, stacks

__all__ = ["control", "lists", "stacks"]
