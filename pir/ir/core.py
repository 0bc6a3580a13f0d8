"""The SSA graph: values, operations and their definitions, blocks, and functions.

These classes refer to each other, so they share a module. `OpBuilder` is here because a value's
operators, and an op's rules, add ops through the builder of the value's block.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NoReturn, Self, TypeAlias, TypeVar, cast

from attrs import field, frozen

from pir.errors import ProgramError, TypeMismatchError
from pir.ir.dimensions import Signature
from pir.ir.dtypes import DType
from pir.ir.operators import Operators
from pir.ir.traits import Effect, Family, Port, RegionFlow
from pir.ir.types import Shape, TensorType, Type
from pir.location import Location, caller

T = TypeVar("T")

BUILTIN_DIALECTS = ("builtin.", "cf.", "dist.", "tensor.")


class Value(Operators):
    """The result of an op, or an argument of a block.

    Operators add ops where the value's builder stands. That includes `==`, so compare values
    with `is`, and look for them in sets and dicts, not in lists.
    """

    __slots__ = ("index", "owner", "type", "users")
    __array_ufunc__ = None  # makes NumPy leave `array + value` to us

    def __init__(self, type: Type, owner: "Operation | Block", index: int) -> None:
        self.type = type
        self.owner = owner
        self.index = index
        """Its position among the owner's results or arguments."""
        self.users: dict[Operation, None] = {}

    @property
    def op(self) -> "Operation | None":
        return self.owner if isinstance(self.owner, Operation) else None

    @property
    def block(self) -> "Block":
        return self.owner.block if isinstance(self.owner, Operation) else self.owner

    @property
    def builder(self) -> "OpBuilder":
        return self.block.builder

    @property
    def tensor(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise TypeMismatchError(f"expected a tensor, found {self.type}")
        return self.type

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def ndim(self) -> int:
        return len(self.tensor.shape)

    def made_by(self, definition: "OpDef") -> "Operation | None":
        op = self.owner
        return op if isinstance(op, Operation) and op.definition is definition else None

    def _apply(self, name: str, *operands: Any) -> Self:
        return cast(Self, self.builder.op(f"tensor.{name}", *operands))

    def __getitem__(self, key: Any) -> "Value":
        return cast(Value, self.builder.op("tensor.index", self, key=key))

    def __iter__(self) -> NoReturn:
        raise TypeMismatchError(f"a {self.type} cannot be unpacked; index it instead", caller())

    def __bool__(self) -> NoReturn:
        raise TypeMismatchError(
            "a value is neither true nor false until the program runs; "
            "use Builder.branch or Builder.while_loop",
            caller(),
        )

    def __repr__(self) -> str:
        return f"<value: {self.type}>"


def values_of(types: Iterable[Type], owner: "Operation | Block") -> tuple[Value, ...]:
    return tuple([Value(type, owner, index) for index, type in enumerate(types)])


def types_of(values: Iterable[Value]) -> tuple[Type, ...]:
    return tuple([value.type for value in values])


def pick(items: Sequence[T], positions: Iterable[int]) -> list[T]:
    return [items[i] for i in positions]


REQUIRED: Any = object()
OPTIONAL: Any = object()
"""As a default: an op that is not given the attribute does not have it."""


@frozen
class Field:
    """How to read one attribute. `convert` may look at the op's operands and declared types."""

    convert: Callable[[Any, "Operation"], Any]
    default: Any = REQUIRED


@frozen
class Sparse:
    """A cotangent that is mostly zeros, as a function that adds it to an accumulator."""

    add_to: Callable[[Value], Value]


Cotangent: TypeAlias = Value | Sparse | None


def _range(n: int | tuple[int, int]) -> tuple[int, int]:
    return (n, n) if isinstance(n, int) else n


@frozen(eq=False)
class OpDef:
    """What an op means, stated once. Passes and engines ask it, and seldom the op's name."""

    name: str
    doc: str
    infer: Callable[["Operation"], Sequence[Type]]
    """The type rule, and so the verifier. Types that were declared are in `op.results`."""
    operands: tuple[int, int] = field(default=(1, 1), converter=_range)
    """How many it takes: a number, or the least and the most."""
    attributes: Mapping[str, Field] = MappingProxyType({})
    regions: int = 0
    more_regions: int = 0
    """How many it may have besides: all of these, or none."""
    flow: RegionFlow | None = None
    """How values pass through its regions, or through the function that it calls."""
    dimensions: Callable[["Operation"], Signature] | None = None
    """How the axes of its operands correspond to those of its results."""
    family: Family = Family.OTHER
    effect: Effect = Effect.NONE
    safe: Callable[["Operation"], bool] = lambda op: False
    """Whether this op cannot fail, and so may run speculatively."""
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
    takes_complex: bool = False
    """Whether its kernels and its `vjp` take complex tensors whole, and not as their parts."""
    simplify: Callable[..., Value | None] | None = None
    """`(*operands, **attributes)` -> a simpler value with the very same elements, or None."""
    expand: Callable[..., Sequence[Value]] | None = None
    """`(builder, op, *operands)` -> the results, made of other ops. Engines never see this op."""
    decompose: Callable[..., Sequence[Value]] | None = None
    """`(*operands, **attributes)` -> the results, like `expand`, once no derivative is to come."""
    lower_dialect: Callable[[Any], Any] | None = None
    """For a foreign op: the pass that rewrites a whole program without the ops of its dialect."""
    sugar: Callable[..., tuple[Sequence[Any], dict[str, Any]]] | None = None
    """`(builder, operands, attributes)`, as `Builder.op` got them -> operands and attributes."""

    @property
    def is_builtin(self) -> bool:
        """Whether it is one of pir's own ops, whose rules and kernels need no checking."""
        return self.name.startswith(BUILTIN_DIALECTS)


class Operation:
    __slots__ = (
        "attributes",
        "block",
        "definition",
        "location",
        "operand_types",
        "operands",
        "regions",
        "results",
    )

    def __init__(
        self,
        definition: OpDef,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        regions: Sequence["Block"],
        block: "Block",
        location: Location,
    ) -> None:
        self.definition = definition
        self.operands = tuple(operands)
        self.attributes = attributes
        self.regions = tuple(regions)
        self.results: tuple[Value, ...] = ()
        self.operand_types = types_of(operands)
        """The operand types from which the result types were inferred."""
        self.block = block
        self.location = location

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def is_loop(self) -> bool:
        flow = self.definition.flow
        return flow is not None and flow.repeats

    @property
    def callee(self) -> "Function | None":
        return self.attributes.get("callee") if self.definition.flow and not self.regions else None

    @property
    def effects(self) -> Effect:
        """Its own, with those of the ops in its regions and in the functions that it calls."""
        effects = self.definition.effect
        if self.definition.flow is not None:
            for op in self.walk():
                effects |= op.callee.effects if op.callee else op.definition.effect
        return effects

    def set_operands(self, operands: Iterable[Value]) -> None:
        """Change the operands, and keep every value's users in step."""
        for value in self.operands:
            value.users.pop(self, None)
        self.operands = tuple(operands)
        for value in self.operands:
            value.users[self] = None
        self.block.builder.records.clear()

    def walk(self) -> Iterator["Operation"]:
        """This op and all those inside it, in the order of the text."""
        yield self
        for region in self.regions:
            yield from region.walk()

    def captures(self) -> list[Value]:
        """The values from outside that the regions use."""
        return list({value: None for region in self.regions for value in region.captures()})

    def reads(self) -> list[Value]:
        return [*self.operands, *self.captures()] if self.regions else [*self.operands]

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"


class Block:
    """Arguments, then ops in order. A region, and a function's body, end in a `cf.yield`."""

    __slots__ = ("arguments", "builder", "ops", "parent")

    def __init__(self, builder: "OpBuilder", types: Iterable[Type] = ()) -> None:
        self.builder = builder
        self.arguments = values_of(types, self)
        self.ops: list[Operation] = []
        self.parent: Operation | None = None

    @property
    def terminator(self) -> Operation | None:
        return self.ops[-1] if self.ops and self.ops[-1].name == "cf.yield" else None

    @property
    def body(self) -> list[Operation]:
        """The ops before the yield."""
        return self.ops[:-1] if self.terminator else self.ops[:]

    @property
    def yielded(self) -> tuple[Value, ...]:
        if self.terminator is None:
            raise ProgramError("expected each region to end in cf.yield")
        return self.terminator.operands

    def walk(self) -> Iterator[Operation]:
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()

    def callees(self) -> list["Function"]:
        return list({op.callee: None for op in self.walk() if op.callee})

    def enclosing_loops(self) -> Iterator[Operation]:
        """The loops around this block, innermost first."""
        op = self.parent
        while op is not None:
            if op.is_loop:
                yield op
            op = op.block.parent

    def captures(self) -> list[Value]:
        """The values from outside that the block uses, in order of first use."""
        inside = {self}
        found: dict[Value, None] = {}
        for op in self.walk():
            inside.update(op.regions)
            found.update((value, None) for value in op.operands if value.block not in inside)
        return list(found)

    def discard(self) -> None:
        """Remove this block's ops from the users of their operands, since it will not be used."""
        for op in self.walk():
            op.set_operands(())


@contextmanager
def just_before(op: Operation) -> Iterator[None]:
    """Put the ops that the `with` block adds just before this one, and give them its location."""
    block = op.block
    with block.builder.splice(block, block.ops.index(op)), block.builder.at(op.location):
        yield


class Function:
    """What a `cf.call` runs. It is declared before it is defined, so that it can call itself.

    Its body uses no value from outside. Once defined it never changes, so programs share it: the
    functions of a program are those that its calls reach.
    """

    def __init__(
        self, name: str, parameters: Iterable[Type], results: Iterable[Type], location: Location
    ) -> None:
        self.name, self.location = name, location
        self.parameters, self.results = tuple(parameters), tuple(results)
        self.callees: Sequence[Function] = ()
        """The functions that its body calls directly."""
        self.captures: Sequence[Value] = ()
        """Empty in a verified program. Reverse mode has stacks here until it makes them lists."""
        self.summaries: dict[Any, Any] = {}
        """What analyses have found out about it."""
        self._body: Block | None = None
        self._own_effects = ~Effect.NONE  # until there is a body to say otherwise

    @property
    def is_defined(self) -> bool:
        return self._body is not None

    @property
    def body(self) -> Block:
        if self._body is None:
            raise ProgramError(
                f"the function {self.name!r} is called but never defined", self.location
            )
        return self._body

    def define(self, body: Block) -> None:
        self._body, self.callees, self.captures = body, body.callees(), body.captures()
        self._own_effects = Effect.NONE
        for op in body.walk():
            self._own_effects |= op.definition.effect

    @property
    def effects(self) -> Effect:
        effects = Effect.NONE
        for own in {function._own_effects for function in with_callees([self])}:
            effects |= own
        return effects

    @property
    def is_recursive(self) -> bool:
        return self in with_callees(self.callees)

    def __repr__(self) -> str:
        return f"<function {self.name}>"


def with_callees(functions: Iterable[Function]) -> list[Function]:
    """These functions and all that they call, however indirectly, each once."""
    found = list(dict.fromkeys(functions))
    seen = set(found)
    for function in found:  # which grows on the way
        found += [callee for callee in function.callees if callee not in seen]
        seen.update(function.callees)
    return found


Body: TypeAlias = Callable[..., Sequence[Any]]
"""Fills a region: takes its arguments, and returns what it yields."""


class OpBuilder(ABC):
    """A place where ops are added. `Builder` implements it, and documents the methods."""

    def __init__(self) -> None:
        self.root = self.block = Block(self)
        self.location: Location | None = None
        """Where new ops come from; while None, the line of Python that asks for them."""
        self.records: dict[Operation, Any] = {}
        """What `Stack.record` has found so far, by the op that made each stack."""

    def output(self, name: str, value: Any) -> None:
        self.op("builtin.output", value, name=name)

    def clone(self, op: Operation, operands: Sequence[Value]) -> Operation:
        """Add an op like one that was checked, on operands of the same types. It has no regions."""
        location = self.location or op.location
        new = Operation(op.definition, operands, op.attributes, (), self.block, location)
        return self._place(new, [x.type for x in op.results])

    def _place(self, op: Operation, types: Sequence[Type]) -> Operation:
        op.results = values_of(types, op)
        for value in op.operands:
            value.users[op] = None
        ops = op.block.ops
        ops.insert(len(ops) - (bool(ops) and ops[-1].definition.name == "cf.yield"), op)
        return op

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    @contextmanager
    def splice(self, block: Block, position: int) -> Iterator[None]:
        """Put the ops that the `with` block adds at a position in `block`, not at its end."""
        draft = Block(self)
        with self.inside(draft):
            yield
        for op in draft.ops:
            op.block = block
        block.ops[position:position] = draft.ops

    @contextmanager
    def at(self, location: Location) -> Iterator[None]:
        outer, self.location = self.location, location
        try:
            yield
        finally:
            self.location = outer

    @abstractmethod
    def create(
        self,
        definition: OpDef,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        regions: Sequence[Block] = (),
        types: Sequence[Type] | None = None,
    ) -> Operation: ...
    @abstractmethod
    def op(self, name: str, /, *operands: Any, **attributes: Any) -> Any: ...
    @abstractmethod
    def constant(self, value: Any, dtype: Any = None) -> Value: ...
    @abstractmethod
    def value(self, given: Any, like: Value | None = None) -> Value: ...
    @abstractmethod
    def placeholder(self, type: Type) -> Value: ...
    @abstractmethod
    def fail(self, message: str, types: Sequence[Type], *shown: Any) -> tuple[Value, ...]: ...
    @abstractmethod
    def region(self, body: Body, types: Sequence[Type] = ()) -> Block: ...
    @abstractmethod
    def branch(self, condition: Any, then: Body, otherwise: Body) -> tuple[Value, ...]: ...
    @abstractmethod
    def loop(
        self, condition: Any, state: Sequence[Any], body: Body, types: Any = None, **attributes: Any
    ) -> tuple[Value, ...]: ...
    @abstractmethod
    def call(self, function: Function, *arguments: Any) -> tuple[Value, ...]: ...
