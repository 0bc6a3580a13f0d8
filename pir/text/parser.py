"""Syntax tree to program: looks up names and ops, and infers the types that were left out."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lark import Token

from pir.dialects.cf.control import WHILE
from pir.errors import Error, InputError, ProgramError, TypeMismatchError, count
from pir.ir import Block, Builder, Program, Value, types_of
from pir.ir.definition import OpDef, lookup
from pir.ir.types import Type, fits, spell
from pir.location import Location
from pir.text.printer import VERSION
from pir.text.syntax import OpSyntax, RegionSyntax, position, read_syntax


def parse(text: str, file: str = "<text>") -> Program:
    """The verified program that `text` spells. Errors give their positions as in `file`."""
    if not isinstance(text, str):
        raise TypeMismatchError(f"expected a program's text, found {type(text).__name__}")
    version, ops = read_syntax(text.removeprefix("\ufeff"), file)
    if version is not None and version.value != str(VERSION):
        raise ProgramError(
            f"expected format version {VERSION}, found {version.value}; a newer pir may read it",
            position(version, file),
        )
    return _Reader(file, ops).program()


def decode(data: bytes, file: str) -> str:
    """A file's text: UTF-8, or UTF-16 if it starts with that mark, as Windows shells write it."""
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        lines = error.object[: error.start].decode(encoding, "replace").split("\n")
        raise ProgramError(
            f"expected UTF-8 text, found the byte {error.object[error.start]:#04x}",
            Location(file, len(lines), len(lines[-1]) + 1),
        ) from None


def load(path: str | os.PathLike[str]) -> Program:
    """The program in a file."""
    file = os.fspath(path)
    try:
        data = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", Location(file)) from error
    return parse(decode(data, file), file)


class _Reader:
    def __init__(self, file: str, ops: Sequence[OpSyntax]) -> None:
        self.file = file
        self.ops = ops
        self.builder = Builder()
        self.scope: dict[str, tuple[Value, Token]] = {}

    def program(self) -> Program:
        for op in self.ops:
            self.op(op)
        return self.builder.finish()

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
            problem = "is not defined"
        elif (made.line or 0) >= (name.line or 0):
            problem = f"is used before its definition, on line {made.line}"
        else:
            problem = f"is not visible here: it is defined on line {made.line}, in another scope"
        raise ProgramError(f"{name} {problem}", position(name, self.file))

    def op(self, op: OpSyntax) -> None:
        location = position(op.start, self.file)
        try:
            with self.builder.at(location):
                results = self.build(op, lookup(op.name))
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
        types = self.state_types(op, op.regions[0], operands[1:]) if len(op.regions) == 1 else []
        if definition is WHILE and operands and _leaves_types_open(op):
            return self.builder.loop(operands[0], operands[1:], partial(self.body, op.regions[0]))
        regions = []
        for region in op.regions:
            regions.append(Block(self.builder, types))
            with self.builder.inside(regions[-1]):
                self.fill(region, regions[-1].arguments)
        return self.builder.create(
            definition, operands, op.attributes, regions, op.result_types
        ).results

    def state_types(self, op: OpSyntax, region: RegionSyntax, state: list[Value]) -> list[Type]:
        """A loop's state is typed on its block argument, on its result, or by its first value."""
        types = types_of(state)
        if op.result_types is not None and len(op.result_types) == len(types):
            types = tuple(op.result_types)
        if len(region.arguments) != len(types):
            raise ProgramError(
                f"{op.name}: expected {count(len(types), 'block argument')}, "
                f"found {len(region.arguments)}"
            )
        return [given or type for (_, given), type in zip(region.arguments, types, strict=True)]

    def body(self, region: RegionSyntax, *arguments: Value) -> Sequence[Value]:
        self.fill(region, arguments)
        return self.builder.block.yielded

    def fill(self, region: RegionSyntax, arguments: Sequence[Value]) -> None:
        if len(arguments) != len(region.arguments):
            raise ProgramError(f"expected no block arguments, found {len(region.arguments)}")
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


def _leaves_types_open(loop: OpSyntax) -> bool:
    if len(loop.regions) != 1 or loop.attributes or loop.result_types is not None:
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
