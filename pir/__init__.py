"""Gradients of loops whose trip count depends on the data, in native code.

The names in `__all__` here and in the modules that it lists are the public interface, with
`executor.Executor`. Read `ir/core.py` first for what a program is, and `api/jit.py` for how a
Python function becomes one.
"""

from collections.abc import Callable as _Callable
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from os import PathLike as _PathLike
from typing import Any as _Any

from pir import debug, distributed, interop, nn, numpy, random, special
from pir.api.callback import callback
from pir.api.capturing import no_capture
from pir.api.control_flow import cond, fori_loop, scan, stop_gradient, while_loop
from pir.api.custom import checkpoint, custom_jvp, custom_vjp
from pir.api.derivatives import grad, jvp, value_and_grad, vjp
from pir.api.explaining import explain
from pir.api.export import compile, trace
from pir.api.extending import define_op
from pir.api.gradient_checks import check_grads
from pir.api.jacobians import hessian, jacfwd, jacrev
from pir.api.jit import jit
from pir.api.profiling import profile
from pir.api.solvers import fixed_point, root
from pir.api.vmap import vmap
from pir.autodiff import differentiate
from pir.distributed import Mesh, shard
from pir.errors import (
    ConvergenceError,
    DerivativeError,
    DerivativeWarning,
    Error,
    PerformanceWarning,
)
from pir.ir import Builder, Program, verify
from pir.ir.core import OpDef as _OpDef
from pir.ir.definition import declare_dialect as _declare_dialect
from pir.numpy._libraries import declare_library as _declare_library
from pir.scipy import surrogate_for as _scipy_surrogates
from pir.scipy import versions as _scipy_versions
from pir.tracing.surrogates import declare_surrogates as _declare_surrogates

__all__ = [
    "Builder",
    "ConvergenceError",
    "DerivativeError",
    "DerivativeWarning",
    "Error",
    "Mesh",
    "PerformanceWarning",
    "Program",
    "callback",
    "check_grads",
    "checkpoint",
    "compile",
    "cond",
    "custom_jvp",
    "custom_vjp",
    "debug",
    "define_op",
    "differentiate",
    "distributed",
    "explain",
    "fixed_point",
    "fori_loop",
    "grad",
    "hessian",
    "interop",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "load",
    "nn",
    "no_capture",
    "numpy",
    "parse",
    "profile",
    "random",
    "root",
    "scan",
    "shard",
    "special",
    "stop_gradient",
    "trace",
    "value_and_grad",
    "verify",
    "view",
    "vjp",
    "vmap",
    "while_loop",
]


# What follows is slow to import and most scripts do not need it, so it is imported on first use.
def _paddle_ops() -> _Mapping[str, _OpDef]:
    from pir.paddle.dialect import DEFINITIONS

    return DEFINITIONS


_declare_dialect(_paddle_ops)
_declare_library("scipy", _scipy_versions)
_declare_surrogates(_scipy_surrogates)


def parse(text: str) -> Program:
    """The verified program that `text` spells, in pir's form or in the one that Paddle prints."""
    from pir.text import parser

    return parser.parse(text)


def load(path: str | _PathLike[str]) -> Program:
    """The verified program in a file: pir's text, Paddle's printed form, or its `model.json`."""
    from pir.api import files

    return files.load(path)


def view(
    subject: Program | _Callable[..., _Any], *args: _Any, wrt: _Sequence[str] | str = ()
) -> _Any:
    """A web page of a program, or of a function traced on example arguments.

    It shows the source, the forward ops and, for the inputs named in `wrt`, the backward ops.
    A notebook displays it in place; elsewhere, call its `save(path)` or read its `html`.
    """
    from pir import viewer

    return viewer.view(subject, *args, wrt=wrt)
