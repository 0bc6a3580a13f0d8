"""Fusion: runs chains of elementwise ops, views and reductions as single loops.

Read `schedule.py` first. `tiling.py` plans each loop nest, and `kernel.py` writes it.
`bands.py` joins the steps that update one array.
"""
