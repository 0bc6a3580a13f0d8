"""The `tensor` dialect: the ops on arrays, named as in the array API standard.

A file holds one family, with functions that add its ops to a program. Read `elementwise.py` and
`arithmetic.py` first. Importing the package defines every op.
"""

from pir.dialects.tensor import (  # noqa: F401
    arithmetic,
    bands,
    complex,
    constants,
    debug,
    elementwise,
    factorizations,
    fourier,
    holomorphic,
    images,
    indexing,
    layout,
    lu,
    matrices,
    matrix_functions,
    ordering,
    products,
    random,
    reductions,
    routines,
    scans,
    shapes,
    solves,
    sparse,
    special,
    sylvester,
    windows,
)
