"""Gives every value a layout, by three analyses of the program's slots.

1. Cuts spread forward from the inputs and pins as far as they can, then back towards the inputs,
   and so on in turn. A slot only ever gains cuts, so this ends.
2. A partial sum stays partial while that saves a reduction. So an accumulator, such as the
   gradient of a weight that every rank uses, is reduced once, after its loop.
3. Replicas of a float that ranks each summed for themselves may differ in the last bit. A
   condition that depends on one is taken from the first rank.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

from attrs import evolve

from pir.analysis.dataflow import Analysis, outer_ops
from pir.dialects.dist.layouts import WHOLE, Dims, Layout, Mesh
from pir.dialects.dist.ops import PIN, pinned_layout
from pir.dialects.tensor.constants import CONSTANT
from pir.dialects.tensor.indexing import INDEX_ADD
from pir.errors import Error, UnsupportedError
from pir.ir import Operation, Program, Value
from pir.ir.dimensions import Signature
from pir.ir.dtypes import is_float
from pir.ir.regions import Edge, bodies, conditions
from pir.ir.traits import Family
from pir.ir.types import DYNAMIC, TensorType
from pir.sharding.rules import infer_cuts, layouts_for
from pir.sharding.slots import Slot, SlotGraph, Tree, slots_of

Layouts: TypeAlias = Layout | tuple["Layouts", ...]
"""The layout of a tensor, or those of a list's fields."""
_MeshDims: TypeAlias = frozenset[int]

_LISTS_DIFFER = "a sharded list cannot meet one with other layouts or shapes"


def leaves(layouts: Layouts | None) -> list[Layout]:
    if isinstance(layouts, Layout):
        return [layouts]
    return [layout for field in layouts or () for layout in leaves(field)]


def is_formula(op: Operation | None) -> bool:
    """Whether a rank can make any shard of its result from next to nothing, as it can zeros."""
    if op is None or op.definition.family is not Family.INDEX_MAP or not op.definition.dimensions:
        return False
    return all(x.tensor.size == 1 for x in op.operands) and op.definition.dimensions(op).broadcasts


