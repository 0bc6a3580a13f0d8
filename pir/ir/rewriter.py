"""Copies ops into a builder. A transform is a subclass that copies some of them differently.

Types are inferred afresh on the way, so a value may be replaced by one of a narrower type.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pir.errors import Error, ShapeError, verbatim
from pir.ir.core import Block, Function, OpBuilder, Operation, Value, types_of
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
        """What stands for each old value. One that is not here stands for itself."""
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
        """Build what stands for the op, and return what stands for its results."""
        flow = op.definition.flow
        if flow is None or op.definition.foreign:
            return self.copy(op)
        if flow is LOOP:
            return self.loop(op)
        if flow is BRANCH:
            return self.branch(op)
        return self.call(op, op.callee) if op.callee else self.copy(op)

    def loop(self, op: Operation) -> Sequence[Any]:
        condition, *state = self.map(op.operands)
        types = None if self.narrows else types_of(op.results)
        (body,) = op.regions
        return self.builder.loop(
            condition, state, lambda *xs: self.region(body, xs), types, **op.attributes
        )

    def branch(self, op: Operation) -> Sequence[Any]:
        (condition,) = self.map(op.operands)
        then, otherwise = (partial(self.region, region, ()) for region in op.regions)
        return self.builder.branch(condition, then, otherwise)

    def call(self, op: Operation, callee: Function) -> Sequence[Any]:
        return self.builder.call(self.function(callee), *self.map(op.operands))

    def function(self, old: Function) -> Function:
        """What stands for an old function."""
        if self.functions is None:
            return old
        return self.functions.function(
            old, lambda: variant(old, "", *self.signature(old)), partial(self.function_body, old)
        )

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        """The types of the new function's parameters and results."""
        return old.parameters, old.results

    def function_body(self, old: Function, *arguments: Value) -> Sequence[Value]:
        return self.region(old.body, arguments)

    def copy(self, op: Operation) -> Sequence[Value]:
        operands, definition = self.map(op.operands), op.definition
        is_plain = not (op.regions or definition.foreign or definition.effect is Effect.STACK)
        if is_plain and types_of(operands) == op.typed_for:
            return self.builder.clone(op, operands).results
        regions = [self._copy_region(region) for region in op.regions]
        types = self.declared_types(op, operands) if definition.declared else None
        return self.builder.create(definition, operands, op.attributes, regions, types).results

    def declared_types(self, op: Operation, operands: Sequence[Value]) -> Sequence[Type] | None:
        """As they were; but an op that reads a stack follows the pushes if all are in place."""
        if operands and isinstance(operands[0].type, HandleType) and not op.definition.foreign:
            old, new = Stack.of(op.operands[0]), Stack.of(operands[0])
            if new != old and len(new.pushes) == len(old.pushes) and new.record() is not None:
                return None
        return types_of(op.results)

    def _copy_region(self, block: Block) -> Block:
        return self.builder.region(lambda *xs: self.region(block, xs), types_of(block.arguments))
