"""Exact gradients of loops whose trip count depends on the data, in native code.

The names in `__all__` here and in `pir.numpy` are the public interface, with `executor.Executor`.
"""

from os import PathLike as _PathLike

from pir import numpy
from pir.autodiff import differentiate
from pir.errors import Error
from pir.frontend.control import cond, fori_loop, scan, stop_gradient, while_loop
from pir.frontend.derivatives import grad, value_and_grad, vjp
from pir.frontend.jit import jit, trace
from pir.ir import Builder, Program, verify
from pir.providers import provider as _provider

__all__ = [
    "Builder",
    "Error",
    "Program",
    "cond",
    "differentiate",
    "fori_loop",
    "grad",
    "jit",
    "load",
    "numpy",
    "parse",
    "scan",
    "stop_gradient",
    "trace",
    "value_and_grad",
    "verify",
    "vjp",
    "while_loop",
]


def parse(text: str) -> Program:
    """The verified program that `text` spells, in pir's form or in the one that Paddle prints."""
    program: Program = _provider("parser").parse(text)
    return program


def load(path: str | _PathLike[str]) -> Program:
    """The verified program in a file: pir's text, Paddle's printed form, or its `model.json`."""
    program: Program = _provider("files").load(path)
    return program
