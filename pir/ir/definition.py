"""What an op means, stated once. Passes and engines ask a definition, and seldom a name."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from attrs import field, frozen

from pir.errors import ProgramError, suggestion
from pir.ir.attributes import Field
from pir.ir.types import Type
from pir.providers import provider

if TYPE_CHECKING:
    from pir.ir.builder import Builder
    from pir.ir.core import Operation, Value


class Effect(Enum):
    NONE = auto()
    """It may be dropped, merged with its twin, or repeated. It may still fail: see `safe`."""
    STACK = auto()
    """It touches a stack, and matters only as far as that stack does."""
    OBSERVABLE = auto()
    """No pass drops it."""


class Family(Enum):
    """How the elements of a result depend on those of the operands."""

    ELEMENTWISE = auto()
    INDEX_MAP = auto()
    """Each element is one of the first operand's, or a function of its own position."""
    REDUCTION = auto()
    CONTRACTION = auto()
    UPDATE = auto()
    """The result is the first operand with a part changed, so it can take over its storage."""
    OTHER = auto()


class Port(NamedTuple):
    """Marks an op as an input or output of the program, named by the attribute `key`."""

    is_input: bool
    key: str = "name"


@frozen
class Sparse:
    """A cotangent that is mostly zeros, as a function that adds it to an accumulator."""

    add_to: Callable[["Value"], "Value"]


Cotangent: TypeAlias = "Value | Sparse | None"
Sugar: TypeAlias = Callable[
    ["Builder", Sequence[Any], dict[str, Any]], tuple[Sequence[Any], dict[str, Any]]
]

MANY = 1 << 62


def always(op: "Operation") -> bool:
    return True


def never(op: "Operation") -> bool:
    return False


def when_static(op: "Operation") -> bool:
    """For ops whose only way to fail is a shape that the type rule could not check."""
    return all(value.tensor.is_static for value in (*op.operands, *op.results))


def no_gradient(op: "Operation", *cotangents: "Value | None") -> Sequence[Cotangent]:
    """The derivative rule of an op whose derivative is zero wherever it has one."""
    return ()


def _range(n: int | tuple[int, int]) -> tuple[int, int]:
    return (n, n) if isinstance(n, int) else n


@frozen(eq=False)
class OpDef:
    name: str
    doc: str
    infer: Callable[["Operation"], Sequence[Type]]
    """The type rule, and so the verifier. Types that were declared are in `op.results`."""
    operands: tuple[int, int] = field(default=(1, 1), converter=_range)
    """How many it takes: a number, or the least and the most."""
    attributes: Mapping[str, Field] = MappingProxyType({})
    regions: int = 0
    family: Family = Family.OTHER
    effect: Effect = Effect.NONE
    safe: Callable[["Operation"], bool] = never
    """Whether this op cannot fail, and so may run before its turn."""
    cheap: bool = False
    """Whether computing it again costs about as little as loading it, and gives the same bits."""
    declared: bool = False
    """Whether the result types are given to the op, not derived from its operands."""
    foreign: bool = False
    """Whether it is another system's: any attribute is kept, and its types are only hints."""
    port: Port | None = None
    vjp: Callable[..., Sequence[Cotangent]] | None = None
    """`(op, *cotangents of results) -> cotangents of the leading operands`; None is zero."""
    linear: bool = False
    """Whether it is linear in all its float operands together, as every index map is.

    Forward mode applies such an op to the tangents. For any other it transposes `vjp`.
    """
    simplify: Callable[..., "Value | None"] | None = None
    """`(*operands, **attributes)` -> a simpler value with the very same elements, or None."""
    expand: Callable[..., "Value"] | None = None
    """`(*operands, **attributes)` -> the result made of other ops; engines never see this one."""
    sugar: Sugar | None = None
    """Turns what `Builder.op` was given into operands and attributes."""


_DEFINITIONS: dict[str, OpDef] = {}
DEFINITIONS: Mapping[str, OpDef] = MappingProxyType(_DEFINITIONS)


def register(definition: OpDef, replace: bool = False) -> OpDef:
    if definition.name in _DEFINITIONS and not replace:
        raise ProgramError(f"an op named {definition.name!r} is already defined")
    _DEFINITIONS[definition.name] = definition
    return definition


TypeRule: TypeAlias = Callable[["Operation"], Sequence[Type]]


def define(name: str, **facts: Any) -> Callable[[TypeRule], OpDef]:
    """Define an op by decorating its type rule, whose docstring gives the op's meaning."""
    return lambda infer: register(OpDef(name, infer.__doc__ or "", infer, **facts))


def lookup(name: str) -> OpDef:
    if name not in _DEFINITIONS:
        provider("paddle")  # its dialect is loaded late
    if name not in _DEFINITIONS:
        raise ProgramError(f"unknown op {name!r}{suggestion(name, _DEFINITIONS)}")
    return _DEFINITIONS[name]
