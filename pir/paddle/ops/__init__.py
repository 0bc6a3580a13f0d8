"""The rules for Paddle's ops, one topic to a module. Read `rules.py` first, then `operands.py`."""

from collections.abc import Mapping

from pir.paddle.ops import (
    activations,
    arithmetic,
    arrays,
    creation,
    gradients,
    images,
    indexing,
    losses,
    normalization,
    pooling,
    ports,
    products,
    recurrent,
    reductions,
    resampling,
    shapes,
)
from pir.paddle.ops.rules import Rule

TOPICS: Mapping[str, Mapping[str, Rule]] = {
    "activations": activations.RULES,
    "arithmetic": arithmetic.RULES,
    "creation": creation.RULES,
    "images": images.RULES,
    "indexing": indexing.RULES,
    "inputs, outputs, vecs": ports.RULES,
    "losses": losses.RULES,
    "normalization": normalization.RULES,
    "pooling": pooling.RULES,
    "products": products.RULES,
    "recurrent": recurrent.RULES,
    "reductions": reductions.RULES,
    "resampling": resampling.RULES,
    "shapes": shapes.RULES,
    "tensor arrays": arrays.RULES,
}
_FORWARD = {name: rule for topic in TOPICS.values() for name, rule in topic.items()}

RULES: Mapping[str, Rule] = _FORWARD | gradients.RULES | gradients.derive(_FORWARD)
"""Every rule, by the name of its op."""
