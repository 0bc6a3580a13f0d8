"""Syntax tree to program: looks up names and ops, and infers the types that were left out."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from lark import Token

from pir.dialects.cf.calls import CALL
from pir.errors import Error, ProgramError, TypeMismatchError, count, listing, suggestion
from pir.ir import Block, Builder, Function, Program, Value, types_of
from pir.ir.core import OpDef
from pir.ir.definition import DEFINITIONS
from pir.ir.dtypes import BOOL
from pir.ir.printer import VERSION
from pir.ir.traits import LOOP
from pir.ir.types import TensorType, Type, fits, spell
from pir.location import Location
from pir.scopes import collector_paused
from pir.text.syntax import FunctionSyntax, OpSyntax, RegionSyntax, position, read_syntax
from pir.thread_stack import with_room

_OPENING = re.compile(r'^[^\S\n]*(?:\{[^\S\n]*$|version\s+[0-9]|function\s+")', re.MULTILINE)
_CLEAN_START = re.compile(r"(?:\s+|//.*)*+(?:\{|version\b|function\b)")


@with_room
@collector_paused()
def parse(text: str, file: str = "<text>") -> Program:
    """The verified program that `text` spells. Errors give their positions as in `file`."""
    if not isinstance(text, str):
        raise TypeMismatchError(f"expected a program's text, found {type(text).__name__}")
    version, functions, ops = read_syntax(_without_log(text.removeprefix("\ufeff")), file)
    if version is not None and version.value not in map(str, range(1, VERSION + 1)):
        raise ProgramError(
            f"expected format version 1 to {VERSION}, found {version.value}; "
            "a newer pir may read it",
            position(version, file),
        )
    return read_program(ops, file, functions)


def _without_log(text: str) -> str:
    """Paddle's log lines often stand above a program that was saved from a terminal."""
    opening = None if _CLEAN_START.match(text) else _OPENING.search(text)
    if opening is None:
        return text
    return "\n" * text.count("\n", 0, opening.start()) + text[opening.start() :]


def read_program(
    ops: Sequence[OpSyntax], file: str, functions: Sequence[FunctionSyntax] = ()
) -> Program:
    """The verified program that these ops make up."""
    _check_known([*(op for function in functions for op in function.body.ops), *ops], file)
    return _Reader(file).program(functions, ops)


def walk(ops: Sequence[OpSyntax]) -> Iterator[OpSyntax]:
    for op in ops:
        yield op
        for region in op.regions:
            yield from walk(region.ops)


def _check_known(ops: Sequence[OpSyntax], file: str) -> None:
    """Report every unknown op in one error."""
    unknown: dict[str, Location] = {}
    for op in walk(ops):
        if op.name not in DEFINITIONS and op.name not in unknown:
            unknown[op.name] = position(op.start, file)
    if not unknown:
        return
    name, first = next(iter(unknown.items()))
    if len(unknown) == 1:
        hint = suggestion(name[:80], DEFINITIONS)
        raise ProgramError(f"unknown op {name!r:.80}, first on line {first.line}{hint}", first)
    lines = (
        f"\n  {name!r:.80}, first on line {at.line}, column {at.column}"
        for name, at in unknown.items()
    )
    raise ProgramError(f"{len(unknown)} unknown ops:{''.join(lines)}", first)


