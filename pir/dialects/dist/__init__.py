"""The `dist` dialect: meshes, layouts, and the ops that move data between ranks.

Read `layouts.py` first.
"""

from pir.dialects.dist import layouts, ops  # noqa: F401
