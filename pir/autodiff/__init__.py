"""Derivatives, as transforms from program to program.

Read `reverse.py` first, and then `records.py`, which decides what goes on the stacks. `forward.py`
is the other mode, `transforms.py` applies both to whole programs, and `rules.py` lists the ops that
need more than their `vjp`.
"""

from pir.autodiff.gradient import differentiate
from pir.autodiff.rules import AUTODIFF

jvp, tangents_only = AUTODIFF.jvp, AUTODIFF.tangents_only
vjp, split_vjp, pullback = AUTODIFF.vjp, AUTODIFF.split_vjp, AUTODIFF.pullback

__all__ = ["differentiate", "jvp", "pullback", "split_vjp", "tangents_only", "vjp"]
