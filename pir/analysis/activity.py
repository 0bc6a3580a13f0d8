"""Which values a derivative passes through, in either mode.

A value is varied if it depends on an input, and active if an output also depends on it. The first
is solved forward and the second backward. Both are fixed points over a loop's state: a value that
starts as a constant can become active on any trip.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from pir.analysis.dataflow import Analysis
from pir.dialects.cf.lists import LENGTH, has_cotangent
from pir.dialects.cf.rules import ROOT
from pir.dialects.tensor.indexing import INDEX, INDEX_SET, have_one_key
from pir.dialects.tensor.shapes import DIM, SIZE
from pir.ir import Function, Operation, Value
from pir.ir.core import with_callees
from pir.ir.definition import no_gradient
from pir.ir.regions import bodies, conditions
from pir.ir.types import Type


class _Dependence(NamedTuple):
    """One meaning of "depends on"."""

    sources: Callable[[Operation], Sequence[Value]]
    """What an op's results depend on, other than by the edges of its regions."""
    passes_through: Callable[[Type], bool]


def _operands(op: Operation) -> Sequence[Value]:
    if not op.regions:
        return op.operands
    # A root is found from its operand, but is defined by what its residual captures.
    return [*(() if op.definition is ROOT else op.operands), *op.regions[0].captures()]


def _differentiable_sources(op: Operation) -> Sequence[Value]:
    return () if op.definition.vjp is no_gradient or bodies(op) else _operands(op)


def _all_sources(op: Operation) -> Sequence[Value]:
    if bodies(op):
        return conditions(op)
    if write := _write_read_by(op):
        return write.operands[1:]
    return () if op.definition in (DIM, SIZE, LENGTH) else _operands(op)


def _write_read_by(op: Operation) -> Operation | None:
    """The write whose very places an op reads, which hides what was there before."""
    write = op.operands[0].made_by(INDEX_SET) if op.definition is INDEX else None
    return write if write and have_one_key(op, write) else None


_BY_DERIVATIVE = _Dependence(_differentiable_sources, has_cotangent)
_BY_VALUE = _Dependence(_all_sources, lambda type: True)


def active_values(
    ops: Sequence[Operation], inputs: Iterable[Value], outputs: Iterable[Value]
) -> set[Value]:
    return _Active(_Varied(_BY_DERIVATIVE, ops, inputs), ops, outputs).values


def dependent_values(
    ops: Sequence[Operation], inputs: Iterable[Value], outputs: Iterable[Value]
) -> set[Value]:
    """The values by which the inputs' elements reach the outputs, with a derivative or not."""
    return _Active(_Varied(_BY_VALUE, ops, inputs), ops, outputs).values


def positions_in(values: Sequence[Value], chosen: Container[Value]) -> tuple[int, ...]:
    return tuple(i for i, value in enumerate(values) if value in chosen)


class _Varied(Analysis[int]):
    """Non-zero for a varied value. In a function, bit `i` says that it depends on parameter `i`.

    So what a function yields is its summary, which each call applies to its own operands.
    """

    follows_calls = False

    def __init__(
        self, dependence: _Dependence, ops: Sequence[Operation], inputs: Iterable[Value]
    ) -> None:
        super().__init__(0)
        self.dependence = dependence
        called = with_callees(op.callee for outer in ops for op in outer.walk() if op.callee)
        unknown = [function for function in called if dependence not in function.summaries]
        self.facts.update(dict.fromkeys(inputs, 1))
        for function in unknown:
            self.facts.update((x, 1 << i) for i, x in enumerate(function.body.arguments))
        self.solve([*(op for function in reversed(unknown) for op in function.body.body), *ops])
        for function in unknown:
            function.summaries[dependence] = self._summary(function)

    def _summary(self, function: Function) -> Sequence[int]:
        known: Sequence[int] | None = function.summaries.get(self.dependence)
        return [self[x] for x in function.body.yielded] if known is None else known

    def dependences(self, op: Operation) -> Iterator[tuple[Sequence[Value], Sequence[Value]]]:
        """Groups of sources, each with the results that depend on them."""
        if op.callee is None:
            yield self.dependence.sources(op), op.results
            return
        for result, bits in zip(op.results, self._summary(op.callee), strict=True):
            yield [x for i, x in enumerate(op.operands) if bits >> i & 1], [result]

    def transfer(self, op: Operation) -> None:
        for sources, results in self.dependences(op):
            if bits := reduce(or_, map(self.__getitem__, sources), 0):
                for result in results:
                    self.update(result, bits)

    def join(self, node: Value, old: int, new: int) -> int:
        return old | new if self.dependence.passes_through(node.type) else old


class _Active(Analysis[bool]):
    is_backward = True
    follows_calls = False

    def __init__(self, varied: _Varied, ops: Sequence[Operation], outputs: Iterable[Value]) -> None:
        super().__init__(False)
        self._varied = varied
        for output in outputs:
            self.update(output, True)
        self.values: set[Value] = set(self.solve(ops).facts)

    def transfer(self, op: Operation) -> None:
        if any(map(self.__getitem__, op.results)):
            for sources, results in self._varied.dependences(op):
                for source in sources if any(map(self.facts.get, results)) else ():
                    self.update(source, True)

    def join(self, node: Value, old: bool, new: bool) -> bool:
        return old or (new and node in self._varied.facts)
