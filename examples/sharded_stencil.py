"""Heat spreads over a plate that is cut in two by rows, until its hottest point has cooled.

python examples/sharded_stencil.py                 two ranks as threads
mpiexec -n 2 python examples/sharded_stencil.py    two ranks as processes
"""

import numpy as np

import pir
import pir.numpy as xp


def unevenness(u, rate):
    def step(u):
        around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
        return u + rate * (around - 4 * u)

    return xp.var(pir.while_loop(lambda u: xp.max(u) > 0.6, step, u))


plate, rate = np.random.default_rng(0).random((64, 48)), np.full((64, 48), 0.1)
gradient = pir.jit(pir.grad(unevenness, argnums=1))

mesh = pir.Mesh((2,))
sharded = gradient(pir.shard(plate, mesh, [0, -1]), pir.shard(rate, mesh, [0, -1]))
print("the gradient has shape", sharded.shape, "and is cut as", sharded.dims_mapping)
assert np.allclose(sharded.numpy(), gradient(plate, rate), rtol=1e-9, atol=1e-15)
