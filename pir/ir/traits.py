"""The properties of an op that passes and engines ask about, in place of its name."""

from enum import Enum, Flag, auto
from typing import NamedTuple

MANY = 1 << 62
"""As the most operands of an op: any number."""


class Effect(Flag):
    """What an op does besides giving its results."""

    NONE = 0
    """It may be dropped, merged with an equal op, or repeated. It can still fail, as a read at a
    bad index does, but only if its result is needed: see `OpDef.safe`."""
    STACK = auto()
    """It touches a stack, and matters only as far as that stack does."""
    MAY_FAIL = auto()
    """It stays until it is proved to pass, but may be merged, batched or run on any thread."""
    OBSERVABLE = auto()
    """It runs exactly as often as the program says, and in that order."""

    REQUIRED = MAY_FAIL | OBSERVABLE
    """The effects that keep an op although nothing uses its results."""


class Family(Enum):
    """How the elements of a result depend on those of the operands."""

    ELEMENTWISE = auto()
    INDEX_MAP = auto()
    """Each element is one of the first operand's, or a function of its own position."""
    REDUCTION = auto()
    CONTRACTION = auto()
    UPDATE = auto()
    """The result is the first operand with a part changed, so it can take over its storage."""
    OTHER = auto()


class Port(NamedTuple):
    """Marks an op as an input or output of the program, named by the attribute `key`."""

    is_input: bool
    key: str = "name"


class RegionFlow(NamedTuple):
    """How values pass through an op that runs regions, or a function's body.

    The operands after the conditions become the arguments of the region that runs, and what it
    yields becomes the op's results. `regions.py` lists those edges for an op.
    """

    conditions: int = 0
    """How many leading operands decide which region runs, and whether one does."""
    repeats: bool = False
    """Whether the region runs any number of times. It then yields the next conditions and
    arguments, and the results are the last arguments."""
    is_opaque: bool = False
    """Whether the op has a derivative rule of its own, which describes it as a whole. An analysis
    must then take every result to depend on all that the op reads."""


LOOP = RegionFlow(conditions=1, repeats=True)
BRANCH = RegionFlow(conditions=1)
