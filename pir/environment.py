"""Reads settings from environment variables."""

import os

from pir.errors import InputError

UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def size_from(variable: str) -> int | None:
    """A number of bytes, or None if the variable is not set."""
    text = os.environ.get(variable, "").strip().upper()
    if not text:
        return None
    digits = text.rstrip("KMG")
    if not digits.isdecimal() or len(text) > len(digits) + 1:
        raise InputError(f"expected {variable} to be like 500M or 8G, found {text!r}")
    return min(int(digits) * UNITS.get(text[-1], 1), 1 << 60)