class Propagation:
    def __init__(self, program: Program, mesh: Mesh, inputs: Mapping[str, Layouts]) -> None:
        """An input that `inputs` leaves out is replicated."""
        self.mesh, self.graph = mesh, SlotGraph(program)
        self.outputs = {
            op.attributes["name"]: (op.operands[0], self.graph.destinations[op][0])
            for op in program.block.ops
            if op.definition.port and not op.definition.port.is_input
        }
        """Each output's value, and the slots that it is delivered in."""
        self._cuts, self._partials = _Cuts(self), _Partials(self, program)
        for name, x in program.inputs.items():
            self._fix(x, inputs.get(name))
        for op in program.walk():
            if op.definition is PIN:
                try:
                    self._fix(op.result, pinned_layout(op, mesh))
                except Error as error:
                    raise error.at(op.location, op.name) from None
            elif op.definition is CONSTANT or is_formula(op):
                self._fix(op.result)
        given = dict(self._partials.facts)
        self._solve(given)
        if self._cut_outputs_like_inputs(program):
            self._solve(given)
        self._drift = _Drift(self).solve_points(self.graph.points)

    def layouts(self, tree: Tree) -> Layouts:
        if not isinstance(tree, Slot):
            return tuple(map(self.layouts, tree))
        mapping, (dims, reduction) = self.mapping(tree.root), self._partials[tree.root]
        return Layout(self.mesh, mapping, tuple(sorted(dims.difference(mapping))), reduction)

    def mapping(self, slot: Slot) -> Dims:
        return self._cuts[slot] or (WHOLE,) * len(slot.shape)

    def decide(self, op: Operation) -> tuple[list[Layout], list[Layout]]:
        """The layouts in which an op that computes takes its operands, and gives its results."""
        signature = self.graph.signatures[op]
        cuts = infer_cuts(signature, self.mesh, *map(self._mappings, (op.operands, op.results)))
        operands, results = layouts_for(signature, self.mesh, cuts)
        if carried := self._partials.carried(op).difference(cuts.values()):
            for position in signature.additive:
                operands[position] = evolve(operands[position], partial=tuple(sorted(carried)))
            results = [evolve(x, partial=tuple(sorted({*x.partial, *carried}))) for x in results]
        if op.definition is INDEX_ADD:  # what ranks add their terms to must count only once
            operands[0] = results[0]
        return operands, results

    def may_drift(self, x: Value) -> bool:
        return bool(self._drift[self.graph.slot(x)])

    def _mappings(self, values: Sequence[Value]) -> list[Dims]:
        return [self.mapping(self.graph.slot(x)) for x in values]

    def _solve(self, given_partials: Mapping[Slot, "_Partial"]) -> None:
        before = None
        while self._cuts.facts != before:
            before = dict(self._cuts.solve_points(self.graph.points).facts)
            self._cuts.sweep_back(self.graph.points)
        self._partials.facts = dict(given_partials)
        self._partials.solve_points(self.graph.points)

    def _fix(self, x: Value, given: Layouts | None = None) -> None:
        """Give a value its layouts for good. Without any, it is replicated."""
        for member, layout in zip_longest(slots_of(self.graph.trees[x]), leaves(given)):
            slot = member.root
            layout = layout or Layout.replicated(self.mesh, len(slot.shape))
            cuts_dynamic = any(slot.shape[axis] == DYNAMIC for axis in layout.cuts.values())
            if cuts_dynamic or (slot.is_fixed and self.mapping(slot) != layout.dims_mapping):
                raise UnsupportedError(_LISTS_DIFFER)
            self._cuts.facts[slot], slot.is_fixed = layout.dims_mapping, True
            self._partials.facts[slot] = _Partial(frozenset(layout.partial), layout.reduction)

    def _cut_outputs_like_inputs(self, program: Program) -> bool:
        """Nothing ties a gradient to its input, yet it may be as little able to fit on one rank.

        So an output that would be replicated is cut like the inputs of its type, if they agree.
        """
        mappings, before = defaultdict(set), dict(self._cuts.facts)
        for x in program.inputs.values():
            if isinstance(x.type, TensorType):
                mappings[x.type].add(self.mapping(self.graph.slot(x)))
        for x, slot in self.outputs.values():
            if isinstance(slot, Slot) and not x.made_by(PIN) and len(mappings[x.tensor]) == 1:
                is_replicated = set(self.mapping(slot)) == {WHOLE} and not self._partials[slot].dims
                if is_replicated:
                    self._cuts.update(slot, *mappings[x.tensor])
        return self._cuts.facts != before


class _Cuts(Analysis[Dims]):
    """The `dims_mapping` of each slot; empty while nothing cuts it."""

    def __init__(self, propagation: Propagation) -> None:
        super().__init__(())
        self.propagation = propagation

    def join(self, node: Slot, old: Dims, new: Dims) -> Dims:
        """A slot takes those of the new cuts that do not conflict with its own."""
        if node.is_fixed:
            return old
        mapping = list(old or [WHOLE] * len(new))
        for axis, m in enumerate(new):
            if mapping[axis] == WHOLE and m not in mapping and node.shape[axis] != DYNAMIC:
                mapping[axis] = m
        return tuple(mapping) if set(mapping) - {WHOLE} else ()

    def sweep_back(self, points: Sequence[Operation | Edge[Slot]]) -> None:
        """Visit each point only once, so that what follows forward from a new cut comes first."""
        self.is_backward = True
        for point in reversed(points):
            self.solve_points([point])
        self.is_backward = False

    def transfer(self, op: Operation) -> None:
        operands, results = self.propagation.decide(op)
        values, layouts = (op.operands, operands) if self.is_backward else (op.results, results)
        for x, layout in zip(values, layouts, strict=True):
            self.update(self.propagation.graph.slot(x), layout.dims_mapping)


