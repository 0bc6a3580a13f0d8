"""The table of ops by name, and the rules that many definitions share."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import MappingProxyType
from typing import Any, TypeAlias

from pir.errors import ProgramError, suggestion
from pir.ir.core import Cotangent, OpDef, Operation, Value
from pir.ir.types import Type


def always(op: Operation) -> bool:
    return True


def when_static(op: Operation) -> bool:
    """For ops whose only way to fail is a shape that the type rule could not check."""
    return all(value.tensor.is_static for value in (*op.operands, *op.results))


def no_gradient(op: Operation, *cotangents: Value | None) -> Sequence[Cotangent]:
    """The derivative rule of an op whose derivative is zero wherever it has one."""
    return ()


_DEFINITIONS: dict[str, OpDef] = {}
DEFINITIONS: Mapping[str, OpDef] = MappingProxyType(_DEFINITIONS)
_LAZY_DIALECTS: list[str] = []


def register(definition: OpDef, replace: bool = False) -> OpDef:
    if definition.name in _DEFINITIONS and not replace:
        raise ProgramError(f"an op named {definition.name!r} is already defined")
    _DEFINITIONS[definition.name] = definition
    return definition


TypeRule: TypeAlias = Callable[[Operation], Sequence[Type]]


def define(name: str, **facts: Any) -> Callable[[TypeRule], OpDef]:
    """Define an op by decorating its type rule, whose docstring gives the op's meaning."""
    return lambda infer: register(OpDef(name, infer.__doc__ or "", infer, **facts))


def declare_dialect(module: str) -> None:
    """Name a module that defines foreign ops. It is imported when `lookup` may need one of them."""
    _LAZY_DIALECTS.append(module)


def lookup(name: str) -> OpDef:
    if name not in _DEFINITIONS or _DEFINITIONS[name].foreign:
        for module in _LAZY_DIALECTS:
            import_module(module)  # which also waits for another thread that is importing it
        if name not in _DEFINITIONS:
            raise ProgramError(f"unknown op {name!r}{suggestion(name, _DEFINITIONS)}")
    return _DEFINITIONS[name]
