"""A partitioned program, and what running it would send. A plan needs no ranks and no data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pir.dialects.dist import ops
from pir.dialects.dist.layouts import Layout, Mesh, span
from pir.dialects.tensor.constants import number_of
from pir.errors import InputError, count
from pir.forks import computed_once
from pir.ir import Block, Operation, Program, Value
from pir.ir.types import DYNAMIC, Array, Type
from pir.location import Location
from pir.passes.dead_code import remove_dead_code
from pir.passes.pipeline import Options, prepare_for_engine
from pir.sharding import halos, routes
from pir.sharding.partitioning import Partitioner
from pir.sharding.propagation import Layouts, Propagation, leaves
from pir.sharding.routes import Sent


class Sharding(NamedTuple):
    """All that planning knows of an input or an output."""

    type: Type
    layouts: Layouts | None
    """None for an input that every rank is given whole."""


class Move(NamedTuple):
    """One exchange. `bytes` and `messages` have what each rank sends, in the mesh's order."""

    name: str
    what: str
    location: Location
    loop: Operation | None
    """The innermost loop around it."""
    bytes: Array
    messages: Array


def _only_mesh(program: Program, inputs: Mapping[str, Sharding]) -> Mesh:
    found: dict[Mesh, str] = {}
    for name, given in inputs.items():
        found.update((layout.mesh, f"input {name!r}") for layout in leaves(given.layouts))
    for op in program.walk():
        if op.definition is ops.PIN and (mesh := ops.pinned_mesh(op)):
            found.setdefault(mesh, f"the pin at {op.location}")
    if not found:
        raise InputError("expected a sharded input, or a pin that names its mesh; found neither")
    if len(found) > 1:
        places = " and ".join(f"{who} on {mesh}" for mesh, who in found.items())
        raise InputError(f"expected one mesh, found {places}; move one with `reshard(mesh=...)`")
    return next(iter(found))


class Plan:
    """`program` is what every rank runs, and `str(plan)` says what that costs.

    `inputs` and `outputs` have the layouts by name. `moves` has each exchange, and `replicated`
    the ops that have no rule and so gather their operands.
    """

    def __init__(self, program: Program, inputs: Mapping[str, Sharding]) -> None:
        self.mesh = _only_mesh(program, inputs)
        types = tuple((name, given.type) for name, given in inputs.items())
        self._whole = whole = prepare_for_engine(program, None, Options(input_types=types))
        fixed = {name: x.layouts for name, x in inputs.items() if x.layouts is not None}
        self._layouts = layouts = Propagation(whole, self.mesh, fixed)
        graph, partitioner = layouts.graph, Partitioner(layouts, None)
        self.program = remove_dead_code(partitioner.run(whole))
        self.inputs = {name: layouts.layouts(graph.trees[x]) for name, x in whole.inputs.items()}
        self.outputs = {name: layouts.layouts(tree) for name, (_, tree) in layouts.outputs.items()}
        self.replicated = [
            op
            for op in graph.signatures
            if op.definition.dimensions is None
            and any(max(layouts.mapping(graph.slot(x)), default=-1) >= 0 for x in op.operands)
        ]
        self._uneven = sorted(partitioner.place.uneven)
        self._programs: dict[tuple[int, ...], Program] = {(): self.program}

    def program_for(self, rank: int) -> Program:
        """`program`, with this rank's sizes where uneven shards leave it a -1."""
        at = self.mesh.coordinates(rank)
        sizes = tuple(len(span(size, self.mesh.shape[m], at[m])) for size, m in self._uneven)
        if sizes not in self._programs:
            local = Partitioner(self._layouts, rank).run(self._whole)
            self._programs[sizes] = remove_dead_code(local)
        return self._programs[sizes]

    @property
    def output_types(self) -> Sequence[Type]:
        """Those of the whole tensors."""
        return [x.type for x in self._whole.outputs.values()]

    def annotated(self) -> tuple[Program, dict[Value, str]]:
        """The program on whole tensors, and the layout that each of its values was given."""
        trees = self._layouts.graph.trees
        notes = {x: _spell(self._layouts.layouts(tree)) for x, tree in trees.items() if tree}
        return self._whole, notes

    @computed_once
    def moves(self) -> Sequence[Move]:
        return [move for block in self._blocks() for move in _moves(block)]

    def _blocks(self) -> dict[Block, str]:
        """The main block and each function's body, with words for when it runs."""
        functions = self.program.functions
        called = {function.body: f"each call of {function.name!r}" for function in functions}
        return {self.program.block: "outside loops", **called}

    def __str__(self) -> str:
        lines = [f"{self.mesh}: bytes and messages are the most that any one rank sends"]
        for role, ports in (("input", self.inputs), ("output", self.outputs)):
            lines += [f"{role} {name}: {_spell(layouts)}" for name, layouts in ports.items()]
        for block, outside in self._blocks().items():
            own = _moves(block)
            for loop in [None, *(op for op in block.walk() if op.is_loop)]:
                moves = [move for move in own if move.loop is loop]
                when = f"each trip of the loop at {loop.location}" if loop else outside
                lines.append(f"{when}: {_total(moves)}")
                lines += [f"  {x.location}: {x.name} of {x.what}: {_total([x])}" for x in moves]
        lines += [f"{op.location}: {op.name} has no rule: replicated" for op in self.replicated]
        return "\n".join(lines)


