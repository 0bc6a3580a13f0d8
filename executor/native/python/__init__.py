"""The boundary between native code and Python.

Read `objects.py` first, which converts values. `callbacks.py` calls an op's Python kernel.
"""
