"""Machine values, scalar or vector, with operators that write instructions.

A scalar or a Python number beside a vector stands for all its lanes. Integer arithmetic on known
values is done here, and bounds are followed through it, so that code for static shapes and code
for dynamic ones can be written once.

LLVM is only shown vectors whose length is a power of two: it hands others from block to block one
element at a time, and has been seen to abort on them and to pick the wrong lanes. The spare lanes
hold anything, so whatever could trap on them, or would look at them, goes through `masked`.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn, TypeAlias

import numpy as np

from executor.native.llvm.code import assign, listed, module, write
from pir.ir.dtypes import BOOL, DTYPES, FLOAT32, INT32, INT64, DType

POINTER: DType = np.dtype(object)

Operand: TypeAlias = "Reg | float"


def padded(lanes: int) -> int:
    return 1 << (lanes - 1).bit_length()


@cache
def spell(dtype: DType, lanes: int = 1) -> str:
    name = "ptr" if dtype == POINTER else DTYPES[dtype].llvm
    return name if lanes == 1 else f"<{padded(lanes)} x {name}>"


def _operator(method: Callable[[Reg, Reg], Reg]) -> Callable[[Reg, Operand], Reg]:
    return lambda a, b: (
        method(a, b) if isinstance(b, Reg) and a.lanes == b.lanes else method(*alike(a, b))
    )


def _reflected(method: Callable[[Reg, Reg], Reg]) -> Callable[[Reg, Operand], Reg]:
    return lambda a, b: method(*alike(b, a))


def _instruction(a: Reg, b: Reg, signed: str, unsigned: str = "", real: str = "") -> Reg:
    name = real if (kind := a.dtype.kind) == "f" else signed if kind == "i" else unsigned or signed
    return pure(f"{name} {a}, {b.text}", a.dtype, a.lanes)


def _bounded(exact: Callable[[int, int], int], name: str, a: Reg, b: Reg) -> Reg:
    """Emit an operation and propagate bounds. Its extremes must lie at those of its operands."""
    ends = [exact(m, n) for m in a.bounds for n in b.bounds]
    if not ends or a.dtype != INT64 or max(map(abs, ends)) >= 2**63:
        return _instruction(a, b, name, real=f"f{name}")
    if min(ends) == max(ends):
        return constant(ends[0])
    return Reg(_instruction(a, b, name).text, INT64, bounds=(min(ends), max(ends)))


def _add(a: Reg, b: Reg) -> Reg:
    return a if b.known == 0 else b if a.known == 0 else _bounded(operator.add, "add", a, b)


def _subtract(a: Reg, b: Reg) -> Reg:
    return a if b.known == 0 else _bounded(operator.sub, "sub", a, b)


def _multiply(a: Reg, b: Reg) -> Reg:
    if b.known == 1 or a.known == 0:
        return a
    return b if a.known == 1 or b.known == 0 else _bounded(operator.mul, "mul", a, b)


def _quotient(a: Reg, b: Reg) -> Reg:
    if a.known is not None and b.known is not None and a.known >= 0 and b.known > 0:
        return constant(a.known // b.known, a.dtype)
    return a if b.known == 1 else _division(a, b, "div")


def _division(a: Reg, b: Reg, name: str) -> Reg:
    divisor = b if b.dtype.kind == "f" else masked(b, 1)
    return _instruction(a, divisor, f"s{name}", f"u{name}", f"f{name}")


def _and(a: Reg, b: Reg) -> Reg:
    if a.dtype == BOOL and (a.known is not None or b.known is not None):
        return a if a.known == 0 or b.known == 1 else b
    return _instruction(a, b, "and")


def _or(a: Reg, b: Reg) -> Reg:
    if a.dtype == BOOL and (a.known is not None or b.known is not None):
        return a if a.known == 1 or b.known == 0 else b
    return _instruction(a, b, "or")


def _comparison(name: str) -> Callable[[Reg, Operand], Reg]:
    exact, is_order = getattr(operator, name), name not in ("eq", "ne")

    def compare(a: Reg, b: Reg) -> Reg:
        if a.dtype.kind == "f":
            return pure(f"fcmp {'u' if name == 'ne' else 'o'}{name} {a}, {b.text}", BOOL, a.lanes)
        if a.text == b.text:
            return constant(exact(0, 0), BOOL, a.lanes)
        answers = {exact(m, n) for m in a.bounds for n in b.bounds}
        if len(answers) == 1 and (is_order or None not in (a.known, b.known)):
            return constant(answers.pop(), BOOL)
        sign = ("s" if a.dtype.kind == "i" else "u") if is_order else ""
        return pure(f"icmp {sign}{name} {a}, {b.text}", BOOL, a.lanes)

    return _operator(compare)


class Reg:
    """An LLVM value, scalar or vector. Its `//` and `%` truncate, as the machine's do."""

    __slots__ = ("bounds", "dtype", "lanes", "text")

    def __init__(self, text: str, dtype: DType, lanes: int = 1, bounds: Sequence[int] = ()) -> None:
        self.text = text
        self.dtype = dtype
        self.lanes = lanes
        self.bounds = bounds
        """The least and the most that a scalar integer can be, if those are known."""

    @property
    def known(self) -> int | None:
        return self.bounds[0] if self.bounds and self.bounds[0] == self.bounds[1] else None

    @property
    def type(self) -> str:
        return spell(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{spell(self.dtype, self.lanes)} {self.text}"

    def __bool__(self) -> NoReturn:
        raise TypeError("a register has no truth until the code runs")

    __add__, __radd__ = _operator(_add), _reflected(_add)
    __sub__, __rsub__ = _operator(_subtract), _reflected(_subtract)
    __mul__, __rmul__ = _operator(_multiply), _reflected(_multiply)
    __truediv__, __rtruediv__ = _operator(_quotient), _reflected(_quotient)
    __floordiv__ = __truediv__
    __mod__ = _operator(lambda a, b: _division(a, b, "rem"))
    __and__, __or__ = _operator(_and), _operator(_or)
    __xor__ = _operator(lambda a, b: _instruction(a, b, "xor"))
    __lshift__ = _operator(lambda a, b: _instruction(a, b, "shl"))
    __rshift__ = _operator(lambda a, b: _instruction(a, b, "ashr", "lshr"))
    __lt__, __le__ = _comparison("lt"), _comparison("le")
    __gt__, __ge__ = _comparison("gt"), _comparison("ge")
    __eq__: Callable[[Reg, Operand], Reg] = _comparison("eq")  # type: ignore[assignment]
    __ne__: Callable[[Reg, Operand], Reg] = _comparison("ne")  # type: ignore[assignment]

    def __neg__(self) -> Reg:
        return pure(f"fneg {self}", self.dtype, self.lanes) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Reg:
        if self.dtype == BOOL and self.known is not None:
            return constant(not self.known, BOOL)
        return self ^ -1

    def __abs__(self) -> Reg:
        if self.dtype.kind == "f":
            return intrinsic("fabs", self)
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def to(self, dtype: DType) -> Reg:
        """The same number in another dtype. A float must fit the integer that it becomes."""
        old = self.dtype
        if dtype == old:
            return self
        if dtype == BOOL:
            return self != 0
        signed = old.kind == "i"
        if old.kind == "f":
            name = "fptosi" if dtype.kind != "f" else "fpext" if old == FLOAT32 else "fptrunc"
        elif dtype.kind == "f":
            name = "sitofp" if signed else "uitofp"
        elif old == BOOL or old.itemsize < dtype.itemsize:
            name = "sext" if signed else "zext"
        else:
            name = "trunc" if old.itemsize > dtype.itemsize else "bitcast"
        return pure(f"{name} {self} to {spell(dtype, self.lanes)}", dtype, self.lanes)

    def bits_as(self, dtype: DType) -> Reg:
        name = "ptrtoint" if self.dtype == POINTER else "bitcast"
        return pure(f"{name} {self} to {spell(dtype, self.lanes)}", dtype, self.lanes)


def pure(instruction: str, dtype: DType, lanes: int = 1) -> Reg:
    """Emit an instruction that has no effects, unless an equal one is available."""
    known = module().function.known
    if (name := known.get(instruction)) is None:
        name = known[instruction] = assign(instruction)
    return Reg(name, dtype, lanes)


def _literal(number: Any, dtype: DType) -> str:
    if dtype == POINTER:
        assert not number, "code holds no address of this process: see symbols.py"
        return "null"
    if dtype.kind == "f":
        return f"0x{struct.pack('>d', float(dtype.type(number))).hex()}"
    return str(bool(number)).lower() if dtype == BOOL else str(int(number))


def constant(number: Any, dtype: DType = INT64, lanes: int = 1) -> Reg:
    if lanes > 1:
        return Reg(f"splat ({spell(dtype)} {_literal(number, dtype)})", dtype, lanes)
    exact = (int(bool(number) if dtype == BOOL else number),) * 2 if dtype in (INT64, BOOL) else ()
    return Reg(_literal(number, dtype), dtype, bounds=exact)


TRUE, FALSE = constant(True, BOOL), constant(False, BOOL)


def vector(numbers: Sequence[Any], dtype: DType) -> Reg:
    if len(numbers) == 1:
        return constant(numbers[0], dtype)
    spare = [f"{spell(dtype)} poison"] * (padded(len(numbers)) - len(numbers))
    return Reg(f"<{listed([*(constant(x, dtype) for x in numbers), *spare])}>", dtype, len(numbers))


def masked(x: Reg, filler: float) -> Reg:
    """`x`, with `filler` in its spare lanes."""
    if x.lanes == padded(x.lanes):
        return x
    is_used = vector([i < x.lanes for i in range(padded(x.lanes))], BOOL)
    filled = constant(filler, x.dtype, x.lanes)
    return pure(f"select {is_used}, {x}, {filled}", x.dtype, x.lanes)


def alike(*operands: Operand) -> list[Reg]:
    """The operands with one number of lanes. Python numbers take the first register's dtype."""
    regs = [x for x in operands if isinstance(x, Reg)]
    dtype, lanes = (regs[0].dtype if regs else INT64), max([x.lanes for x in regs], default=1)
    return [splat(x, lanes) if isinstance(x, Reg) else constant(x, dtype, lanes) for x in operands]


def splat(x: Reg, lanes: int) -> Reg:
    return x if x.lanes == lanes else shuffle(x, [0] * lanes)


def _as_vector(x: Reg) -> str:
    if x.lanes > 1:
        return str(x)
    type = f"<1 x {x.type}>"
    return f"{type} {pure(f'insertelement {type} poison, {x}, i32 0', x.dtype).text}"


def shuffle(x: Reg, order: Sequence[int], other: Reg | None = None) -> Reg:
    """The lanes in `order`, counting through those of `x` and then as many of `other`."""
    if len(order) == 1 and other is None:
        return x if x.lanes == 1 else pure(f"extractelement {x}, i32 {order[0]}", x.dtype)
    if list(order) == list(range(x.lanes)):
        return x
    sources = f"{_as_vector(x)}, {_as_vector(x if other is None else other)}"
    mask = vector([i if i < x.lanes else i - x.lanes + padded(x.lanes) for i in order], INT32)
    return pure(f"shufflevector {sources}, {mask}", x.dtype, len(order))


def from_lanes(scalars: Sequence[Reg]) -> Reg:
    dtype, lanes = scalars[0].dtype, len(scalars)
    if lanes == 1:
        return scalars[0]
    x = Reg("poison", dtype, lanes)
    for lane, scalar in enumerate(scalars):
        x = pure(f"insertelement {x}, {scalar}, i32 {lane}", dtype, lanes)
    return x


def joined(a: Reg, b: Reg) -> Reg:
    """The lanes of `a`, then those of `b`."""
    n = max(a.lanes, b.lanes)
    left, right = (shuffle(x, [min(i, x.lanes - 1) for i in range(n)]) for x in (a, b))
    return shuffle(left, [*range(a.lanes), *range(n, n + b.lanes)], right)


def extended(x: Reg, lanes: int, wanted: int, filler: float) -> Reg:
    """`x` in the first `lanes` lanes, and `filler` in as many more as make `wanted`."""
    x = splat(x, lanes)
    return x if lanes >= wanted else joined(x, constant(filler, x.dtype, wanted - lanes))


def select(condition: Reg, a: Operand, b: Operand) -> Reg:
    a, b = alike(a, b)
    if condition.known is not None or a.text == b.text:
        return a if condition.known else b
    lanes = max(condition.lanes, a.lanes)
    return pure(f"select {condition}, {splat(a, lanes)}, {splat(b, lanes)}", a.dtype, lanes)


def clamp(x: Reg, least: Operand, most: Operand) -> Reg:
    """Limit `x` to a range. A NaN passes through."""
    return select(x < least, least, select(x > most, most, x))


def call(callee: str | Reg, result: DType | None, *arguments: Reg, lanes: int = 1) -> Reg:
    """Call a C function by name or through a pointer, or this module's by a name with `@`."""
    type = "void" if result is None else spell(result, lanes)
    if isinstance(callee, Reg):
        callee = callee.text
    elif not callee.startswith("@"):
        callee = f"@{callee}"
        module().declare(f"declare {type} {callee}({listed([x.type for x in arguments])})")
    instruction = f"call {type} {callee}({listed(arguments)})"
    if result is None:
        write(instruction)
        return constant(0)
    return Reg(assign(instruction), result, lanes)


def suffix(dtype: DType, lanes: int) -> str:
    """A type's spelling in the name of an intrinsic."""
    name = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else spell(dtype).replace("ptr", "p0")
    return name if lanes == 1 else f"v{padded(lanes)}{name}"


def intrinsic(name: str, *operands: Operand) -> Reg:
    """One of LLVM's functions whose operands and result have one type."""
    x, *others = alike(*operands)
    return call(f"llvm.{name}.{suffix(x.dtype, x.lanes)}", x.dtype, x, *others, lanes=x.lanes)


def multiply_add(a: Operand, b: Operand, c: Operand) -> Reg:
    """`a * b + c`, rounded once where the machine can."""
    return intrinsic("fmuladd", a, b, c)


def fold_lanes(x: Reg, combine: Callable[[Reg, Reg], Reg]) -> Reg:
    if x.lanes == 1:
        return x
    half = x.lanes // 2
    folded = fold_lanes(
        combine(shuffle(x, range(half)), shuffle(x, range(half, 2 * half))), combine
    )
    return combine(folded, shuffle(x, [x.lanes - 1])) if x.lanes % 2 else folded


def any_lane(x: Reg) -> Reg:
    if x.lanes == 1:
        return x
    return call(f"llvm.vector.reduce.or.{suffix(BOOL, x.lanes)}", BOOL, masked(x, False))
