"""Runs several trips of a loop over single elements at once, one in each lane of a vector.

Read `steps.py` first, which says when that is allowed. `costs.py` chooses the loop of a nest and
its widths, and `writer.py` writes the code.
"""
