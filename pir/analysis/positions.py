"""Where ops stand in their blocks, without a search for each question."""

from pir.ir import Operation


class Positions:
    """A block must not change once one of its ops has been asked about."""

    def __init__(self) -> None:
        self._known: dict[Operation, int] = {}

    def of(self, op: Operation) -> int:
        if op not in self._known:
            self._known.update((each, i) for i, each in enumerate(op.block.ops))
        return self._known[op]

    def between(self, first: Operation, stop: Operation) -> list[Operation]:
        """The ops from one up to a later one of the same block, which is left out."""
        return first.block.ops[self.of(first) : self.of(stop)]
