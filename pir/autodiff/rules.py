"""The table of the derivative rules that are more than an op's `vjp`."""

from pir.autodiff import checkpoints, custom, implicit, ties
from pir.autodiff.transforms import Autodiff
from pir.dialects.cf.control import WHILE
from pir.dialects.cf.rules import CHECKPOINT, CUSTOM_JVP, CUSTOM_VJP, OPAQUE, ROOT
from pir.dialects.tensor.factorizations import EIG, EIGH, SVD

AUTODIFF = Autodiff(
    forward={
        CUSTOM_JVP: custom.jvp_forward,
        CUSTOM_VJP: custom.vjp_forward,
        OPAQUE: custom.refuse,
        ROOT: implicit.root_forward,
        EIG: ties.forward,
        EIGH: ties.forward,
        SVD: ties.forward,
    },
    reverse={
        CUSTOM_JVP: custom.jvp_reverse,
        CUSTOM_VJP: custom.vjp_reverse,
        OPAQUE: custom.refuse,
        ROOT: implicit.root_reverse,
        EIG: ties.reverse,
        EIGH: ties.reverse,
        SVD: ties.reverse,
        CHECKPOINT: checkpoints.region_reverse,
        WHILE: checkpoints.loop_reverse,  # only if it has a budget
    },
    user_op=custom.user_op_forward,
)
