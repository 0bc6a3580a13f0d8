"""What compiled code needs while it runs: memory, faults, threads and counters.

Read `heap.py` first, which lays out a call's context and allocates from it. `faults.py` says how
code fails. These modules write LLVM code, except `contexts.py`, which prepares calls from Python.
"""