class _NeedsTotal(Analysis[bool]):
    """Whether a value is read other than as a term that is added into a loop's state."""

    is_backward = True

    def __init__(self, graph: SlotGraph) -> None:
        super().__init__(False)
        self.graph = graph

    def transfer(self, op: Operation) -> None:
        if bodies(op):
            needed = conditions(op)
        else:
            signature = self.graph.signatures.get(op)
            is_total = any(map(self.__getitem__, op.results))
            terms = () if signature is None or is_total else signature.additive
            needed = [x for i, x in enumerate(op.operands) if i not in terms]
        for x in needed:
            self.update(x, True)

    def transfer_edge(self, edge: Edge[Value]) -> None:
        if not (edge.target.op and edge.target.op.is_loop):  # its result is reduced after it
            super().transfer_edge(edge)


class _Partial(NamedTuple):
    """The mesh dims along which a slot holds terms that are yet to be reduced, and how."""

    dims: _MeshDims = frozenset()
    reduction: str = "sum"


class _Partials(Analysis[_Partial]):
    def __init__(self, propagation: Propagation, program: Program) -> None:
        super().__init__(_Partial())
        self.propagation, self.graph = propagation, propagation.graph
        self._needs_total = _NeedsTotal(self.graph).solve(outer_ops(program))
        self._outputs = {slot for _, slot in propagation.outputs.values() if isinstance(slot, Slot)}
        handed_on = [
            x
            for op in program.walk()
            for body in bodies(op)
            for x in (*body.arguments, *(() if op.is_loop else op.results))
            if isinstance(x.type, TensorType)
        ]
        reduced = {self.graph.slot(x) for x in handed_on if self._needs_total[x]}
        self._accumulators = set(map(self.graph.slot, handed_on)) - reduced

    def join(self, node: Slot, old: _Partial, new: _Partial) -> _Partial:
        return _Partial(old.dims | new.dims) if node in self._accumulators else new

    def transfer(self, op: Operation) -> None:
        for x, layout in zip(op.results, self.propagation.decide(op)[1], strict=True):
            self.update(self.graph.slot(x), _Partial(frozenset(layout.partial), layout.reduction))

    def transfer_edge(self, edge: Edge[Slot]) -> None:
        source, target = edge
        if target in self._outputs and target.shape:
            self.update(target, self[source])
        elif target in self._accumulators:
            self.update(target, _Partial(self._sums(source) - {*self.propagation.mapping(target)}))

    def _sums(self, slot: Slot) -> _MeshDims:
        dims, reduction = self[slot]
        return dims if reduction == "sum" else frozenset()

    def carried(self, op: Operation) -> _MeshDims:
        """The mesh dims along which an op works on the terms of its operands."""
        terms = [op.operands[position] for position in self.graph.signatures[op].additive]
        sums = [self._sums(self.graph.slot(x)) for x in terms]
        if not terms or not self._needs_total[op.result]:
            return frozenset().union(*sums)
        is_only_user = all(len(x.users) == 1 and x.block is op.block for x in terms)
        is_no_larger = op.result.tensor.size <= sum(x.tensor.size for x in terms)
        return frozenset.intersection(*sums) if is_only_user and is_no_larger else frozenset()


class _Drift(Analysis[_MeshDims]):
    """For each slot, the mesh dims along which its replicas may differ."""

    def __init__(self, propagation: Propagation) -> None:
        super().__init__(frozenset())
        self.propagation = propagation

    def transfer(self, op: Operation) -> None:
        mesh, slot = self.propagation.mesh, self.propagation.graph.slot
        inherited = frozenset().union(*(self[slot(x)] for x in op.operands))
        reorders = _may_reorder(op, self.propagation.graph.signatures[op])
        for x, layout in zip(op.results, self.propagation.decide(op)[1], strict=True):
            copies = frozenset(m for m in layout.copies if mesh.shape[m] > 1)
            self.update(slot(x), copies if reorders and is_float(x.dtype) else copies & inherited)


def _may_reorder(op: Operation, signature: Signature) -> bool:
    """Whether the rounding of an op is up to the engine and its libraries."""
    if op.definition.family is Family.REDUCTION:
        return signature.reduction not in ("max", "min")
    return op.definition.family in (Family.CONTRACTION, Family.OTHER) and not op.definition.cheap
