"""Program to text. Every type is written, and every number so that it reads back bit for bit."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pir.dialects.builtin import NULL
from pir.ir import Block, Operation, Program, Value
from pir.ir.literals import spell_attribute, spell_key
from pir.ir.types import HandleType

VERSION = 1
LOOPS = ("cf.while", "pd_op.while")
"""The ops that are written as loops."""


def print_program(program: Program) -> str:
    lines = _Printer(value_names(program)).block(program.block, "    ")
    return "\n".join([f"version {VERSION}", "{", *lines, "}\n"])


def value_names(program: Program) -> dict[Value, str]:
    """What the text calls each value: numbers in the order of definition, by kind."""
    names: dict[Value, str] = {}
    counts: Counter[str] = Counter()
    for op in program.block.walk():
        if op.definition is NULL:
            names[op.result] = "<<NULL VALUE>>"
            continue
        for value in (*op.results, *(x for region in op.regions for x in region.arguments)):
            prefix = "" if value.op else "arg_"
            if isinstance(value.type, HandleType):
                prefix = f"{value.type.name.lower()}_"
            names[value] = f"%{prefix}{counts[prefix]}"
            counts[prefix] += 1
    return names


def _types(values: Iterable[Value]) -> str:
    return ", ".join([str(value.type) for value in values])


class _Printer:
    def __init__(self, names: dict[Value, str]) -> None:
        self.names = names

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for op in block.ops:
            if op.definition is not NULL:
                yield from self.op(op, indent)

    def op(self, op: Operation, indent: str) -> Iterator[str]:
        operands = [self.names.get(value, "%undefined") for value in op.operands]
        if op.name in LOOPS:
            operands[0] = f"cond={operands[0]}"
            operands[1:2] = [f"inputs={name}" for name in operands[1:2]]
        results = ", ".join([self.names[value] for value in op.results])
        line = f'{indent}({results}) = "{op.name}" ({", ".join(operands)})'
        if op.attributes:
            pairs = sorted(op.attributes.items())
            line += f" {{{','.join(f'{spell_key(k)}:{spell_attribute(v)}' for k, v in pairs)}}}"
        if not op.regions:
            yield f"{line} : ({_types(op.operands)}) -> {_types(op.results)}".rstrip()
            return
        yield f"{line} -> {_types(op.results)} {{" if op.results else f"{line} {{"
        for position, region in enumerate(op.regions):
            if position:
                yield f"{indent}}} else {{"
            if region.arguments or not (region.ops or position):
                names = [self.names[value] for value in region.arguments]
                if op.name not in LOOPS:
                    names = [f"{self.names[value]}: {value.type}" for value in region.arguments]
                yield f"{indent}^{', '.join(names)}"
            yield from self.block(region, indent + "    ")
        yield f"{indent}}}"
