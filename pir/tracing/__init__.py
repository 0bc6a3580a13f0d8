"""Traced Python: a thin layer over the Builder."""
