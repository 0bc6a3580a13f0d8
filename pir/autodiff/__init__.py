"""Derivatives, as transforms from program to program.

Read `reverse.py` first, and then `records.py`, which decides what goes on the stacks. `forward.py`
is the other mode, `transforms.py` applies both to whole programs, and `rules.py` lists the ops that
need more than their `vjp`.
"""

from pir.autodiff.gradient import differentiate
from pir.autodiff.rules import AUTODIFF
from pir.cache import remembered
from pir.progress import doing

_slow = doing("differentiating")
jvp, vjp = _slow(remembered(AUTODIFF.jvp)), _slow(remembered(AUTODIFF.vjp))
tangents_only = _slow(remembered(AUTODIFF.tangents_only))
split_vjp, pullback = _slow(remembered(AUTODIFF.split_vjp)), AUTODIFF.pullback

__all__ = ["differentiate", "jvp", "pullback", "split_vjp", "tangents_only", "vjp"]
