"""Replaces each complex tensor by a pair of real ones, so that the rest of pir deals in reals.

    z = input                             z = input;  x = real(z);  y = imag(z)
    w = z * z             becomes         u = x * x - y * y;  v = x * y + x * y
    output(w)                             output(complex(u, v))

A tensor stays whole only where it meets the world: at the program's ports, in prints and calls
into Python, and at the ops that say `takes_complex`. `complex_rules.py` has the arithmetic.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pir.dialects.cf.rules import CUSTOM_VJP, ROOT, floats
from pir.dialects.tensor.complex import COMPLEX, IMAG, REAL, Pair
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.layout import concat
from pir.dialects.tensor.matrices import EYE
from pir.dialects.tensor.shapes import dim
from pir.errors import UnsupportedError
from pir.ir import Block, Builder, Function, Operation, Program, Rewriter, Value, types_of
from pir.ir.dtypes import is_complex, real_dtype
from pir.ir.traits import Family
from pir.ir.types import ListType, TensorType, Type
from pir.passes.complex_rules import BY_PARTS, RULES


def lower_complex(program: Program) -> Program:
    """A program that has nothing to split is returned as it is."""
    if not any(_is_complex(x.type) for op in program.walk() for x in op.results):
        return program
    ops = (op for op in program.walk() if any(map(_is_complex, _types_at(op))))
    ports = types_of([*program.inputs.values(), *program.outputs.values()])
    splitter = _Splitter(any(isinstance(x, ListType) and _holds_complex(x) for x in ports))
    return program if all(map(splitter.keeps_whole, ops)) else splitter.run(program)


def _types_at(op: Operation) -> Iterable[Type]:
    return (x.type for values in (op.operands, op.results) for x in values)


def _is_complex(type: Type) -> bool:
    return isinstance(type, TensorType) and is_complex(type.dtype)


def _holds_complex(type: Type) -> bool:
    return (
        any(map(_holds_complex, type.fields)) if isinstance(type, ListType) else _is_complex(type)
    )


def _flattened(items: Iterable[Any]) -> list[Value]:
    return [x for item in items for x in (item.parts if isinstance(item, Pair) else [item])]


def _grouped(old: Iterable[Value], parts: Iterable[Value]) -> list[Any]:
    rest = iter(parts)
    return [Pair(next(rest), next(rest)) if _is_complex(x.type) else next(rest) for x in old]


def _conjugated(items: Iterable[Any]) -> list[Any]:
    return [x.conj() if isinstance(x, Pair) else x for x in items]


class _Splitter(Rewriter):
    """The replacement of a complex value is a `Pair`."""

    def __init__(self, keeps_records: bool) -> None:
        super().__init__(Builder())
        self._keeps_records = keeps_records
        """Whether lists and stacks hold whole tensors, as they must if such a list is a port."""

    def keeps_whole(self, op: Operation) -> bool:
        definition = op.definition
        if definition.takes_complex or definition.port or not definition.is_builtin:
            return True
        return self._keeps_records and _is_on_records(op)

    def _split(self, types: Iterable[Type]) -> list[Type]:
        split: list[Type] = []
        for type in types:
            if isinstance(type, TensorType) and is_complex(type.dtype):
                split += [TensorType(type.shape, real_dtype(type.dtype))] * 2
            elif isinstance(type, ListType) and not self._keeps_records:
                split.append(ListType(tuple(self._split(type.fields))))
            else:
                split.append(type)
        return split

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        return self._split(old.parameters), self._split(old.results)

    def declared_types(self, op: Operation, operands: Sequence[Value]) -> Sequence[Type]:
        return types_of(op.results) if self.keeps_whole(op) else self._split(types_of(op.results))

    def body(self, block: Block, *parts: Value) -> Sequence[Value]:
        return _flattened(self.region(block, _grouped(block.arguments, parts)))

    def loop(self, op: Operation) -> Sequence[Any]:
        types = self._split(types_of(op.results))
        return _grouped(op.results, self.rebuild(op, self._parts(op), self.body, types))

    def branch(self, op: Operation) -> Sequence[Any]:
        return _grouped(op.results, super().branch(op))

    def call(self, op: Operation, callee: Function) -> Sequence[Any]:
        return _grouped(op.results, self.builder.call(self.function(callee), *self._parts(op)))

    def _parts(self, op: Operation) -> list[Value]:
        return _flattened(self.map(op.operands))

    def copy(self, op: Operation) -> Sequence[Any]:
        definition, operands = op.definition, self.map(op.operands)
        if not op.regions and not any(map(_holds_complex, _types_at(op))):
            return super().copy(op)
        if definition is ROOT and _is_complex(op.result.type):
            return [self._root(op, *operands)]
        if self.keeps_whole(op) and definition not in (COMPLEX, REAL, IMAG):
            made = self._create(op, [x.joined() if isinstance(x, Pair) else x for x in operands])
            return [Pair.of(x) if _is_complex(x.type) else x for x in made]
        if op.regions or _is_on_records(op):
            return _grouped(op.results, self._create(op, _flattened(operands)))
        if op.name in RULES:
            return [RULES[op.name](*operands, **op.attributes)]
        return self._by_parts(op, operands)

    def _create(self, op: Operation, operands: Sequence[Value]) -> Sequence[Value]:
        regions = []
        for block in op.regions:
            is_pullback = op.definition is CUSTOM_VJP and block is op.regions[2]
            body = partial(self._pullback, op) if is_pullback else partial(self.body, block)
            regions.append(self.builder.region(body, self._split(types_of(block.arguments))))
        types = self.declared_types(op, operands) if op.definition.declared else None
        return self.builder.create(op.definition, operands, op.attributes, regions, types).results

    def _pullback(self, op: Operation, *parts: Value) -> Sequence[Value]:
        """A complex cotangent is the conjugate of the cotangents of its parts."""
        block = op.regions[2]
        given, n = _grouped(block.arguments, parts), len(block.arguments) - len(floats(op.results))
        return _flattened(_conjugated(self.region(block, [*given[:n], *_conjugated(given[n:])])))

    def _root(self, op: Operation, z: Pair) -> Pair:
        """The unknowns are the real parts, followed by the imaginary parts."""
        n = dim(z.re, 0)

        def on_parts(region: Block, x: Value) -> Sequence[Value]:
            return [concat(self.body(region, x[:n], x[n:]))]

        both = concat(z.parts)
        regions = [self.builder.region(partial(on_parts, x), [both.type]) for x in op.regions]
        x = self.builder.create(ROOT, [both], {}, regions).result
        return Pair(x[:n], x[n:])

    def _by_parts(self, op: Operation, operands: Sequence[Any]) -> Sequence[Any]:
        definition, create = op.definition, self.builder.create
        if definition is CONSTANT:
            array = op.attributes["value"].array
            return [Pair(self.builder.constant(array.real), self.builder.constant(array.imag))]
        if definition is EYE:
            given = {**op.attributes, "dtype": real_dtype(op.result.dtype)}
            return [Pair.of(create(EYE, operands, given).result)]
        if not (definition.linear or definition.family is Family.INDEX_MAP or op.name in BY_PARTS):
            raise UnsupportedError("it is not defined for complex numbers")
        sides = ([x.parts[i] if isinstance(x, Pair) else x for x in operands] for i in (0, 1))
        return list(map(Pair, *(self._create(op, side) for side in sides)))


def _is_on_records(op: Operation) -> bool:
    """Whether it works on a list or a stack, and treats the fields of a record alike."""
    return op.name.startswith("cf.") and op.definition.flow is None and op.name != "cf.yield"
