"""Gives every value a layout, by three fixed points over the program's flow.

1. Cuts spread forward from the inputs and pins as far as they can, then back towards the inputs,
   and so on in turn. A cell only ever gains cuts, so this ends.
2. A partial sum stays partial while that saves a reduction. So an accumulator, such as the
   gradient of a weight that every rank uses, is reduced once, after its loop.
3. Replicas of a float that ranks each summed for themselves may differ in the last bit. A
   condition that depends on one is taken from the first rank.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve

from pir.dialects.cf.control import IF, WHILE, YIELD
from pir.dialects.dist.layouts import WHOLE, Dims, Layout, Mesh
from pir.dialects.dist.ops import PIN, pinned_layout
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.indexing import INDEX_ADD
from pir.errors import Error, UnsupportedError
from pir.ir import Operation, Program, Value
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC, TensorType
from pir.sharding.flow import Cell, Flow, Link, Tree
from pir.sharding.rules import summands

Layouts: TypeAlias = Layout | tuple["Layouts", ...]
"""The layout of a tensor, or those of a list's fields."""


def is_formula(op: Operation | None) -> bool:
    """Whether a rank can make any shard of its result from next to nothing, as it can zeros."""
    return (
        op is not None
        and op.name in ("tensor.broadcast_to", "tensor.arange", "tensor.eye")
        and all(x.tensor.size == 1 for x in op.operands)
    )


class Propagation:
    def __init__(self, program: Program, mesh: Mesh, inputs: Mapping[str, Layouts]) -> None:
        """An input that `inputs` leaves out is replicated."""
        self.mesh, self.flow = mesh, Flow(program)
        self._accumulating = _accumulating(program)
        slots = {x for op in program.block.walk() for x in _slots(op)} & self._accumulating
        self._accumulators = {self.flow.cell(x) for x in slots if isinstance(x.type, TensorType)}
        for name, x in program.inputs.items():
            _fix(self.flow.trees[x], inputs.get(name))
        for op in program.block.walk():
            if op.definition is PIN:
                try:
                    _fix(self.flow.trees[op.result], pinned_layout(op, mesh))
                except Error as error:
                    raise error.at(op.location, op.name) from None
            elif op.definition is CONSTANT or is_formula(op):
                _fix(self.flow.trees[op.result], None)
        self._settle()
        if self._cut_outputs_like_inputs(program):
            self._settle()
        self._drifting = self._find_drift()

    def layouts(self, tree: Tree) -> Layouts:
        if not isinstance(tree, Cell):
            return tuple(map(self.layouts, tree))
        cell = tree.root
        partial = tuple(sorted(cell.partial.difference(cell.mapping)))
        return Layout(self.mesh, cell.mapping, partial, cell.reduction)

    def decide(self, op: Operation) -> tuple[list[Layout], list[Layout]]:
        """The layouts in which an op that computes takes its operands, and gives its results."""
        signature = self.flow.signatures[op]
        cuts = signature.infer(self.mesh, self._mappings(op.operands), self._mappings(op.results))
        operands, results = signature.layouts(self.mesh, cuts)
        if carried := self._carried(op).difference(cuts.values()):
            for position in summands(op):
                operands[position] = evolve(operands[position], partial=tuple(sorted(carried)))
            results = [evolve(x, partial=tuple(sorted({*x.partial, *carried}))) for x in results]
        if op.definition is INDEX_ADD:  # what ranks add their terms to must count only once
            operands[0] = results[0]
        return operands, results

    def may_drift(self, x: Value) -> bool:
        return bool(self._drifting[self.flow.cell(x)])

    def _mappings(self, values: Sequence[Value]) -> list[Dims]:
        return [self.flow.cell(x).mapping for x in values]

    def _settle(self) -> None:
        ties = self.flow.ties
        while True:
            while sum(self._spread(tie, forward=True) for tie in ties):
                pass
            if not sum(self._spread(tie, forward=False) for tie in reversed(ties)):
                break
        for tie in ties:
            for cell in self._targets(tie):
                cell.partial = frozenset()
        while sum(map(self._defer, ties)):
            pass

    def _targets(self, tie: Operation | Link) -> list[Cell]:
        return [tie.target.root] if isinstance(tie, Link) else [*map(self.flow.cell, tie.results)]

    def _spread(self, tie: Operation | Link, forward: bool) -> int:
        """Pass cuts one way, and count the cells that gained any."""
        if isinstance(tie, Link):
            source, target = self.flow.cell(tie.source), tie.target.root
            return target.refine(source.mapping) if forward else source.refine(target.mapping)
        operands, results = self.decide(tie)
        values, layouts = (tie.results, results) if forward else (tie.operands, operands)
        pairs = zip(values, layouts, strict=True)
        return sum(self.flow.cell(x).refine(layout.dims_mapping) for x, layout in pairs)

    def _sums(self, x: Value) -> frozenset[int]:
        cell = self.flow.cell(x)
        return cell.partial if cell.reduction == "sum" else frozenset()

    def _carried(self, op: Operation) -> frozenset[int]:
        """The mesh dims along which an op works on the terms of its operands."""
        terms = [op.operands[position] for position in summands(op)]
        if not terms:
            return frozenset()
        if op.result in self._accumulating:
            return frozenset().union(*map(self._sums, terms))
        if all(len(x.users) == 1 and x.block is op.block for x in terms):
            is_no_larger = op.result.tensor.size <= sum(x.tensor.size for x in terms)
            return frozenset.intersection(*map(self._sums, terms)) if is_no_larger else frozenset()
        return frozenset()

    def _defer(self, tie: Operation | Link) -> bool:
        """Pass on what is left to reduce, and say whether that was news."""
        targets = self._targets(tie)
        before = [cell.partial for cell in targets]
        if isinstance(tie, Operation):
            for cell, layout in zip(targets, self.decide(tie)[1], strict=True):
                cell.partial, cell.reduction = frozenset(layout.partial), layout.reduction
        elif tie.user.definition.port and tie.source.ndim:
            source = self.flow.cell(tie.source)
            targets[0].partial, targets[0].reduction = source.partial, source.reduction
        elif targets[0] in self._accumulators:
            targets[0].partial |= self._sums(tie.source).difference(targets[0].mapping)
        return before != [cell.partial for cell in targets]

    def _cut_outputs_like_inputs(self, program: Program) -> bool:
        """Nothing ties a gradient to its input, yet it may be as little able to fit on one rank.

        So an output that would be replicated is cut like the inputs of its type, if they agree.
        """
        mappings = defaultdict(set)
        for x in program.inputs.values():
            if isinstance(x.type, TensorType):
                mappings[x.type].add(self.flow.cell(x).mapping)
        changed = False
        for tie in self.flow.ties:
            if isinstance(tie, Link) and tie.user.definition.port and not tie.source.made_by(PIN):
                like, cell = mappings[tie.source.tensor], tie.target.root
                if len(like) == 1 and not cell.partial and set(cell.mapping) == {WHOLE}:
                    changed |= cell.refine(*like)
        return changed

    def _find_drift(self) -> Mapping[Cell, frozenset[int]]:
        """For each cell, the mesh dims along which its replicas may differ."""
        drift: dict[Cell, frozenset[int]] = defaultdict(frozenset)
        edges: list[tuple[Cell, Cell, frozenset[int]]] = []
        several = frozenset(m for m, size in enumerate(self.mesh.shape) if size > 1)
        for tie in self.flow.ties:
            if isinstance(tie, Link):
                edges.append((self.flow.cell(tie.source), tie.target.root, several))
                continue
            for x, layout in zip(tie.results, self.decide(tie)[1], strict=True):
                cell, copies = self.flow.cell(x), several.intersection(layout.copies)
                edges += [(self.flow.cell(operand), cell, copies) for operand in tie.operands]
                if x.dtype.kind == "f" and _may_reorder(tie):
                    drift[cell] = copies
        while news := [(b, drift[a] & dims) for a, b, dims in edges if drift[a] & dims - drift[b]]:
            for cell, dims in news:
                drift[cell] |= dims
        return drift


