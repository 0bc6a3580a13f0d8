"""Shows a program as one web page, which needs no network and no other file."""

from pir.viewer.page import Page, render, view

__all__ = ["Page", "render", "view"]
