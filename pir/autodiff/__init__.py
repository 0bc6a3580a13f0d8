"""Derivatives and batching, as transforms from program to program."""

from pir.autodiff import checkpoints, custom, implicit  # which add their rules
from pir.autodiff.transforms import differentiate, jvp, pullback, split_vjp, tangents_only, vjp

__all__ = [
    "checkpoints",
    "custom",
    "differentiate",
    "implicit",
    "jvp",
    "pullback",
    "split_vjp",
    "tangents_only",
    "vjp",
]
