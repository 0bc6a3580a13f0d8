"""Writes to a few parts of a large argument, without a copy of the rest.

    b = index_set(a, x, i); output(b)        becomes        output(x); output(i)

The caller makes the write once the program has ended, so a call that raises still writes nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from pir.analysis.dependence import indices_of
from pir.dialects.tensor.elementwise import where
from pir.dialects.tensor.indexing import INDEX, INDEX_SET
from pir.dialects.tensor.shapes import apply
from pir.dialects.tensor.subscripts import key_of, select
from pir.ir import Builder, Operation, Program, Rewriter, Value
from pir.ir.program import parameters, results

_MIN_SIZE, _MAX_WRITES = 2048, 16


class Patch(NamedTuple):
    """Some outputs of a program: new elements, and then the operands of their subscript."""

    array: int
    """Which of the inputs it is written to."""
    at: str

    def take(self, outputs: Iterator[Any]) -> tuple[Any, Any]:
        new = next(outputs)
        if self.at == "...":
            return ..., new
        return key_of(self.at, [next(outputs) for _ in range(self.at.count("?"))]), new


def as_patches(program: Program, written: Sequence[int]) -> tuple[Program, list[Patch]]:
    """`written` has the inputs whose new values are the last outputs. Those become patches."""
    inputs, outputs = parameters(program), results(program)
    kept = outputs[: len(outputs) - len(written)]
    finals = dict(zip(written, outputs[len(kept) :], strict=True))
    chains = {i: _writes(inputs[i], final) for i, final in finals.items()}
    if not any(chains.values()):
        return program, [Patch(i, "...") for i in written]
    copy = _Unwriter({write.result: inputs[i] for i in chains for write in chains[i]})
    for op in program.block.ops:
        if op.definition.port is None or op.definition.port.is_input:
            copy.visit(op)
    patches = []
    for i, chain in chains.items():
        patches += [Patch(i, write.attributes["at"]) for write in chain] or [Patch(i, "...")]
        kept += [x for write in chain for x in write.operands[1:]] or [finals[i]]
    for n, x in enumerate([*copy.map(kept), *copy.checks]):
        copy.builder.output(f"out{n}", x)
    return Program(copy.builder.root), patches


def _writes(array: Value, final: Value) -> list[Operation]:
    """The writes that make `final` of `array`, if they are few and cover at most its size."""
    chain: list[Operation] = []
    while (write := final.made_by(INDEX_SET)) and len(chain) < _MAX_WRITES:
        final, chain = write.operands[0], [write, *chain]
    size = sum(write.operands[1].tensor.size for write in chain)
    return chain if final is array and array.tensor.size >= max(size, _MIN_SIZE) else []


class _Unwriter(Rewriter):
    """Leaves the writes with as few users as it can, so that they are dead."""

    def __init__(self, arrays: Mapping[Value, Value]) -> None:
        super().__init__(Builder())
        self._arrays = arrays
        """For the result of each write, the input that it is a version of."""
        self.checks: list[Value] = []
        """Reads that fail where the writes would."""

    def copy(self, op: Operation) -> Sequence[Value]:
        if op.definition is INDEX and op.operands[0] in self._arrays and indices_of(op):
            return [self._element(op, op.operands[0])]
        if op.definition is INDEX_SET and op.result in self._arrays:
            key = key_of(op.attributes["at"], op.operands[2:])
            if select(key, op.result.ndim).points:
                self.checks.append(self._read(op, self._arrays[op.result], op.operands[2:]))
        return super().copy(op)

    def _read(self, access: Operation, x: Value, indices: Sequence[Value]) -> Value:
        return apply("index", *self.map([x, *indices]), **access.attributes)

    def _element(self, read: Operation, version: Value) -> Value:
        """What the last write to this element wrote, or else what was there before."""
        write = version.op if version in self._arrays else None
        if write is None or not (places := indices_of(write)):
            return self._read(read, version, read.operands[1:])
        axes = zip(indices_of(read) or (), places, version.shape, strict=True)
        is_same = reduce(and_, [(self._index(i) - self._index(j)) % n == 0 for i, j, n in axes])
        new, before = self.values[write.operands[1]], self._element(read, write.operands[0])
        return where(is_same, new, before)

    def _index(self, index: Value | int) -> Value:
        return self.builder.constant(index) if isinstance(index, int) else self.values[index]