def _spell(layouts: Layouts) -> str:
    return str(layouts) if isinstance(layouts, Layout) else f"({', '.join(map(_spell, layouts))})"


def _total(moves: Sequence[Move]) -> str:
    size, messages = np.max(sum(x.bytes for x in moves)), np.max(sum(x.messages for x in moves))
    return f"{count(int(size), 'byte')} in {count(int(messages), 'message')}"


def _moves(block: Block) -> list[Move]:
    return [
        Move(name, what, op.location, next(op.block.enclosing_loops(), None), n * size, messages)
        for op in block.walk()
        for name, what, (n, messages) in _exchanges(op)
        if messages.any() and (size := op.result.dtype.itemsize)
    ]


def _exchanges(op: Operation) -> Iterator[tuple[str, str, Sent]]:
    """A dim whose size is known only at run time counts as 1."""
    if op.definition is ops.AGREE:
        fan_out = routes.fan_out(Mesh(op.attributes["mesh"]).size)
        yield "broadcast", "a condition", Sent(fan_out, fan_out)
    if op.definition not in (ops.RESHARD, ops.ROLL, ops.SPLICE):
        return
    shape = tuple(1 if n == DYNAMIC else n for n in op.attributes["shape"])
    tensor = f"{op.result.dtype}{list(op.attributes['shape'])}"
    if op.definition is ops.RESHARD:
        for step in routes.route(shape, ops.layout_of(op, "source"), ops.layout_of(op, "target")):
            yield step.name, f"{tensor} from {step.source} to {step.target}", step.sent
    else:
        yield "edge exchange", f"{tensor} along dim {op.attributes['axis']}", _halo(op, shape)


def _halo(op: Operation, shape: tuple[int, ...]) -> Sent:
    """For a roll by a shift that is not known yet, the most that it can be."""
    layout, axis = ops.layout_of(op), op.attributes["axis"]
    mesh, m, length = layout.mesh, layout.dims_mapping[axis], shape[axis]
    starts, ends = routes.bounds(shape, layout)
    across = np.prod(np.delete(ends - starts, axis, 0), axis=0)
    if op.definition is ops.SPLICE:
        runs, sizes = ops.runs_of(op), op.attributes["sizes"]
    elif (shift := number_of(op.operands[1])) is not None:
        runs, sizes = halos.roll_runs(length, shift), (length, length)
    else:
        held = across * (ends - starts)[axis] * (mesh.shape[m] > 1)
        return Sent(held, (2 + (length % mesh.shape[m] > 0)) * (held > 0))
    rows, messages = np.zeros((2, mesh.shape[m]), np.int64)
    for piece in halos.pieces(runs, sizes, length, mesh.shape[m]):
        if piece.sender != piece.receiver:
            rows[piece.sender] += len(piece.reads)
            messages[piece.sender] += 1
    part = np.indices(mesh.shape)[m].ravel()
    return Sent(rows[part] * across, messages[part] * (across > 0))
