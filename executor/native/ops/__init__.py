"""The native form of each op, filed by family."""

from executor.native.ops import (  # noqa: F401
    debug,
    elementwise,
    images,
    indexing,
    lapack,
    layout,
    lists,
    ordering,
    products,
    scans,
    shapes,
    windows,
)
