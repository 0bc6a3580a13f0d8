"""Checks the ops of docs/contributing.md. `test_adding_an_op.py` runs it on a patched source."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import pir
import pir.numpy as xp
from executor.native.fusion.schedule import schedule
from executor.native.program import write_program
from pir.distributed import plan
from pir.tracing.tracer import apply

REFERENCES = {
    "cumulative_max": lambda x: np.maximum.accumulate(x, -1),
    "log_sum_exp": lambda x: np.log(np.exp(x).sum(-1)),
}
XS, DIRECTION = np.random.default_rng(0).normal(size=(2, 3, 5, 37))


def check(name, reference):
    def function(x):
        return apply(name, x * 2 + 1, axis=-1)

    def loss(x):
        return xp.sum(xp.sin(function(x)))

    def everything(xs):
        tangent = pir.jvp(loss, (xs,), (DIRECTION,))[1]
        return function(xs), pir.vmap(function)(xs), pir.grad(loss)(xs), tangent

    wanted = reference(XS * 2 + 1)
    ahead, behind = (np.sin(reference((XS + h * DIRECTION) * 2 + 1)).sum() for h in (1e-6, -1e-6))
    for engine in "interpreter", "native":
        value, mapped, gradient, tangent = pir.jit(everything, engine=engine)(XS)
        assert_allclose([value, mapped], [wanted] * 2, 1e-13)
        assert_allclose([np.vdot(gradient, DIRECTION), tangent], (ahead - behind) / 2e-6, 1e-6)

    # It is batched, fused with the ops before it, and has no call back into Python.
    program = pir.trace(pir.vmap(function), XS)
    assert not any(op.is_loop for op in program.block.walk())
    steps = schedule(op for op in program.block.ops if op.operands and op.results)
    assert len(steps) == 1
    assert "callbacks" not in {what for _, what in write_program(program, metered=True).meters}

    on_shards = partial(pir.jit, engine="interpreter")
    for mapping in [-1, 0, -1], [-1, -1, 0]:
        x = pir.shard(XS, pir.Mesh(2), mapping)
        assert_allclose(on_shards(function)(x).numpy(), wanted, 1e-13)
        assert_allclose(on_shards(pir.grad(loss))(x).numpy(), gradient, 1e-10, 1e-13)
        # Only a cut of the axis that it works along costs an exchange.
        assert bool(plan(function, x).moves) == (mapping[-1] == 0)


if __name__ == "__main__":
    for name, reference in REFERENCES.items():
        check(name, reference)
        print(name)
