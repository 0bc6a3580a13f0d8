"""What earlier stages need from later ones, known by name only and loaded on first use."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

_PROVIDERS = {
    "paddle": "pir.paddle.lowering",
    "evaluate": "executor.kernels:evaluate",
}


@cache
def provider(name: str) -> Any:
    return resolve_name(_PROVIDERS[name])
