"""Traces plain Python: its control flow, its calls of NumPy, and its assignments.

`source`, `jumps`, `liveness` and `rewriting` turn a function into one whose statements call
`runtime`. There a condition that Python can decide is simply followed. One that is traced becomes
a region of the IR (`branches`, `loops`), whose state is whatever it was seen to change.
"""
