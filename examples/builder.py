"""A program made op by op: Newton's method for a square root, and its derivative."""

import pir
from executor import Executor

b = pir.Builder()
a = b.input("a", shape=(), dtype="float64")
with b.while_loop(a > 0, [a]) as loop:
    (y,) = loop.state
    better = (y + a / y) / 2
    loop.next(b.op("tensor.abs", better - y) > 1e-12, [better])
b.output("root", loop.results[0])

program = pir.differentiate(b.finish(), wrt=["a"])
print(program)
results = Executor(program).run({"a": 9.0})
print(results)
assert abs(results["grad_a"] - 1 / 6) < 1e-12
