"""Python's own state while a function is traced: what it read, and what it would have written.

Read `journal.py` first. Captured code loads and stores through it, by way of `holders.py`. What the
code read from outside the call becomes the `guards.py` of its compilation. What it wrote is kept
aside, and is done for real when the program runs, by `performance.py`. All else that is known
about the call is in `call.py`.
"""
