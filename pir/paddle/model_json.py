"""Paddle's saved form, `model.json`, read into the syntax tree that its printed form has."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from lark import Token

from pir.errors import Error, ProgramError, UnsupportedError
from pir.ir import Program
from pir.ir.attributes import Default, Symbol
from pir.ir.dtypes import DTYPES
from pir.ir.types import OpaqueType, Type
from pir.location import Location
from pir.paddle.parameters import attach_parameters
from pir.scopes import collector_paused
from pir.text.parser import read_program, walk
from pir.text.syntax import MAX_DEPTH, OpSyntax, RegionSyntax, read_type
from pir.thread_stack import with_room

T = TypeVar("T")

VERSIONS = (1, 2, 3, 4)

_MAX_BRACKETS = 6 * MAX_DEPTH
"""Each region costs six levels: an op, its regions, a region, its blocks, a block, its ops."""
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]\n]')
_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf"}
_ELEMENTS = {f"0.t_{names.paddle}": names.text for names in DTYPES.values() if names.paddle}
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_KINDS = {dict: "an object", list: "a list", str: "a string", int: "an integer"}
_NULL = OpaqueType("<<NULL TYPE>>")


class _Object(dict[str, Any]):
    """A JSON object that knows where it starts."""

    location: Location

    def field(self, key: str, kind: type[T]) -> T:
        if key not in self:
            raise ProgramError(f"expected this object to have the key {key!r}", self.location)
        return self._checked(self[key], kind, repr(key))

    def objects(self, key: str) -> list["_Object"]:
        return [self._checked(x, _Object, f"each of {key!r}") for x in self.field(key, list)]

    def only(self, key: str) -> "_Object":
        found = self.objects(key)
        if len(found) != 1:
            raise ProgramError(f"expected one of {key!r}, found {len(found)}", self.location)
        return found[0]

    def token(self, type: str, value: str) -> Token:
        return Token(type, value, line=self.location.line, column=self.location.column)

    def _checked(self, value: Any, kind: type[T], what: str) -> T:
        if not isinstance(value, kind):
            wanted = next(name for base, name in _KINDS.items() if issubclass(kind, base))
            raise ProgramError(
                f"expected {what} to be {wanted}, found {value!r:.40}", self.location
            )
        return value


@with_room
@collector_paused()
def parse_model(text: str, file: str, path: Path | None) -> Program:
    """The verified program. If it came from a `path`, its parameters are read from beside that."""
    model = _read_json(text, file)
    header = model.get("base_code")
    if not isinstance(header, _Object) or header.get("magic") != "pir":
        raise ProgramError(
            'expected a model that Paddle saved, with "base_code":{"magic":"pir",...}',
            model.location,
        )
    if (version := header.get("version")) not in VERSIONS:
        raise UnsupportedError(
            f"unknown format version {version!r:.40}; pir reads Paddle's versions "
            f"{VERSIONS[0]} to {VERSIONS[-1]}",
            header.location,
        )
    ops = _region(model.field("program", _Object).only("regions")).ops
    if path is not None:
        attach_parameters([op for op in walk(ops) if _is_saved(op)], path)
    return read_program(ops, file)


def _is_saved(op: OpSyntax) -> bool:
    is_input = op.name in ("builtin.parameter", "pd_op.data")
    return is_input and op.attributes.get("persistable") == (True,)


def _starts(text: str, file: str) -> Iterator[Location]:
    """Where each object starts, in the order in which they end."""
    line, margin = 1, -1
    still_open: list[Location] = []
    for match in _BRACKET.finditer(text):
        mark = text[match.start()]
        if mark == "\n":
            line, margin = line + 1, match.start()
        elif mark in "{[":
            still_open.append(Location(file, line, match.start() - margin))
            if len(still_open) > _MAX_BRACKETS:
                raise ProgramError(
                    f"expected at most {_MAX_BRACKETS} levels of nesting", still_open[-1]
                )
        elif mark in "}]" and still_open:
            start = still_open.pop()
            if mark == "}":
                yield start


def _read_json(text: str, file: str) -> _Object:
    starts = iter(list(_starts(text, file)))

    def located(pairs: list[tuple[str, Any]]) -> _Object:
        made = _Object(pairs)
        made.location = next(starts)
        return made

    try:
        model: _Object = json.loads(text.replace("\xa0", " "), object_pairs_hook=located)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        problem = "it is cut off" if is_cut else error.msg.lower()
        location = Location(file, error.lineno, error.colno)
        raise ProgramError(f"expected a model in JSON, but {problem}", location) from None
    except ValueError:
        raise ProgramError("expected numbers of a sensible length", Location(file)) from None
    return model


def _region(region: _Object) -> RegionSyntax:
    if not region.get("blocks"):
        return RegionSyntax((), ())
    block = region.only("blocks")
    arguments = [(_name(x, "#"), _type_of(x)) for x in block.objects("args")]
    return RegionSyntax(arguments, [_op(op) for op in block.objects("ops")])


def _name(value: _Object, key: str = "%") -> Token:
    number = value.field(key, int)
    return value.token("VALUE" if number else "NULL_VALUE", f"%{number}")


def _op(op: _Object) -> OpSyntax:
    tag = op.field("#", str)
    if tag == "p":
        return _parameter(op)
    dialect, _, name = tag.partition(".")
    named = [*op.objects("A"), *(op.objects("OA") if "OA" in op else ())]
    regions = op.objects("regions") if "regions" in op else []
    results = op.objects("O")
    return OpSyntax(
        op.token("LPAR", "("),
        [_name(x) for x in results],
        f"{_DIALECTS.get(dialect, dialect)}.{name}",
        [_name(x) for x in op.objects("I")],
        {x.field("N", str): _attribute(x.field("AT", _Object)) for x in named if tag != "2.yield"},
        None,
        [_type_of(x) for x in results],
        [_region(region) for region in regions],
    )


def _parameter(op: _Object) -> OpSyntax:
    """A parameter op is abbreviated: "A" ends in its name, and "OA"[0] says if it is saved."""
    result, names, flags = op.field("O", _Object), op.field("A", list), op.get("OA")
    is_saved = not (isinstance(flags, list) and flags[:1] == [0])
    attributes = {"parameter_name": names[-1] if names else None, "persistable": (is_saved,)}
    if not is_saved and "dropout_state" in str(names[-1:]):  # a recurrent layer's, never read
        attributes["default"] = Default(np.zeros((), np.uint8))
    start, types = op.token("LPAR", "("), [_type_of(result)]
    return OpSyntax(start, [_name(result)], "builtin.parameter", [], attributes, None, types, [])


def _attribute(attribute: _Object) -> Any:
    tag, value = attribute.field("#", str), attribute.get("D")
    if "VD" in attribute:
        value = _NOT_FINITE.get(attribute.field("VD", str))
    elif tag == "0.a_array":
        return tuple(_attribute(x) for x in attribute.objects("D"))
    elif tag == "1.a_intarray" and all(isinstance(n, int) for n in attribute.field("D", list)):
        return tuple(attribute["D"])
    elif tag == "1.a_place":
        return Symbol("Place(undefined:0)")
    elif tag == "1.a_dtype" and (word := re.match(r"[A-Za-z]\w*", attribute.field("D", str))):
        return Symbol(word[0])
    elif tag == "1.a_scalar" and isinstance(value, list) and len(value) == 2:
        value = value[1]
    if not isinstance(value, int | float | str):
        raise UnsupportedError(
            f"cannot read this attribute, of kind {tag!r:.40}", attribute.location
        )
    return value


def _type_of(value: _Object) -> Type:
    return _NULL if value.get("TT") is None else _type(value.field("TT", _Object))


def _type(type: _Object) -> Type:
    tag = type.field("#", str)
    if tag == "NULL":
        return _NULL
    if tag in ("2.t_stack", "2.t_inlet", "2.t_outlet"):
        return read_type(f"cf.{tag[4:]}")
    if tag == "0.t_vec":
        return OpaqueType(f"vec[{','.join(str(_type(x)) for x in type.objects('D'))}]")
    if tag not in ("0.t_dtensor", "1.t_dense_tensor_array"):
        raise UnsupportedError(f"values of type {tag!r:.40} are not supported", type.location)
    element, shape = [*type.field("D", list), None, None][:2]
    name = element.field("#", str) if isinstance(element, _Object) else repr(element)
    if name not in _ELEMENTS:
        raise UnsupportedError(f"elements of type {name:.40} are not supported", type.location)
    if tag != "0.t_dtensor":
        return OpaqueType(f"pd_op.tensor_array<{_ELEMENTS[name]}>")
    if not isinstance(shape, list) or not all(isinstance(n, int) for n in shape):
        raise ProgramError(f"expected a shape of integers, found {shape!r:.40}", type.location)
    try:
        return read_type(f"tensor<{''.join(f'{n}x' for n in shape)}{_ELEMENTS[name]}>")
    except Error as error:
        raise error.at(type.location) from None
