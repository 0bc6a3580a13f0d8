"""A program as flat lists, for `pickle`, whose recursion could not follow a chain of values.

Unlike text, this keeps each op's location, and a large constant costs no more than its bytes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from pir.ir.core import Block, Function, OpBuilder, Operation, Value, types_of, with_callees
from pir.ir.definition import DEFINITIONS, lookup
from pir.ir.types import Type
from pir.location import Location


class _FlatOp(NamedTuple):
    name: str
    operands: Sequence[int]
    """Values are numbered in the order in which they are defined."""
    attributes: dict[str, Any]
    callee: int | None
    regions: Sequence["_FlatBlock"]
    results: Sequence[Type]
    location: Location


_FlatBlock: TypeAlias = tuple[Sequence[Type], Sequence[_FlatOp]]
Flat: TypeAlias = tuple[Sequence[tuple[Any, ...]], Sequence[_FlatBlock]]
"""The declarations of the functions; and their bodies, followed by the main block."""


def flatten(main: Block) -> Flat:
    functions = {function: i for i, function in enumerate(with_callees(main.callees()))}
    numbers: dict[Value, int] = {}

    def define(values: Sequence[Value]) -> Sequence[Type]:
        numbers.update({x: i for i, x in enumerate(values, len(numbers))})
        return types_of(values)

    def block(old: Block) -> _FlatBlock:
        return define(old.arguments), list(map(op, old.ops))

    def op(old: Operation) -> _FlatOp:
        attributes = {k: x for k, x in old.attributes.items() if not isinstance(x, Function)}
        operands = [numbers[x] for x in old.operands]
        callee = None if old.callee is None else functions[old.callee]
        regions = list(map(block, old.regions))
        results = define(old.results)
        return _FlatOp(_name(old), operands, attributes, callee, regions, results, old.location)

    declarations = [(f.name, f.parameters, f.results, f.location) for f in functions]
    return declarations, [*(block(f.body) for f in functions), block(main)]


def _name(op: Operation) -> str:
    """A foreign op that shares its name with one of pir's own is defined under another."""
    if not op.definition.foreign or DEFINITIONS.get(op.name) is op.definition:
        return op.name
    return next(name for name, definition in DEFINITIONS.items() if definition is op.definition)


def unflatten(flat: Flat, builder: OpBuilder) -> None:
    """Fill the builder's main block."""
    declarations, (*bodies, main) = flat
    functions = [Function(*declaration) for declaration in declarations]
    values: list[Value] = []

    def fill(block: Block, ops: Sequence[_FlatOp]) -> Block:
        values.extend(block.arguments)
        for name, operands, attributes, callee, inner, types, location in ops:
            regions = [fill(Block(builder, arguments), body) for arguments, body in inner]
            given = attributes if callee is None else {**attributes, "callee": functions[callee]}
            op = Operation(
                lookup(name), [values[i] for i in operands], given, regions, block, location
            )
            for region in regions:
                region.parent = op
            values.extend(builder._place(op, types).results)
        return block

    for function, (parameters, ops) in zip(functions, bodies, strict=True):
        function.define(fill(Block(builder, parameters), ops))
    fill(builder.root, main[1])