def _may_reorder(op: Operation) -> bool:
    """Whether the rounding of an op is up to the engine and its libraries."""
    if op.definition.family is Family.REDUCTION:
        return op.name in ("tensor.sum", "tensor.prod")
    return op.definition.family in (Family.CONTRACTION, Family.OTHER) and not op.definition.cheap


def _fix(tree: Tree, given: Layouts | None) -> None:
    if not isinstance(tree, Cell):
        for position, field in enumerate(tree):
            _fix(field, given[position] if isinstance(given, tuple) else None)
        return
    cell = tree.root
    layout = given if isinstance(given, Layout) else None
    mapping = layout.dims_mapping if layout else (WHOLE,) * len(cell.shape)
    cuts_dynamic = layout and any(cell.shape[axis] == DYNAMIC for axis in layout.cuts.values())
    if cuts_dynamic or (cell.is_fixed and cell.mapping != mapping):
        raise UnsupportedError("a sharded list cannot meet one with other layouts or shapes")
    cell.mapping, cell.is_fixed = mapping, True
    if layout:
        cell.partial, cell.reduction = frozenset(layout.partial), layout.reduction


def _slots(op: Operation) -> Sequence[Value]:
    """The loop state or the branch results into which an op's last operands go."""
    owner = op.block.parent if op.definition is YIELD else op
    if owner is not None and owner.definition is WHILE:
        return owner.regions[0].arguments
    return owner.results if owner is not None and owner is not op and owner.definition is IF else ()


def _successors(op: Operation) -> Iterator[tuple[Value, Value | None]]:
    """Each operand, with the value that takes over its terms, or None if it must be reduced."""
    slots, linear = _slots(op), summands(op)
    for position, x in enumerate(op.operands):
        if (slot := position - len(op.operands) + len(slots)) >= 0:
            yield x, slots[slot]
        else:
            yield x, op.result if position in linear else None


def _accumulating(program: Program) -> set[Value]:
    """The values that are only ever added into a loop's state, which no trip reads otherwise."""
    sources: dict[Value | None, list[Value]] = defaultdict(list)
    for op in program.block.walk():
        for x, successor in _successors(op):
            sources[successor].append(x)
    pending = sources.pop(None, [])
    while pending:
        pending += sources.pop(pending.pop(), [])
    return {x for x in sources if x is not None}
