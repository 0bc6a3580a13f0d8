"""What earlier stages need from later ones, known by name only and loaded on first use."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

_PROVIDERS = {
    "printer": "pir.ir.printer:print_program",
    "parser": "pir.text.parser",
    "files": "pir.api.files",
    "capture": "pir.capture.calls",
    "capture runtime": "pir.capture.runtime",
    "special": "pir.special",
    "call": "pir.tracing.programs:call",
    "pullback": "pir.autodiff:pullback",
    "numpy": "pir.numpy",
    "methods": "pir.numpy._methods",
    "engines": "executor.executor",
    "devices": "pir.devices",
    "kernels": "executor.kernels",
    "distributed": "executor.distributed",
    "pin": "pir.distributed:pin",
    "viewer": "pir.viewer",
    "profile": "executor.profiling:profile_program",
    "paddle": "pir.paddle.lowering",
    "evaluate": "executor.kernels:evaluate",
}


@cache
def provider(name: str) -> Any:
    return resolve_name(_PROVIDERS[name])
