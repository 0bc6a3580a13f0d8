"""Makes programs op by op. Every other front end, and every transform, goes through it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

from pir.errors import Error, ProgramError, TypeMismatchError, listing
from pir.ir.core import (
    OPTIONAL,
    REQUIRED,
    Block,
    Body,
    Function,
    OpBuilder,
    OpDef,
    Operation,
    Value,
    types_of,
    values_of,
)
from pir.ir.definition import lookup
from pir.ir.program import Program
from pir.ir.rewriter import Rewriter
from pir.ir.types import (
    DYNAMIC,
    ListType,
    TensorType,
    Type,
    as_type,
    fits,
    join,
    spell,
    tensor_type,
)
from pir.ir.verifier import check_arity, verify, verify_function
from pir.location import Location, caller


class Loop:
    """An open `Builder.while_loop`: `state` within the `with` block, `results` after it."""

    def __init__(self, body: Block) -> None:
        self._body = body
        self.state = body.arguments
        self.results: tuple[Value, ...] = ()

    def next(self, condition: Any, state: Sequence[Any]) -> None:
        """End the trip: say whether there is another, and with what state."""
        builder = self._body.builder
        if builder.block is not self._body or self._body.terminator:
            raise ProgramError("expected one call of `next`, in its own loop's body", caller())
        likes = [*self.state, *[None] * len(state)]
        values = (builder.value(x, like) for x, like in zip(state, likes, strict=False))
        builder.op("cf.yield", condition, *values)


class _KnownTypes:
    """The widened types of a loop's state, kept while an enclosing loop may be built again.

    Without them, each level of a nest would double how often the loops within it are built.
    """

    def __init__(self) -> None:
        self.types: Sequence[Type] = ()
        self.inner: defaultdict[tuple[Location, int], _KnownTypes] = defaultdict(_KnownTypes)
        self.seen: Counter[Location] = Counter()

    def next(self, location: Location) -> "_KnownTypes":
        """The entry for the next loop that this build of the body meets."""
        self.seen[location] += 1
        return self.inner[location, self.seen[location]]


class Builder(OpBuilder):
    """Appends ops to a program, checking each as it comes."""

    def __init__(self) -> None:
        super().__init__()
        self._enclosing: _KnownTypes | None = None
        self._finished = False

    def input(self, name: str, shape: Sequence[int] = (), dtype: Any = "float64") -> Value:
        """Declare an input. A size of -1 accepts any."""
        try:
            type = tensor_type(shape, dtype)
        except Error as error:
            raise error.at(self.location or caller(), f"input {name!r}") from None
        value: Value = self.op("builtin.input", name=name, types=[type])
        return value

    def constant(self, value: Any, dtype: Any = None) -> Value:
        result: Value = self.op("tensor.constant", value=value, dtype=dtype)
        return result

    def value(self, given: Any, like: Value | None = None) -> Value:
        """`given` as a value. A Python number takes the dtype of `like`, if that can hold it."""
        return self._as_value(given, None if like is None else like.type)

    def _as_value(self, given: Any, like: Type | None) -> Value:
        if isinstance(given, Value):
            return given
        kinds = {bool: "biufc", int: "iufc", float: "fc", complex: "c"}.get(type(given), "")
        dtype = like.dtype if isinstance(like, TensorType) and like.dtype.kind in kinds else None
        return self.constant(given, dtype)

    def op(
        self, name: str, /, *operands: Any, types: Sequence[Type] | None = None, **attributes: Any
    ) -> Any:
        """Add any op by name, and return its result, or a tuple if it has not exactly one.

        Numbers and arrays become constants, and dtypes are promoted as in NumPy. `types` declares
        the results of an op that cannot infer them.
        """
        given: Sequence[Any] = operands
        try:
            definition = lookup(name)
            if definition.sugar:
                given, attributes = definition.sugar(self, given, attributes)
        except Error as error:
            raise error.at(self.location or caller(), name) from None
        op = self.create(definition, [self.value(x) for x in given], attributes, types=types)
        return op.results[0] if len(op.results) == 1 else op.results

    def create(
        self,
        definition: OpDef,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        regions: Sequence[Block] = (),
        types: Sequence[Type] | None = None,
    ) -> Operation:
        """Add an op exactly as given, at the end of the current block but before its yield."""
        op = Operation(definition, operands, {}, regions, self.block, self.location or caller())
        op.results = values_of(types or (), op)
        try:
            if self._finished:
                raise ProgramError("this program is finished; start another Builder")
            check_arity(op)
            op.attributes = _read_attributes(op, attributes)
            inferred = definition.infer(op)
            if types is not None and not (
                len(types) == len(inferred) and all(map(fits, inferred, types))
            ):
                raise TypeMismatchError(f"expected results {spell(inferred)}, found {spell(types)}")
        except Error as error:
            raise error.at(op.location, definition.name) from None
        for region in regions:
            region.parent = op
        return self._place(op, inferred)

    def placeholder(self, type: Type) -> Value:
        """Some value of a type: zeros, with a size of 0 for each -1, or an empty list."""
        if not isinstance(type, TensorType):
            return self.create(lookup("cf.list"), [], {}, types=[type]).result
        zero, sizes = self.constant(0, type.dtype), [0] * type.shape.count(DYNAMIC)
        return (
            self.op("tensor.broadcast_to", zero, *sizes, shape=type.shape) if type.shape else zero
        )

    def fail(self, message: str, types: Sequence[Type], *shown: Any) -> tuple[Value, ...]:
        """Raise a `ShapeError` when the program gets here, and return placeholders for results."""
        self.op("cf.assert", False, *shown, message=message, error="ShapeError")
        return tuple(map(self.placeholder, types))

    def region(self, body: Body, types: Sequence[Type] = ()) -> Block:
        block = Block(self, types)
        try:
            with self.inside(block):
                yielded = body(*block.arguments)
                if not isinstance(yielded, tuple | list):
                    raise TypeMismatchError(
                        f"expected a region to return a list of values, found {yielded!r}", caller()
                    )
                if block.terminator is None:
                    self.op("cf.yield", *yielded)
        except Exception:
            block.discard()
            raise
        return block

    def branch(self, condition: Any, then: Body, otherwise: Body) -> tuple[Value, ...]:
        """Add a `cf.if`. Each of the two functions builds a region, and returns its results."""
        operands = [self.value(condition)]
        regions = [self.region(then), self.region(otherwise)]
        return self.create(lookup("cf.if"), operands, {}, regions).results

    def loop(
        self,
        condition: Any,
        state: Sequence[Any],
        body: Body,
        types: Sequence[Type] | None = None,
        **attributes: Any,
    ) -> tuple[Value, ...]:
        """Add a `cf.while`. `body` takes the state, and returns the next condition and state.

        Where the state comes back with another shape, `body` is called again with the changed
        dimensions as -1, until it is stable. `types` is the first guess at the state's types.
        """
        operands = [self.value(x) for x in (condition, *state)]
        outer = self._enclosing
        own = self._enclosing = outer.next(self.location or caller()) if outer else _KnownTypes()
        own.types = _widen(_widen(types_of(operands[1:]), types or ()), own.types)
        try:
            while True:
                own.seen.clear()
                block = self.region(body, own.types)
                wider = _widen(own.types, types_of(block.yielded[1:]))
                if wider == own.types:
                    return self.create(lookup("cf.while"), operands, attributes, [block]).results
                block.discard()
                own.types = wider
        finally:
            self._enclosing = outer

    @contextmanager
    def while_loop(self, condition: Any, state: Sequence[Any]) -> Iterator[Loop]:
        """Add a `cf.while` whose body is the `with` block, which ends by calling `loop.next`."""
        location = self.location or caller()
        condition, *state = (self.value(x) for x in (condition, *state))
        draft = Block(self, types_of(state))
        loop = Loop(draft)
        try:
            with self.inside(draft):
                yield loop
            if draft.terminator is None:
                raise ProgramError("expected the loop's body to end with `loop.next`", location)
            # The block ran once, but the state's types may take several rounds to settle.
            with self.at(location):
                loop.results = self.loop(
                    condition, state, lambda *values: Rewriter(self).region(draft, values)
                )
        finally:
            draft.discard()

    def function(self, name: str, parameters: Sequence[Any], results: Sequence[Any]) -> Function:
        """Declare a function, with a `(shape, dtype)` for each parameter and each result.

        It can be called before `define` gives it a body, and so by that body itself.
        """
        location = self.location or caller()
        try:
            if not isinstance(name, str) or not name:
                raise ProgramError("expected a name that is a string, and not empty")
            return Function(name, _as_types(parameters), _as_types(results), location)
        except Error as error:
            raise error.at(location, f"function {name!r}") from None

    def define(self, function: Function, body: Body) -> None:
        """Give a function its body: `body` takes the arguments, and returns a list of results.

        Unlike a region, it cannot use the values around it.
        """
        location = self.location or caller()
        if not isinstance(function, Function) or function.is_defined:
            raise ProgramError(
                f"expected a function with no body yet, found {function!r}", location
            )
        block = self.region(body, function.parameters)
        try:
            verify_function(function, block)
        except Error:
            block.discard()
            raise
        function.define(block)

    def call(self, function: Function, *arguments: Any) -> tuple[Value, ...]:
        """Add a `cf.call`. A Python number takes the dtype of its parameter."""
        types = function.parameters if isinstance(function, Function) else ()
        values = map(self._as_value, arguments, chain(types, repeat(None)))
        return self.create(lookup("cf.call"), list(values), {"callee": function}).results

    def finish(self, *, check: bool = True) -> Program:
        """The program, verified unless `check` is false. Nothing can be added afterwards."""
        if self.block is not self.root:
            raise ProgramError("expected `finish` outside every loop and branch", caller())
        program = Program(self.root)
        if check:
            verify(program)
        self._finished = True
        return program


def _as_types(given: Any) -> list[Type]:
    if not isinstance(given, tuple | list):
        raise TypeMismatchError(f"expected a list of (shape, dtype) pairs, found {given!r}")
    return [x if isinstance(x, ListType) else as_type(x) for x in given]


def _widen(types: Sequence[Type], others: Sequence[Type]) -> tuple[Type, ...]:
    """Join each pair of types. A mismatch is left for the loop's type rule to report."""
    if len(types) != len(others):
        return tuple(types)
    return tuple(join(a, b) or a for a, b in zip(types, others, strict=True))


def _read_attributes(op: Operation, given: Mapping[str, Any]) -> dict[str, Any]:
    fields = op.definition.attributes
    read = {key: value for key, value in given.items() if key not in fields}
    if read and not op.definition.foreign:
        raise ProgramError(f"unknown attribute {listing(read)}; it takes {listing(fields)}")
    for key, field in fields.items():
        value = given.get(key, field.default)
        if value is REQUIRED:
            raise ProgramError(f"expected an attribute {key!r}")
        if value is OPTIONAL:
            continue
        try:
            read[key] = field.convert(value, op)
        except ProgramError as error:
            raise ProgramError(f"attribute {key!r}: {error.message}") from None
    return read
