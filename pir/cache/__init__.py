"""The disk cache, which keeps derivatives and machine code from one process to the next.

Read `memo.py` first. `keys.py` says when two pieces of work are the same, `pickles.py` how a
result is kept, and `store.py` has the files.
"""

from pir.cache.keys import is_self_contained, note_own_kernel
from pir.cache.memo import recall, remembered

__all__ = ["is_self_contained", "note_own_kernel", "recall", "remembered"]
