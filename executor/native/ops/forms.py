"""Joins the tables of native forms. `reductions.REDUCERS` has those that run in fused loops.

An op that is in neither calls its kernel back, in Python.
"""

from collections.abc import Mapping

from executor.native.ops import (
    complex,
    debug,
    elementwise,
    factorizations,
    fourier,
    indexing,
    layout,
    lists,
    ordering,
    products,
    scans,
    shapes,
    solves,
    sparse,
    windows,
)
from executor.native.ops.tables import NativeForm

FORMS: Mapping[str, NativeForm] = (
    (debug.FORMS | elementwise.FORMS | indexing.FORMS | layout.FORMS | lists.FORMS | solves.FORMS)
    | (ordering.FORMS | products.FORMS | scans.FORMS | shapes.FORMS | windows.FORMS)
    | (complex.FORMS | factorizations.FORMS | fourier.FORMS | sparse.FORMS)
)
