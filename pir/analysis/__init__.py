"""Facts about a program. Nothing here rewrites one.

Read `dataflow.py` first, which is the solver, and then `liveness.py`, its shortest use.
"""
