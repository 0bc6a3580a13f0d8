"""The `pd_op` dialect: Paddle's ops, with those that Paddle adds to `builtin` and `cf`.

It parses, verifies and prints like any other. What an op means is its rule, which builds it from
`tensor` and `cf` ops; `pir.paddle.lowering` applies the rules.
"""

from pir.paddle.ops import (
    activations,
    arithmetic,
    arrays,
    control,
    creation,
    edges,
    gradients,
    images,
    indexing,
    losses,
    normalization,
    pooling,
    products,
    recurrent,
    reductions,
    resampling,
    shapes,
)

gradients.derive_all()

__all__ = [
    "activations",
    "arithmetic",
    "arrays",
    "control",
    "creation",
    "edges",
    "gradients",
    "images",
    "indexing",
    "losses",
    "normalization",
    "pooling",
    "products",
    "recurrent",
    "reductions",
    "resampling",
    "shapes",
]
