"""Defines within a module what it imports, or says which op needs what a C program lacks."""

import math
import re

from executor.native.llvm import flow
from executor.native.llvm.code import External, module
from executor.native.llvm.foreign import ScipyFunction
from executor.native.llvm.memory import NULL, define_bytes, local
from executor.native.llvm.registers import Reg, call, constant, select
from executor.native.llvm.symbols import Elements
from executor.native.ops.transcendental import library
from executor.native.runtime.heap import Routine
from pir.dialects.cf.callbacks import CALLBACK
from pir.errors import InputError, UnsupportedError
from pir.ir import Operation
from pir.ir.dtypes import FLOAT64, INT32

_FORTRAN_LIBRARIES = {"linalg.cython_lapack": "lapack", "linalg.cython_blas": "blas"}
_CALLED_BY_LLVM = re.compile(
    r"mem(cpy|move|set)|bzero|(sqrt|floor|ceil|trunc|rint|fmod|fma|fmin|fmax|sincos|exp2|ldexp)f?"
)


def _gamma(x: Reg, dispatch: Reg) -> Reg:
    return call("tgamma", FLOAT64, x)


def _log_gamma(x: Reg, dispatch: Reg) -> Reg:
    size = library("lgamma_r")(x, local(INT32))  # `lgamma` writes to a global variable
    return select(x == -math.inf, x, size)


_FROM_LIBM = {"gamma": _gamma, "gammaln": _log_gamma}
"""What stands in for those of SciPy's special functions that C has too."""


def link(name: str) -> list[str]:
    """Returns the libraries that remain to be linked. `name` is the function that C will call."""
    current, done, needed = module(), set[str](), set[str]()
    for external, op in current.imports.values():
        if not (isinstance(external, Routine | Elements) or _has_substitute(external)):
            raise _refusal(external, op)
    while pending := [symbol for symbol in current.imports if symbol not in done]:
        for symbol in pending:
            external, _ = current.imports[symbol]
            if isinstance(external, Routine):
                external.define()
            elif isinstance(external, Elements):
                define_bytes(symbol, external.array.tobytes())
            elif isinstance(external, ScipyFunction) and external.module not in _FORTRAN_LIBRARIES:
                parameters = [constant(0, FLOAT64), constant(0, INT32)]
                flow.define(symbol, parameters, _FROM_LIBM[_name(external)], "internal")
            elif isinstance(external, ScipyFunction):
                _forward_to_fortran(symbol, external)
                needed.add(_FORTRAN_LIBRARIES[external.module])
        done.update(pending)
    if _CALLED_BY_LLVM.fullmatch(name) or current.declares(name):
        raise InputError(f"expected a name other than {name!r}, which is the C library's")
    ordered = ["lapack"] * ("lapack" in needed) + ["blas"] * bool(needed)
    return [*ordered, *current.target.system.libraries]


def _name(function: ScipyFunction) -> str:
    return re.sub(r"^__pyx_fuse[_\d]+", "", function.name)


def _has_substitute(external: External) -> bool:
    """BLAS and LAPACK are libraries of their own, but agree on no ABI for returning a result."""
    if not isinstance(external, ScipyFunction):
        return False
    if external.module in _FORTRAN_LIBRARIES:
        return external.signature.startswith("void (")
    return _name(external) in _FROM_LIBM and external.signature.startswith("double (double")


def _forward_to_fortran(symbol: str, function: ScipyFunction) -> None:
    """Fortran takes the length of each string after all the other arguments."""

    def forward(*pointers: Reg) -> None:
        lengths = [constant(1)] * function.signature.count("char *")
        call(f"{function.name}_", None, *pointers, *lengths)

    flow.define(symbol, [NULL] * (function.signature.count(",") + 1), forward, "internal")


def _refusal(external: External, op: Operation | None) -> UnsupportedError:
    assert op is not None
    if isinstance(external, ScipyFunction):
        subject = f"{op.name} calls SciPy's {_name(external)}"
    elif op.definition is CALLBACK:
        subject = f"the callback {op.attributes['function'].label!r} needs Python"
    else:
        subject = f"{op.name} needs Python"
    return UnsupportedError(f"{subject}, which a C program does not have", op.location)
