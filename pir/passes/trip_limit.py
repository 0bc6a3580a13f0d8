"""Makes a loop that runs too long an error, in the same way on every engine.

while c { ... }        becomes        n = 0; while c { assert(n < limit); ...; n += 1 }
"""

from collections.abc import Sequence

from pir.ir import Block, Builder, Operation, Program, Rewriter, Value, types_of
from pir.ir.types import INDEX


def limit_trips(program: Program, limit: int) -> Program:
    """Each run of each loop may take at most `limit` trips."""
    return _Limiter(limit).run(program)


class _Limiter(Rewriter):
    def __init__(self, limit: int) -> None:
        super().__init__(Builder())
        self.limit = limit

    def loop(self, op: Operation) -> Sequence[Value]:
        builder, message = self.builder, f"the loop has reached the limit of {self.limit} trips"

        def trip(body: Block, *state: Value) -> Sequence[Value]:
            builder.op("cf.assert", state[-1] < self.limit, message=message)
            return [*self.region(body, state[:-1]), state[-1] + 1]

        types = [*types_of(op.results), INDEX]
        return self.rebuild(op, [*self.map(op.operands), 0], trip, types)[:-1]
