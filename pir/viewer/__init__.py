"""Shows a program as one web page, which needs no network and no other file.

Read `page.py` first.
"""

from pir.viewer.page import Page, render, view

__all__ = ["Page", "render", "view"]
