"""Writes the program that a rank runs, with a `dist.reshard` wherever two layouts meet.

    y = x @ w          x: [-1, 0], w: [0, -1]        p = x @ w
    z = tanh(y)        becomes                       y = reshard(p)    partial [0] to replicated
                                                     z = tanh(y)

A value is resharded once for all its users, and before the loops in which it does not change.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from attrs import evolve

from pir.dialects.cf.callbacks import CALLBACK
from pir.dialects.dist.layouts import Layout
from pir.dialects.dist.ops import AGREE, PIN, RESHARD
from pir.dialects.tensor.debug import PRINT
from pir.dialects.tensor.shapes import SIZE, dim, product
from pir.ir import Block, Builder, Function, Operation, Rewriter, Value
from pir.ir.dtypes import INT64
from pir.ir.types import DYNAMIC, ListType, TensorType, Type
from pir.sharding import shards, subscripts
from pir.sharding.propagation import Layouts, Propagation, is_formula
from pir.sharding.shards import LocalRank, Shard

_LOWERINGS = shards.LOWERINGS | subscripts.LOWERINGS


class Partitioner(Rewriter):
    """Here `values` has each value as it was made, and `_versions` has it in other layouts too."""

    def __init__(self, layouts: Propagation, rank: int | None) -> None:
        super().__init__(Builder())
        self.layouts, self.graph = layouts, layouts.graph
        self.place = LocalRank(self.builder, layouts.mesh, rank)
        self._results: dict[Function, Sequence[Type]] = {}
        self._versions: dict[Value, dict[Layout, Value]] = {}
        self._open: list[tuple[Block, bool]] = [(self.builder.root, False)]
        """The new blocks around the builder, outermost first, and whether each is a loop's."""

    def _own_layouts(self, values: Sequence[Value]) -> list[Layouts]:
        return [self.layouts.layouts(self.graph.trees[x]) for x in values]

    def _type(self, whole: Type, layouts: Layouts) -> Type:
        if isinstance(whole, TensorType) and isinstance(layouts, Layout):
            return self.place.type(whole, layouts)
        if isinstance(whole, ListType) and isinstance(layouts, tuple):
            return ListType(tuple(map(self._type, whole.fields, layouts)))
        return whole

    def _types(self, values: Sequence[Value]) -> list[Type]:
        return list(map(self._type, [x.type for x in values], self._own_layouts(values)))

    def _define(
        self, old: Sequence[Value], new: Sequence[Value], layouts: Sequence[Layouts] | None = None
    ) -> Sequence[Value]:
        for x, made, layout in zip(old, new, layouts or self._own_layouts(old), strict=True):
            self.values[x] = made
            if isinstance(layout, Layout):
                self._versions[x] = {layout: made}
        return new

    def _local(self, x: Value, wanted: Layouts) -> Value:
        """This rank's shard of a value, in any layout."""
        if not isinstance(wanted, Layout):
            return self.values[x]  # type: ignore[no-any-return]
        if is_formula(x.op):
            return self._formula(x, wanted)
        versions, visible = self._versions[x], {block for block, _ in self._open}
        known = [layout for layout, value in versions.items() if value.block in visible]
        if wanted not in known:
            source = min(known, key=lambda layout: len(layout.cuts) + 2 * len(layout.partial))
            for target, is_loop in reversed(self._open):
                if not is_loop or target is versions[source].block:
                    break
            with self.builder.inside(target):
                versions[wanted] = self._reshard(Shard(versions[source], x.shape, source), wanted)
        return versions[wanted]

    def _formula(self, x: Value, wanted: Layout) -> Value:
        assert x.op is not None
        operands = [Layout.replicated(wanted.mesh, y.ndim) for y in x.op.operands]
        layout = evolve(wanted, partial=())
        (made,) = self._compute(x.op, operands, [layout])
        return made if layout == wanted else self._reshard(Shard(made, x.shape, layout), wanted)

    def _reshard(self, x: Shard, target: Layout) -> Value:
        source = x.layout
        if source.partial and target.partial and source.reduction != target.reduction:
            reduced = evolve(source, partial=())
            return self._reshard(Shard(self._reshard(x, reduced), x.shape, reduced), target)
        given: dict[str, Any] = {"mesh": target.mesh.shape, "shape": x.shape}
        for role, layout in (("source", source), ("target", target)):
            given[role] = layout.dims_mapping
            if layout.partial:
                given |= {f"{role}_partial": layout.partial, "reduction": layout.reduction}
        type = self.place.type(TensorType(x.shape, x.value.dtype), target)
        return self.builder.create(RESHARD, [x.value], given, types=[type]).result

    def _handed_on(self, op: Operation) -> list[Value]:
        wanted = map(self.layouts.layouts, self.graph.destinations[op])
        return list(map(self._local, op.operands, wanted))

    def _with_agreed_condition(self, op: Operation) -> list[Value]:
        """What an op hands on, of which the first is a condition."""
        condition, *rest = self._handed_on(op)
        if self.layouts.may_drift(op.operands[0]):
            condition = self.builder.op(AGREE.name, condition, mesh=self.layouts.mesh.shape)
        return [condition, *rest]

    def region(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        is_loop = block.parent is not None and block.parent.is_loop
        if block.parent is None:
            self.place.home = self.builder.block
        self._open.append((self.builder.block, is_loop))
        self._define(block.arguments, arguments)
        self.block(block)
        with self.builder.at(block.ops[-1].location):
            yielded = (self._with_agreed_condition if is_loop else self._handed_on)(block.ops[-1])
        self._open.pop()
        return yielded

    def loop(self, op: Operation) -> Sequence[Value]:
        types = self._types(op.regions[0].arguments)
        made = self.rebuild(op, self._with_agreed_condition(op), self.body, types)
        return self._define(op.results, made)

    branch = loop

    def call(self, op: Operation, callee: Function) -> Sequence[Value]:
        self._results[callee] = self._types(op.results)
        made = self.builder.call(self.function(callee), *self._handed_on(op))
        return self._define(op.results, made)

    def signature(self, old: Function) -> tuple[Sequence[Type], Sequence[Type]]:
        return self._types(old.body.arguments), self._results[old]

    def copy(self, op: Operation) -> Sequence[Any]:
        if is_formula(op):
            return [None]  # each user makes the shard that it needs
        if op in self.graph.signatures:
            operands, results = self.layouts.decide(op)
            return self._define(op.results, self._compute(op, operands, results), results)
        if op not in self.graph.destinations:
            return self._define(op.results, [self._measure(op)])
        values = self._handed_on(op)
        if op.definition is PIN:
            return self._define(op.results, values)
        types = self._types(op.results) if op.definition.declared else None
        new = self.builder.create(op.definition, values, op.attributes, types=types)
        return self._define(op.results, new.results)

    def _measure(self, op: Operation) -> Value:
        """A size that is known only at run time is of a dim that is whole in any layout."""
        (x,) = op.operands
        shard = self.values[x]
        if shard is None:
            shard = self._formula(x, Layout.replicated(self.layouts.mesh, x.ndim))
        axes = range(x.ndim) if op.definition is SIZE else [op.attributes["axis"]]
        size = product([dim(shard, a) if x.shape[a] == DYNAMIC else x.shape[a] for a in axes])
        return size if isinstance(size, Value) else self.builder.constant(size, INT64)

    def _compute(
        self, op: Operation, operands: Sequence[Layout], results: Sequence[Layout]
    ) -> Sequence[Value]:
        values = list(map(self._local, op.operands, operands))
        if lowering := _LOWERINGS.get(op.definition):
            given = list(map(Shard, values, [x.shape for x in op.operands], operands))
            if (made := lowering(self.place, op, given, results[0])) is not None:
                return [made]
        types = [x.type for x in op.results] if op.definition.declared else None
        create = partial(self.builder.create, op.definition, values, op.attributes, types=types)
        return (
            self._on_first_rank(op, create)
            if op.definition in (PRINT, CALLBACK)
            else create().results
        )

    def _on_first_rank(self, op: Operation, create: Callable[[], Operation]) -> Sequence[Value]:
        """An effect happens once, and the other ranks are sent its results."""
        builder, mesh = self.builder, self.layouts.mesh
        is_first = sum(map(self.place.coordinate, range(mesh.ndim))) == 0
        made = builder.branch(
            is_first,
            lambda: create().results,
            lambda: [builder.placeholder(x.type) for x in op.results],
        )
        return [builder.op(AGREE.name, x, mesh=mesh.shape) for x in made]
