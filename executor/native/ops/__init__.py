"""The native form of each op, filed by family."""

from executor.native.ops import elementwise, indexing, layout, lists, products, shapes, windows

__all__ = ["elementwise", "indexing", "layout", "lists", "products", "shapes", "windows"]
