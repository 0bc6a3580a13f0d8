"""What the solvers of `scipy.integrate` and `scipy.optimize` share. Start with `functions.py`.

A solver is built from IR values, around one trace of the user's function. Its search is never
differentiated: a root gets the implicit derivative, and an integral that of a fixed formula.
"""
