"""Fuzzers. The package itself runs random programs against an oracle: read `checks.py` first.

`generator` writes those programs from the rows of `operations`, `oracle` runs them in plain NumPy,
`functions` rewrites them with calls, and `shrinker` reduces a failure. `engines`, `layouts`,
`loops`, `readers` and `capture` are separate fuzzers, and `guard_pages` makes a stray access by
native code crash.
"""
