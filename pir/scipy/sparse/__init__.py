"""pir's version of `scipy.sparse`: a matrix is a list of entries, whose values are traced.

`entries.py` has the algebra and `patterns.py` the arithmetic on positions. `storage.py` and
`matrix.py` are the object that captured code holds in place of SciPy's. Read them in that order.
"""

from pir.scipy.sparse.builders import (
    CONSTRUCTORS,
    block_array,
    block_diag,
    bmat,
    diags,
    diags_array,
    find,
    hstack,
    kron,
    kronsum,
    spdiags,
    tril,
    triu,
    vstack,
)

__all__ = [
    "block_array", "block_diag", "bmat", "diags", "diags_array", "find", "hstack", "kron",
    "kronsum", "spdiags", "tril", "triu", "vstack",
]  # fmt: skip
__all__ += CONSTRUCTORS
globals().update(CONSTRUCTORS)