class _Reader:
    def __init__(self, file: str) -> None:
        self.file = file
        self.builder = Builder()
        self.functions: dict[str, Function] = {}
        self.scope: dict[str, tuple[Value, Token]] = {}
        self.ops: Sequence[OpSyntax] = ()
        """Those of the function that is being read, or of the main block."""
        self.where = ""

    def program(self, functions: Sequence[FunctionSyntax], ops: Sequence[OpSyntax]) -> Program:
        for syntax in functions:
            self.declare(syntax)
        for syntax, function in zip(functions, self.functions.values(), strict=True):
            self.ops, self.where = syntax.body.ops, f" in the function {function.name!r}"
            try:
                self.builder.define(function, partial(self.body, syntax.body))
            except Error as error:
                raise error.at(function.location, f"function {function.name!r}") from None
        self.ops, self.where = ops, ""
        for op in ops:
            self.op(op)
        return self.builder.finish()

    def declare(self, syntax: FunctionSyntax) -> None:
        location = position(syntax.start, self.file)
        if first := self.functions.get(syntax.name):
            raise ProgramError(
                f"there is already a function named {syntax.name!r}, at {first.location}", location
            )
        with self.builder.at(location):
            types = self.declared(syntax.body), syntax.results
            self.functions[syntax.name] = self.builder.function(syntax.name, *types)

    def define(self, names: Sequence[Token], values: Sequence[Value]) -> None:
        for name, value in zip(names, values, strict=True):
            if name.value in self.scope:
                first = self.scope[name.value][1]
                raise ProgramError(
                    f"{name} is already defined, on line {first.line}", position(name, self.file)
                )
            self.scope[name.value] = value, name

    def use(self, name: Token) -> Value:
        if name.type == "NULL_VALUE":
            null: Value = self.builder.op("builtin.null")
            return null
        if name.value in self.scope:
            return self.scope[name.value][0]
        made = _find_definition(self.ops, name)
        if made is None:
            problem = "is not defined" + self.where
        elif (made.line or 0) >= (name.line or 0):
            problem = f"is used before its definition, on line {made.line}"
        else:
            problem = f"is not visible here: it is defined on line {made.line}, in another scope"
        raise ProgramError(f"{name} {problem}", position(name, self.file))

    def op(self, op: OpSyntax) -> None:
        location = position(op.start, self.file)
        try:
            with self.builder.at(location):
                results = self.build(op, _definition(op))
            if len(results) != len(op.results):
                raise ProgramError(
                    f"{op.name}: expected {count(len(results), 'result')}, "
                    f"found {count(len(op.results), 'name')}"
                )
        except Error as error:
            raise error.at(location) from None
        self.define(op.results, results)

    def build(self, op: OpSyntax, definition: OpDef) -> Sequence[Value]:
        operands = [self.use(name) for name in op.operands]
        given, actual = op.operand_types, types_of(operands)
        if not (given is None or definition.foreign or _agree(operands, given)):
            raise TypeMismatchError(
                f"{op.name}: expected the signature to give the operands' types, {spell(actual)}, "
                f"found {spell(given)}"
            )
        is_loop = definition.flow is LOOP and bool(operands) and len(op.regions) == 1
        state = self.state_types(op, op.regions[0], operands[1:]) if is_loop else None
        if is_loop and not definition.foreign and _leaves_types_open(op):
            if unknown := op.attributes.keys() - definition.attributes.keys():
                raise ProgramError(f"{op.name}: unknown attribute {listing(unknown)}")
            body = partial(self.body, op.regions[0])
            return self.builder.loop(operands[0], operands[1:], body, **op.attributes)
        regions = []
        for region in op.regions:
            regions.append(Block(self.builder, self.declared(region) if state is None else state))
            with self.builder.inside(regions[-1]):
                self.fill(region, regions[-1].arguments)
                if definition.foreign and regions[-1].terminator is None:
                    self.builder.op("cf.yield")  # Paddle leaves it out of an idle branch
        attributes = self.with_callee(op) if definition is CALL else op.attributes
        made = self.builder.create(definition, operands, attributes, regions, op.result_types)
        return made.results

    def with_callee(self, call: OpSyntax) -> dict[str, Any]:
        name = call.attributes.get("callee")
        if not isinstance(name, str) or name not in self.functions:
            raise ProgramError(
                f"{call.name}: expected `callee` to name a function, found {name!r:.80}"
                + suggestion(str(name)[:80], self.functions)
            )
        return {**call.attributes, "callee": self.functions[name]}

    def state_types(self, op: OpSyntax, region: RegionSyntax, state: list[Value]) -> list[Type]:
        """Take each state's type from its block argument, or its result, or its initial value."""
        types = types_of(state)
        if op.result_types is not None and len(op.result_types) == len(types):
            types = tuple(op.result_types)
        if len(region.arguments) != len(types):
            raise ProgramError(
                f"{op.name}: expected {count(len(types), 'block argument')}, "
                f"found {len(region.arguments)}"
            )
        return [given or type for (_, given), type in zip(region.arguments, types, strict=True)]

    def declared(self, region: RegionSyntax) -> list[Type]:
        """Only a loop can infer the types of its block's arguments."""
        for name, type in region.arguments:
            if type is None:
                raise ProgramError(
                    f"expected a type for {name}, as in `{name}: tensor<f64>`",
                    position(name, self.file),
                )
        return [type for _, type in region.arguments if type is not None]

    def body(self, region: RegionSyntax, *arguments: Value) -> Sequence[Value]:
        self.fill(region, arguments)
        return self.builder.block.yielded

    def fill(self, region: RegionSyntax, arguments: Sequence[Value]) -> None:
        outer = len(self.scope)
        self.define([name for name, _ in region.arguments], arguments)
        for op in region.ops:
            if self.builder.block.terminator:
                raise ProgramError(
                    f"expected the region to end after its cf.yield, found {op.name}",
                    position(op.start, self.file),
                )
            self.op(op)
        while len(self.scope) > outer:
            self.scope.popitem()


def _definition(op: OpSyntax) -> OpDef:
    """Paddle's `cf.has_elements` differs from pir's only in the shape of its result."""
    is_paddles = op.name == "cf.has_elements" and op.result_types == [TensorType((1,), BOOL)]
    return DEFINITIONS["pd_op.has_elements" if is_paddles else op.name]


def _leaves_types_open(loop: OpSyntax) -> bool:
    if loop.result_types is not None:
        return False
    return all(type is None for _, type in loop.regions[0].arguments)


def _agree(values: Sequence[Value], types: Sequence[Type]) -> bool:
    return len(values) == len(types) and all(
        fits(value.type, type) or _is_hinted(value)
        for value, type in zip(values, types, strict=True)
    )


def _is_hinted(value: Value) -> bool:
    """Whether another system's op gave the value its type, which then is only a hint."""
    return value.op is None or value.op.definition.foreign


def _find_definition(ops: Sequence[OpSyntax], name: Token) -> Token | None:
    for op in ops:
        arguments = (token for region in op.regions for token, _ in region.arguments)
        inner = (_find_definition(region.ops, name) for region in op.regions)
        for token in (*op.results, *arguments, *inner):
            if token == name.value:
                return token
    return None
