"""A program as propagation sees it: cells that each want a layout, and what ties them together.

A tensor has a cell, and a list has one for each field. A loop's state, a branch's result and a
field of a stack or list are each one cell, whatever value is in it. A tensor that goes into such
a cell can be resharded on the way, so it is only linked to it. A list cannot be, so it is merged.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from pir.dialects.cf import lists, stacks
from pir.dialects.cf.control import IF, WHILE, YIELD
from pir.dialects.dist.layouts import WHOLE, Dims
from pir.dialects.dist.ops import PIN
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Operation, Program, Value
from pir.ir.stacks import Stack
from pir.ir.traits import Effect
from pir.ir.types import DYNAMIC, ListType, Shape, TensorType, Type
from pir.sharding.rules import signature_of
from pir.sharding.signatures import Signature


class Cell:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.mapping: Dims = (WHOLE,) * len(shape)
        self.is_fixed = False
        self.partial: frozenset[int] = frozenset()
        self.reduction = "sum"
        self.merged_into: Cell | None = None

    @property
    def root(self) -> "Cell":
        cell = self
        while cell.merged_into is not None:
            cell = cell.merged_into
        return cell

    def refine(self, wanted: Dims) -> bool:
        """Take those of the cuts that do not conflict with its own, and say if there were any."""
        if self.is_fixed:
            return False
        mapping = list(self.mapping)
        for axis, m in enumerate(wanted):
            if mapping[axis] == WHOLE and m not in mapping and self.shape[axis] != DYNAMIC:
                mapping[axis] = m
        before, self.mapping = self.mapping, tuple(mapping)
        return before != self.mapping


Tree: TypeAlias = Cell | tuple["Tree", ...]


def _fresh(type: Type) -> Tree:
    if isinstance(type, TensorType):
        return Cell(type.shape)
    return tuple(map(_fresh, type.fields)) if isinstance(type, ListType) else ()


def cells_of(tree: Tree) -> Iterator[Cell]:
    if isinstance(tree, Cell):
        yield tree.root
    else:
        for field in tree:
            yield from cells_of(field)


def _merge(kept: Tree, other: Tree) -> None:
    for a, b in zip(cells_of(kept), cells_of(other), strict=True):
        if a is not b:
            a.shape = tuple(m if m == n else DYNAMIC for m, n in zip(a.shape, b.shape, strict=True))
            b.merged_into = a


class Link(NamedTuple):
    source: Value
    target: Cell
    user: Operation


class Flow:
    def __init__(self, program: Program) -> None:
        self.trees: dict[Value, Tree] = {}
        self.signatures: dict[Operation, Signature] = {}
        """Those of the ops that compute."""
        self.destinations: dict[Operation, list[Tree]] = {}
        """For the ops that only hand values on, where each operand goes."""
        self.ties: list[Operation | Link] = []
        """The ops that compute and the links, in the program's order."""
        self._records: dict[Stack, Tree] = {}
        for op in program.block.walk():
            made = [*op.results, *(x for region in op.regions for x in region.arguments)]
            self.trees.update((x, _fresh(x.type)) for x in made)
            destinations = self._destinations(op)
            if destinations is not None:
                self._hand_on(op, destinations)
            elif op.definition not in (DIM, SIZE):
                self.signatures[op] = signature_of(op)
                self.ties.append(op)

    def cell(self, x: Value) -> Cell:
        tree = self.trees[x]
        assert isinstance(tree, Cell)
        return tree.root

    def _of(self, values: Iterable[Value]) -> tuple[Tree, ...]:
        return tuple(self.trees[x] for x in values)

    def _fields(self, records: Value) -> tuple[Tree, ...]:
        tree = self.trees[records]
        assert isinstance(tree, tuple)
        return tree

    def _hand_on(self, op: Operation, destinations: Sequence[Tree]) -> None:
        self.destinations[op] = list(destinations)
        for x, tree in zip(op.operands, destinations, strict=True):
            if isinstance(tree, Cell):
                self.ties.append(Link(x, tree, op))
            else:
                _merge(tree, self.trees[x])

    def _destinations(self, op: Operation) -> Sequence[Tree] | None:
        definition, results = op.definition, self._of(op.results)
        if definition is WHILE:
            _merge(results, self._of(op.regions[0].arguments))
            return _everywhere(op.operands[0]), *results
        if definition is IF:
            return [_everywhere(op.operands[0])]
        if definition is YIELD:
            assert op.block.parent is not None
            conditions = op.operands[: op.block.parent.definition is WHILE]
            return *map(_everywhere, conditions), *self._of(op.block.parent.results)
        if definition is PIN:
            return results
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
                return record, *map(_everywhere, positions), *record
        return record, *map(_everywhere, op.operands[1:])

    def _of_stack(self, op: Operation) -> Sequence[Tree]:
        match op.definition:
            case stacks.OPEN:
                self._record(Stack(op), self.trees[op.operands[0]])
            case stacks.PUSH:
                record = tuple(_fresh(x.type) for x in op.operands[1:])
                self._record(Stack.of(op.operands[0]), record)
                return (), *record
            case stacks.POP:
                self._record(Stack.of(op.operands[0]), self._of(op.results))
            case stacks.FREEZE:
                self._record(Stack.of(op.operands[0]), self.trees[op.result])
        return self._of(op.operands)

    def _record(self, stack: Stack, record: Tree) -> None:
        _merge(self._records.setdefault(stack, record), record)


def _everywhere(x: Value) -> Cell:
    """For a condition or a position, which every rank needs."""
    cell = Cell(x.shape)
    cell.is_fixed = True
    return cell
