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
from pir.paddle.ops.rules import Rule, rules_of

TOPICS: Mapping[str, Mapping[str, Rule]] = {
    "activations": rules_of(activations),
    "arithmetic": rules_of(arithmetic),
    "creation": rules_of(creation),
    "images": rules_of(images),
    "indexing": rules_of(indexing),
    "inputs, outputs, vecs": rules_of(ports),
    "losses": rules_of(losses),
    "normalization": rules_of(normalization),
    "pooling": rules_of(pooling),
    "products": rules_of(products),
    "recurrent": rules_of(recurrent),
    "reductions": rules_of(reductions),
    "resampling": rules_of(resampling),
    "shapes": rules_of(shapes),
    "tensor arrays": rules_of(arrays),
}
_FORWARD = {name: rule for topic in TOPICS.values() for name, rule in topic.items()}

RULES: Mapping[str, Rule] = _FORWARD | rules_of(gradients) | gradients.derive(_FORWARD)
"""Every rule, by the name of its op."""
