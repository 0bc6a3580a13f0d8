"""Calls of the routines of `scipy.special`, so that both engines give the same bits."""

import math
from functools import partial

from executor.native.llvm.code import assign, listed, module
from executor.native.llvm.foreign import scipy_function
from executor.native.llvm.memory import load, local, offset, variable
from executor.native.llvm.registers import Reg, call, constant, joined, select
from executor.native.ops.transcendental import lane_by_lane
from pir.dialects.tensor.routines import routines
from pir.dialects.tensor.routines.rules import COMPLEX
from pir.ir import Operation
from pir.ir.dtypes import FLOAT64, INT32, INT64

_MODULE = "special.cython_special"
_DISPATCH = constant(0, INT32)
"""A flag that Cython adds to the arguments of a function with one result."""


def _symbol(name: str, result: str, operands: tuple[Reg, ...]) -> str:
    types = ("Py_ssize_t" if x.dtype == INT64 else "double" for x in operands)
    return scipy_function(_MODULE, name, f"{result} ({', '.join(types)},")


def _with_one_result(name: str, *operands: Reg) -> Reg:
    return call(_symbol(name, "double", operands), FLOAT64, *operands, _DISPATCH)


def _spherical(name: str, n: Reg, x: Reg) -> Reg:
    """The routines take a pointer to their options, and leave a negative argument to Python."""

    def of_size(name: str) -> Reg:
        return call(_symbol(name, "double", (n, x)), FLOAT64, n, abs(x), _DISPATCH, constant(0))

    y = of_size(name)
    mirrored = select((n & 1) == int(name in ("spherical_jn", "spherical_in")), -y, y)
    if name == "spherical_kn":
        mirrored -= math.pi * of_size("spherical_in")
    return select(x < 0, mirrored, y)


def _of_complex(name: str, result: int, *operands: Reg) -> Reg:
    pair, c_type = "{ double, double }", "__pyx_t_double_complex"
    signature = f"{c_type} ({'double, ' * (len(operands) - 2)}{c_type}"
    symbol = scipy_function(_MODULE, name.removeprefix(COMPLEX), signature)
    if module().target.system.passes_complex_by_pointer:
        made, given = local(FLOAT64, 2), variable(joined(*operands[-2:])).pointer
        call(symbol, None, made, *operands[:-2], given, _DISPATCH)
        return load(offset(made, result, FLOAT64), FLOAT64)
    module().declare(f"declare {pair} @{symbol}({'double, ' * len(operands)}i32)")
    both = assign(f"call {pair} @{symbol}({listed([*operands, _DISPATCH])})")
    return Reg(assign(f"extractvalue {pair} {both}, {result}"), FLOAT64)


def _with_several_results(name: str, result: int, *operands: Reg) -> Reg:
    places = [variable(constant(0.0, FLOAT64)) for _ in range(routines()[name].results)]
    call(_symbol(name, "void", operands), None, *operands, *(x.pointer for x in places))
    return places[result].get()


def of_one_float(name: str, x: Reg) -> Reg:
    return lane_by_lane(partial(_with_one_result, name), x.to(FLOAT64)).to(x.dtype)


def special(op: Operation, *operands: Reg) -> Reg:
    name, result = op.attributes["function"], op.attributes["result"]
    if routines()[name].results == 1:
        scalar = partial(_spherical if name.startswith("spherical_") else _with_one_result, name)
    else:
        write = _of_complex if name.startswith(COMPLEX) else _with_several_results
        scalar = partial(write, name, result)
    return lane_by_lane(scalar, *operands)
