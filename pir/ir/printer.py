"""Program to text. Every type is written, and every number so that it reads back bit for bit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count

from pir.ir.core import Block, Function, Operation, Value, with_callees
from pir.ir.literals import spell_attribute, spell_key, spell_string
from pir.ir.types import HandleType
from pir.thread_stack import with_room

VERSION = 2


@with_room
def print_program(main: Block) -> str:
    printer, lines = _Printer(value_names(main), function_names(main)), [f"version {VERSION}"]
    for function in printer.functions:
        lines += printer.function(function)
    return "\n".join([*lines, "{", *printer.block(main, "    "), "}\n"])


def function_names(main: Block) -> dict[Function, str]:
    """What the text calls each function: its own name, numbered if another has that too."""
    functions: dict[str, Function] = {}
    for function in with_callees(main.callees()):
        candidates = chain([function.name], (f"{function.name}.{n}" for n in count(2)))
        functions[next(name for name in candidates if name not in functions)] = function
    return {function: name for name, function in functions.items()}


def value_names(main: Block) -> dict[Value, str]:
    """What the text calls each value: numbers in the order of definition, by kind."""
    names: dict[Value, str] = {}
    counts: Counter[str] = Counter()
    for block in [*(function.body for function in with_callees(main.callees())), main]:
        for value in _defined_in(block):
            prefix = "" if value.op else "arg_"
            if isinstance(value.type, HandleType):
                prefix = f"{value.type.name.lower()}_"
            is_null = value.op is not None and _is_null(value.op)
            names[value] = "<<NULL VALUE>>" if is_null else f"%{prefix}{counts[prefix]}"
            counts[prefix] += not is_null
    return names


def _defined_in(block: Block) -> Iterator[Value]:
    yield from block.arguments
    for op in block.walk():
        yield from op.results
        for region in op.regions:
            yield from region.arguments


def _is_null(op: Operation) -> bool:
    """An absent operand is written where it is used, and has no line of its own."""
    return op.name == "builtin.null"


def _types(values: Iterable[Value]) -> str:
    return ", ".join([str(value.type) for value in values])


class _Printer:
    def __init__(self, names: dict[Value, str], functions: dict[Function, str]) -> None:
        self.names, self.functions = names, functions

    def function(self, function: Function) -> Iterator[str]:
        name, parameters = spell_string(self.functions[function]), self.typed(function.body)
        results = f" -> {', '.join(map(str, function.results))}" if function.results else ""
        yield f"function {name} ({parameters}){results} {{"
        yield from self.block(function.body, "    ")
        yield "}"

    def typed(self, block: Block) -> str:
        return ", ".join(f"{self.names[value]}: {value.type}" for value in block.arguments)

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for op in block.ops:
            if not _is_null(op):
                yield from self.op(op, indent)

    def op(self, op: Operation, indent: str) -> Iterator[str]:
        operands = [self.names.get(value, "%undefined") for value in op.operands]
        if op.is_loop:
            operands[0] = f"cond={operands[0]}"
            operands[1:2] = [f"inputs={name}" for name in operands[1:2]]
        results = ", ".join([self.names[value] for value in op.results])
        line = f'{indent}({results}) = "{op.name}" ({", ".join(operands)})'
        if op.attributes:
            named = {"callee": self.functions[op.callee]} if op.callee else {}
            pairs = sorted({**op.attributes, **named}.items())
            line += f" {{{','.join(f'{spell_key(k)}:{spell_attribute(v)}' for k, v in pairs)}}}"
        if not op.regions:
            yield f"{line} : ({_types(op.operands)}) -> {_types(op.results)}".rstrip()
            return
        yield f"{line} -> {_types(op.results)} {{" if op.results else f"{line} {{"
        for position, region in enumerate(op.regions):
            if position:
                yield f"{indent}}} else {{"
            if region.arguments or not (region.ops or position):
                untyped = ", ".join(self.names[value] for value in region.arguments)
                yield f"{indent}^{untyped if op.is_loop else self.typed(region)}"
            yield from self.block(region, indent + "    ")
        yield f"{indent}}}"
