"""The table of ops by name, and the rules that many definitions share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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


class _Definitions(Mapping[str, OpDef]):
    """Every op by name. The lazy dialects are loaded for a name that is missing, or to list all."""

    def __getitem__(self, name: str) -> OpDef:
        return _DEFINITIONS[name] if name in _DEFINITIONS else _load_dialects()[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*_load_dialects()])

    def __len__(self) -> int:
        return len(_load_dialects())


_DEFINITIONS: dict[str, OpDef] = {}
_LAZY_DIALECTS: list[Callable[[], Mapping[str, OpDef]]] = []
DEFINITIONS: Mapping[str, OpDef] = _Definitions()


def declare_dialect(load: Callable[[], Mapping[str, OpDef]]) -> None:
    """Add a dialect that is slow to import, as a function that returns its ops by name."""
    _LAZY_DIALECTS.append(load)


def _load_dialects() -> dict[str, OpDef]:
    for load in _LAZY_DIALECTS:
        _DEFINITIONS.update(load())  # in one step, so that no thread sees half a dialect
    return _DEFINITIONS


def register(definition: OpDef, replace: bool = False) -> OpDef:
    if definition.name in _DEFINITIONS and not replace:
        raise ProgramError(f"an op named {definition.name!r} is already defined")
    _DEFINITIONS[definition.name] = definition
    return definition


TypeRule: TypeAlias = Callable[[Operation], Sequence[Type]]


def define(name: str, **facts: Any) -> Callable[[TypeRule], OpDef]:
    """Define an op by decorating its type rule, whose docstring gives the op's meaning."""
    return lambda infer: register(OpDef(name, infer.__doc__ or "", infer, **facts))


def lookup(name: str) -> OpDef:
    if name not in _DEFINITIONS and name not in _load_dialects():
        raise ProgramError(f"unknown op {name!r}{suggestion(name, _DEFINITIONS)}")
    return _DEFINITIONS[name]
