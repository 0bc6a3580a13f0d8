"""Copies ops into a builder. A transform is a subclass that copies some of them differently.

Types are inferred afresh on the way, so a value may be replaced by one of a narrower type.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pir.errors import Error, ShapeError, verbatim
from pir.ir.core import Block, Body, Function, OpBuilder, Operation, Value, types_of
from pir.ir.derived import DerivedFunctions, variant
from pir.ir.program import Program
from pir.ir.stacks import Stack
from pir.ir.traits import BRANCH, LOOP, Effect
from pir.ir.types import HandleType, Type
from pir.scopes import collector_paused


class Rewriter:
    narrows = False
    """Whether to find a loop's types from its initial state alone, forgetting what they were."""

    def __init__(self, builder: OpBuilder) -> None:
        self.builder = builder
        self.values: dict[Value, Any] = {}
        """The replacement of each old value. One that is not here is used as it is."""
        self.functions: DerivedFunctions | None = None
        """The rewritten functions; None while calls keep the callees that they have."""

    def map(self, values: Iterable[Value]) -> list[Any]:
        known = self.values
        return [known.get(value, value) for value in values]

    @collector_paused()
    def run(self, program: Program) -> Program:
        """Rewrite a whole program, with its functions."""
        self.functions = DerivedFunctions(self.builder)
        self.block(program.block)
        self.functions.define_all()
        return Program(self.builder.root)

    @collector_paused()
    def inline(self, program: Program, inputs: Sequence[Value]) -> list[Value]:
        """Copy the program to where the builder stands, and return its outputs."""
        self.values.update(zip(program.inputs.values(), inputs, strict=True))
        for op in program.block.ops:
            if op.definition.port is None:
                self.visit(op)
        return self.map(program.outputs.values())

    def block(self, block: Block) -> None:
        for op in block.body:
            self.visit(op)

    def region(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """Copy a region's ops, and return what it yields."""
        self.values.update(zip(block.arguments, arguments, strict=True))
        self.block(block)
        return self.map(block.yielded)

    def visit(self, op: Operation) -> None:
        builder = self.builder
        outer, builder.location = builder.location, op.location
        try:
            results = self.rewrite(op)
        except ShapeError as error:
            if op.regions or op.definition.foreign:
                raise error.at(op.location, op.name) from None
            # Narrower types showed that the op must fail; but it may never be reached.
            results = builder.fail(verbatim(error.message), types_of(op.results))
        except Error as error:
            raise error.at(op.location, op.name) from None
        finally:
            builder.location = outer
        self.values.update(zip(op.results, results, strict=True))

    def rewrite(self, op: Operation) -> Sequence[Any]:
        """Build the op's replacement, and return the replacements of its results."""
        flow = op.definition.flow
        if flow is None or op.definition.foreign:
            return self.copy(op)
        if flow is LOOP:
            return self.loop(op)
        if flow is BRANCH:
            return self.branch(op)
        return self.call(op, op.callee) if op.callee else self.copy(op)

    def loop(self, op: Operation) -> Sequence[Any]:
        types = None if self.narrows else types_of(op.results)
        return self.rebuild(op, self.map(op.operands), self.body, types)

    def branch(self, op: Operation) -> Sequence[Any]:
        return self.rebuild(op, self.map(op.operands), self.body)

    def rebuild(
        self,
        op: Operation,
        operands: Sequence[Any],
        body: Body,
        types: Sequence[Type] | None = None,
    ) -> tuple[Value, ...]:
        """An op like this one, each of whose regions `body(old region, *arguments)` builds.

        `types` are those of the arguments, which a loop widens as far as it must.
        """
        if op.is_loop:
            trip = partial(body, op.regions[0])
            return self.builder.loop(operands[0], operands[1:], trip, types, **op.attributes)
        regions = [self.builder.region(partial(body, x), types or ()) for x in op.regions]
        return self.builder.create(op.definition, operands, op.attributes, regions).results

    def body(self, block: Block, *arguments: Any) -> Sequence[Any]:
        """Build the replacement of a region, or of a function's body."""
        return self.region(block, arguments)

    def call(self, op: Operation, callee: Function) -> Sequence[Any]:
        return self.builder.call(self.function(callee), *self.map(op.operands))

    def function(self, old: Function) -> Function:
        """The replacement of an old function."""
        if self.functions is None:
            return old
        return self.functions.function(
            old, lambda: variant(old, "", *self.signature(old)), partial(self.body, old.body)
        )

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        """The types of the new function's parameters and results."""
        return old.parameters, old.results

    def copy(self, op: Operation) -> Sequence[Value]:
        operands, definition = self.map(op.operands), op.definition
        is_plain = not (op.regions or definition.foreign or definition.effect is Effect.STACK)
        if is_plain and types_of(operands) == op.operand_types:
            return self.builder.clone(op, operands).results
        regions = [
            self.builder.region(partial(self.body, x), types_of(x.arguments)) for x in op.regions
        ]
        types = self.declared_types(op, operands) if definition.declared else None
        return self.builder.create(definition, operands, op.attributes, regions, types).results

    def declared_types(self, op: Operation, operands: Sequence[Value]) -> Sequence[Type] | None:
        """The old result types; or None to infer them, if the op reads a stack that is complete."""
        if operands and isinstance(operands[0].type, HandleType) and not op.definition.foreign:
            old, new = Stack.of(op.operands[0]), Stack.of(operands[0])
            if new != old and len(new.pushes) == len(old.pushes) and new.record() is not None:
                return None
        return types_of(op.results)
