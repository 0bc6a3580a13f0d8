"""`jit`, `grad`, `vmap`, the functional loops and pir's other public functions.

Each traces a user's function into a program, transforms that, and then runs it or inlines it in an
outer trace. Read `jit.py` first, and then `derivatives.py`.
"""
