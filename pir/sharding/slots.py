"""A program as layout propagation sees it: slots that each need a layout, and edges between them.

A tensor has a slot, and a list has one for each field. A loop's state, a branch's result, a
function's parameter and a field of a stack or list are each one slot, whatever value is in it. A
tensor that goes into such a slot can be resharded on the way, so there is an edge. A list cannot
be, so its slots are merged with those that it goes into.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from pir.dialects.cf import lists, stacks
from pir.dialects.cf.callbacks import KEEP
from pir.dialects.cf.control import YIELD
from pir.dialects.dist.ops import PIN
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Block, Operation, Program, Value
from pir.ir.dimensions import Signature
from pir.ir.regions import Edge, bodies
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import DYNAMIC, ListType, Shape, TensorType, Type
from pir.sharding.rules import signature_of


class Slot:
    def __init__(self, shape: Shape, is_fixed: bool = False) -> None:
        self.shape = shape
        self.is_fixed = is_fixed
        """Whether its layout is given, and so not for propagation to choose."""
        self.merged_into: Slot | None = None

    @property
    def root(self) -> "Slot":
        slot = self
        while slot.merged_into is not None:
            slot = slot.merged_into
        return slot


Tree: TypeAlias = Slot | tuple["Tree", ...]


def slots_of(tree: Tree) -> list[Slot]:
    return [tree] if isinstance(tree, Slot) else [x for field in tree for x in slots_of(field)]


def _fresh(type: Type) -> Tree:
    if isinstance(type, TensorType):
        return Slot(type.shape)
    return tuple(map(_fresh, type.fields)) if isinstance(type, ListType) else ()


def _merge(kept: Tree, other: Tree) -> None:
    for first, second in zip(slots_of(kept), slots_of(other), strict=True):
        if (a := first.root) is not (b := second.root):
            a.shape = tuple(m if m == n else DYNAMIC for m, n in zip(a.shape, b.shape, strict=True))
            b.merged_into = a


class SlotGraph:
    def __init__(self, program: Program) -> None:
        ops = list(program.walk())
        blocks = dict.fromkeys(op.block for op in ops)
        values = [*(x for op in ops for x in op.results), *(x for b in blocks for x in b.arguments)]
        self.trees: dict[Value, Tree] = {x: _fresh(x.type) for x in values}
        self.signatures: dict[Operation, Signature] = {}
        """Those of the ops that compute."""
        self.destinations: dict[Operation, Sequence[Tree]] = {}
        """For the ops that only hand values on, where each operand goes."""
        self._shared: dict[Stack | Block, Tree] = {}
        """The record of each stack, and what each body yields."""
        for op in ops:
            if (destinations := self._destinations(op)) is not None:
                self.destinations[op] = destinations
                for x, tree in zip(op.operands, destinations, strict=True):
                    if not isinstance(tree, Slot):
                        _merge(tree, self.trees[x])
            elif op.definition not in (DIM, SIZE):
                self.signatures[op] = signature_of(op)
        self.points = [point for op in ops for point in self._points(op)]
        """The ops that compute and the edges, in program order."""

    def _points(self, op: Operation) -> Iterator[Operation | Edge[Slot]]:
        if op in self.signatures:
            yield op
        for x, tree in zip(op.operands, self.destinations.get(op, ()), strict=False):
            if isinstance(tree, Slot):
                yield Edge(self.slot(x), tree.root)

    def slot(self, x: Value) -> Slot:
        tree = self.trees[x]
        assert isinstance(tree, Slot)
        return tree.root

    def _of(self, values: Iterable[Value]) -> tuple[Tree, ...]:
        return tuple(self.trees[x] for x in values)

    def _fields(self, records: Value) -> tuple[Tree, ...]:
        tree = self.trees[records]
        assert isinstance(tree, tuple)
        return tree

    def _destinations(self, op: Operation) -> Sequence[Tree] | None:
        definition, results = op.definition, self._of(op.results)
        if blocks := bodies(op):
            for body in blocks:
                self._share(body, results)
            if op.is_loop:
                _merge(results, self._of(blocks[0].arguments))
            return _after_conditions(op.operands, self._of(blocks[0].arguments))
        if definition is YIELD:
            targets = self._shared[op.block]
            assert isinstance(targets, tuple)
            return _after_conditions(op.operands, targets)
        if definition is PIN:
            return results
        if definition is KEEP:
            return self._of(op.operands)
        if definition.port or definition is lists.LIST:
            return [_fresh(x.type) for x in op.operands]
        if definition.effect is Effect.STACK:
            return self._of_stack(op)
        if op.operands and isinstance(op.operands[0].type, ListType):
            return self._of_list(op)
        return None

    def _of_list(self, op: Operation) -> Sequence[Tree]:
        record, results = self._fields(op.operands[0]), self._of(op.results)
        match op.definition:
            case lists.GET:
                _merge(record, results)
            case lists.SPLIT_LAST:
                _merge((record, *record), results)
            case lists.SET | lists.APPEND:
                _merge(record, results[0])
                positions = op.operands[1 : 1 + (op.definition is lists.SET)]
                return record, *map(_replicated, positions), *record
        return record, *map(_replicated, op.operands[1:])

    def _of_stack(self, op: Operation) -> Sequence[Tree]:
        match op.definition:
            case stacks.OPEN:
                self._share(Stack(op), self.trees[op.operands[0]])
            case stacks.PUSH:
                record = tuple(_fresh(x.type) for x in op.operands[1:])
                self._share(Stack.of(op.operands[0]), record)
                return (), *record
            case stacks.POP:
                self._share(Stack.of(op.operands[0]), self._of(op.results))
            case stacks.FREEZE:
                self._share(Stack.of(op.operands[0]), self.trees[op.result])
        return self._of(op.operands)

    def _share(self, owner: Stack | Block, tree: Tree) -> None:
        _merge(self._shared.setdefault(owner, tree), tree)


def _replicated(x: Value) -> Slot:
    """For a condition or a position, which every rank needs."""
    return Slot(x.shape, is_fixed=True)


def _after_conditions(values: Sequence[Value], trees: Sequence[Tree]) -> Sequence[Tree]:
    """The last values go to these trees. Those before them are conditions."""
    return *map(_replicated, values[: len(values) - len(trees)]), *trees
