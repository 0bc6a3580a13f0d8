"""Text to syntax tree: what was written, before any name is looked up."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import lark
from lark import Token

from pir.errors import Error, ProgramError
from pir.ir.attributes import Symbol
from pir.ir.dtypes import DTYPES
from pir.ir.literals import read_complex, read_number, read_string
from pir.ir.types import DYNAMIC, HandleType, ListType, OpaqueType, TensorType, Type
from pir.location import Location

MAX_DEPTH = 48
"""How deep regions, lists and types may nest; it keeps every later recursion within bounds."""

_DTYPES = {spelling.text: dtype for dtype, spelling in DTYPES.items()}
_HANDLES = {handle.value: handle for handle in HandleType}
_TENSOR = re.compile(r"(?:builtin\.)?tensor<((?:-?[0-9]{1,18}x)*)(\w+)>")
_LINE = re.compile(
    r'\((?P<results>[^)]*)\) = "(?P<name>[^"]*)" \((?P<operands>[^)]*)\) '
    r"(?:(?P<attributes>\{.*\}) )?(?P<signature>:.*)"
)
_NAME = re.compile(r"%[\w.]+")
_EXPECTED = {
    "LINE": "'('",
    "EMPTY_THEN": "'{'",
    "VALUE": "a value such as %x",
    "STRING": "a quoted string",
    "TYPE": "a type",
    "NUMBER": "a number",
    "COMPLEX": "a number",
    "WORD": "a name",
    "$END": "the end of the file",
    "CALL": "a name",
    "NULL_VALUE": "a value such as %x",
}


class RegionSyntax(NamedTuple):
    arguments: Sequence[tuple[Token, Type | None]]
    ops: Sequence["OpSyntax"]


class OpSyntax(NamedTuple):
    start: Token
    results: Sequence[Token]
    name: str
    operands: Sequence[Token]
    attributes: dict[str, Any]
    operand_types: Sequence[Type] | None
    result_types: Sequence[Type] | None
    regions: Sequence[RegionSyntax]


class FunctionSyntax(NamedTuple):
    start: Token
    name: str
    results: Sequence[Type]
    body: RegionSyntax


class ProgramSyntax(NamedTuple):
    version: Token | None
    functions: Sequence[FunctionSyntax]
    ops: Sequence[OpSyntax]


@lru_cache(maxsize=4096)
def read_type(text: str) -> Type:
    if text in _HANDLES:
        return _HANDLES[text]
    if text.startswith(("pd_op.", "<<")):
        return OpaqueType(" ".join(text.split()))
    match = _TENSOR.fullmatch("".join(text.split()))
    if match is None or match[2] not in _DTYPES:
        raise ProgramError(
            f"expected a type such as tensor<3x-1xf32>, with elements of {', '.join(_DTYPES)}; "
            f"found {text:.80}"
        )
    # Paddle multiplies unknown sizes as if they were numbers, so any negative one is unknown.
    return TensorType(
        tuple(max(int(n), DYNAMIC) for n in match[1].split("x")[:-1]), _DTYPES[match[2]]
    )


def _type(child: Token | Type) -> Type:
    return read_type(child.value) if isinstance(child, Token) else child


class _Tree(lark.Transformer[Token, ProgramSyntax]):
    """A method for each rule of the grammar, which the parser calls as it goes."""

    def ops(self, children: list[Any]) -> list[Any]:
        return children

    operands = results = arguments = regions = functions = parameters = ops

    def sequence(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(children)

    full_signature = sequence

    def start(self, children: list[Any]) -> ProgramSyntax:
        return ProgramSyntax(*children)

    def version(self, children: list[Token]) -> Token:
        return children[0]

    def function(self, children: list[Any]) -> FunctionSyntax:
        name, parameters, results, ops = children
        return FunctionSyntax(name, read_string(name), results or (), RegionSyntax(parameters, ops))

    def op(self, children: list[Any]) -> OpSyntax:
        (start, *results), name, operands, attributes, signature, regions = children
        given, made = signature or (None, None)
        name = name[1:-1]
        return OpSyntax(
            start, results, name, operands, attributes or {}, given, made, regions or ()
        )

    def line(self, children: list[Token]) -> OpSyntax:
        (token,) = children
        match = _LINE.fullmatch(token.value)
        assert match is not None and token.line is not None and token.column is not None
        line, column = token.line, token.column

        def names(group: str) -> list[Token]:
            found = _NAME.finditer(token.value, *match.span(group))
            return [Token("VALUE", name[0], None, line, column + name.start()) for name in found]

        def part(group: str) -> Any:
            try:
                return _read_part(match[group], group)
            except Error as error:
                assert error.location is not None
                error.location = Location(
                    "", line, column + match.start(group) + error.location.column - 1
                )
                raise

        attributes = part("attributes") if match["attributes"] else {}
        given, made = part("signature")
        return OpSyntax(
            token, names("results"), match["name"], names("operands"), attributes, given, made, ()
        )

    def result_signature(self, children: list[Any]) -> tuple[Any, Any]:
        return None, children[0]

    def region(self, children: list[Any]) -> RegionSyntax:
        return RegionSyntax(*children)

    def plain_region(self, children: list[Any]) -> RegionSyntax:
        return RegionSyntax((), children[0])

    def empty_region(self, children: list[Any]) -> RegionSyntax:
        return RegionSyntax((), ())

    def argument(self, children: list[Any]) -> tuple[Token, Type | None]:
        return children[0], children[1]

    def annotation(self, children: list[Any]) -> Type:
        return _type(children[0])

    def types(self, children: list[Any]) -> list[Type]:
        return [_type(child) for child in children]

    def list_type(self, children: list[Any]) -> Type:
        return ListType(tuple(children[0]))

    def vec_type(self, children: list[Any]) -> Type:
        return OpaqueType(f"vec[{','.join(map(str, children[0]))}]")

    def attributes(self, children: list[tuple[str, Any]]) -> dict[str, Any]:
        attributes = dict(children)
        if len(attributes) < len(children):
            ((twice, _),) = Counter(key for key, _ in children).most_common(1)
            raise ProgramError(f"expected the attribute {twice!r} once, found it twice")
        return attributes

    def entry(self, children: list[Any]) -> tuple[str, Any]:
        key, value = children
        return read_string(key) if key.type == "STRING" else key.value, value

    def number(self, children: list[Token]) -> int | float:
        return read_number(children[0].value)

    def complex(self, children: list[Token]) -> complex:
        return read_complex(children[0].value)

    def string(self, children: list[Token]) -> str:
        return read_string(children[0].value)

    def word(self, children: list[Token]) -> bool | Symbol:
        word = children[0].value
        return word == "true" if word in ("true", "false") else Symbol(word)


@cache
def _parser() -> lark.Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text("utf-8")
    return lark.Lark(
        grammar,
        start=["start", "attributes", "signature"],
        parser="lalr",
        transformer=_Tree(),
        maybe_placeholders=True,
    )


def position(token: Token, file: str) -> Location:
    return Location(file, token.line or 1, token.column or 1)


def read_syntax(text: str, file: str) -> ProgramSyntax:
    try:
        tree: ProgramSyntax = _read(text, "start")
    except Error as error:
        assert error.location is not None
        error.location = error.location._replace(file=file)
        raise
    return tree


def _read_part(text: str, rule: str) -> Any:
    return _read_short(text, rule) if len(text) < 1000 else _read(text, rule)


@lru_cache(maxsize=4096)
def _read_short(text: str, rule: str) -> Any:
    return _read(text, rule)


def _read(text: str, rule: str) -> Any:
    """What the text is by one rule of the grammar. An error's location has no file yet."""
    parser: Any = _parser().parse_interactive(text, rule)
    last, depth = Token("$END", "", line=1, column=1, end_line=1, end_column=1), 0
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            parser.feed_token(token)
            last = token
            depth += (token.value in "{[") - (token.value in "]}")
            if depth > MAX_DEPTH:
                raise ProgramError(f"expected at most {MAX_DEPTH} levels of nesting")
        return parser.feed_eof(last)
    except Error as error:
        raise error.at(position(last, "")) from None
    except lark.UnexpectedCharacters as error:
        found, location = repr(error.char), Location("", error.line, error.column)
    except lark.UnexpectedToken as error:
        found, location = f"{error.token.value!r:.40}", position(error.token, "")
        if error.token.type == "$END":
            found = _EXPECTED["$END"]
            location = Location("", last.end_line or 1, last.end_column or 1)
    names = [name for name in parser.choices() if name.isupper()]
    expected = sorted({_EXPECTED.get(name) or _spelling(name) for name in names})
    raise ProgramError(f"expected {' or '.join(expected)}, found {found}", location)


def _spelling(terminal: str) -> str:
    return repr(_parser().get_terminal(terminal).pattern.value)
