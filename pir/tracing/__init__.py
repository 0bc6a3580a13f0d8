"""Records what a Python function does to its arrays, as a program.

Read `tracer.py` first, for the trace and the values that stand for arrays in it, and then
`staging.py`, which turns a function into a program. `cells.py` models writes to arrays, and
`static_values.py` finds the values that are known while tracing.
"""
