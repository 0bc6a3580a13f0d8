"""What random programs are made of. To cover another op, add a row.

A row is the kind of its result, the kinds of its operands, and a Python expression. The kinds:

    s  a float            v  a vector of N floats     w  a vector of K floats
    m  an N x K matrix    d  a vector of floats whose length is known only at run time, never 0
    i  an integer >= 0    j  a vector of K indices below N         b  a boolean
    x  any one kind of floats, the same throughout the row
    y  the kind of x, or one that broadcasts to it

`{c}` is a random constant. An expression should be defined for all operands, and keep values of
about 1 at about 1. `oracle.py` and `extended.py` define the names that it may use. Compare floats
with `less`.
"""

from typing import NamedTuple


class Row(NamedTuple):
    result: str
    operands: str
    expression: str


_TABLE = """
x  xy   {0} + {1}
x  xy   {1} - {0}
x  xy   {0} * {1}
x  xx   {0} * {1} + {c}
x  x    {c} * {0}
x  x    -{0}
x  xy   {0} / (1.5 + {1} * {1})
x  x    {0} ** 2 - {c}
x  xy   (1.5 + xp.sin({0})) ** xp.tanh({1})
x  x    xp.sin({0})
x  x    xp.cos({0})
x  x    xp.tanh({0})
x  x    xp.exp(-{0} * {0})
x  x    xp.expm1(xp.sin({0}))
x  x    xp.log(1.25 + {0} * {0})
x  x    xp.log1p({0} * {0})
x  x    xp.sqrt(0.5 + {0} * {0})
x  x    xp.atan({0})
x  x    xp.asinh({0})
x  xy   xp.atan2({0}, 2 + xp.sin({1}))
x  xy   xp.hypot({0}, 2 + xp.sin({1}))
x  x    xp.abs({0} + {c})
x  xy   xp.maximum({0}, {1} + {c})
x  xy   xp.minimum({1} + {c}, {0})
x  xy   xp.where(less({0}, {1} + {c}), {0}, {1} * {c})
x  x    xp.where(less({c}, {0}), xp.log(1 + xp.sqrt(xp.abs({0} - {c}) + 1)), {0})
x  x    xp.where(less(0.25, {0}), xp.log(xp.sqrt({0})), {0})
x  bxy  xp.where({0}, {1}, {2})
x  xy   {0} * stop_gradient({1})
x  xi   {0} * xp.cos(real({1}))

s  x    xp.mean({0})
s  x    weigh({0})
s  v    xp.max({0})
s  d    xp.min({0})
v  m    xp.mean({0}, axis=1)
w  m    xp.sum({0}, axis=0) / N
w  m    xp.max({0}, axis=0)
m  m    {0} - xp.mean({0}, axis=1, keepdims=True)

s  vv   {0} @ {1} / N
v  mw   {0} @ {1} / K
w  vm   {0} @ {1} / N
m  mmm  {0} @ ({1}.T @ {2}) / (N * K)
m  vw   {0}[:, None] * {1}

s  vi   {0}[{1} % N]
s  di   {0}[{1} % {0}.shape[0]]
s  d    {0}[-1]
s  mii  {0}[{1} % N, -1 - {2} % K]
w  mi   {0}[{1} % N]
v  mi   {0}[:, {1} % K]
w  vj   {0}[{1}]
v  v    {0}[::-1]
v  vis  set_at({0}, {1} % N, {2})
v  vis  add_at({0}, {1} % N, {2})
v  vjw  set_at({0}, {1}, {2})
v  vjw  add_at({0}, {1}, {2})
v  vs   set_at({0}, slice(None, None, 2), {1})
m  miw  set_at({0}, {1} % N, {2})
m  miv  add_at({0}, (slice(None), {1} % K), {2})
d  dis  set_at({0}, {1} % {0}.shape[0], {2})

v  vi   xp.roll({0}, {1})
m  m    xp.roll({0}, -1, 1)
d  d    xp.roll({0}, 1)
m  m    xp.reshape({0}.T, (N, K))
m  w    xp.broadcast_to({0}, (N, K))
v  vs   xp.concat([{0}[1:], {1}[None]])
d  ds   xp.concat([{0}, {1}[None]])
d  dw   xp.concat([{1}, {0}[::2]])
d  vi   {0}[: 1 + {1} % N]
d  ss   xp.stack([{0}, {1}])
d  dd   xp.mean({0}[:, None] * {1}[:7], axis=1)
d  d    {0} * {0}[::-1]
d  si   {0} * xp.sin(real(xp.arange(1 + {1} % 40)))

x  x    xp.special.erf(xp.sin({0})) - xp.special.erfc(xp.cos({0}))
x  x    xp.special.erfinv(0.75 * xp.sin({0}))
x  x    xp.special.gammaln(2 + xp.sin({0}))
x  x    xp.special.expit({0})
x  xy   xp.logaddexp({0}, {1}) - 1
s  x    xp.special.logsumexp({0}) / 4
m  m    xp.special.softmax({0}, 0)
s  x    xp.prod(1 + xp.sin({0}) / xp.astype(xp.asarray(xp.size({0})), {0}.dtype))
m  m    xp.cumsum({0}, 0) / N
d  d    xp.cumprod(xp.cos({0}))
v  v    xp.sort({0} + xp.sin(real(xp.arange(N))))
i  v    xp.argmax({0} + xp.sin(real(xp.arange(N))))
i  ji   xp.searchsorted(xp.cumsum({0}), {1})
d  vs   xp.concat([{0}[less({c}, {0})], {1}[None]])
m  m    xp.pad({0}, 1, "reflect")[2:, :-2]
m  mi   xp.tril({0}, {1} % K) + xp.eye(N, K, dtype={0}.dtype)
v  mmv  xp.einsum("ij,kj,k->i", {0}, {1}, {2}) / (N * K)
v  vi   {0} * xp.noise({1}, {0})

w  mw   xp.linalg.solve(xp.definite({0}), {1})
w  mw   xp.linalg.solve_triangular(xp.definite({0}), {1})
w  mw   xp.linalg.cholesky(xp.definite({0})) @ {1} / K
s  m    xp.linalg.det(xp.definite({0}) * (2 / K)) ** (1 / K)
s  m    xp.linalg.slogdet(xp.definite({0}))[1] / K
w  m    xp.sin(xp.linalg.eigvalsh(xp.definite({0})))
w  m    xp.sin(xp.linalg.svdvals(xp.triu(xp.definite({0}))))
w  m    xp.mean(xp.linalg.qr(xp.definite({0}), "r") ** 2, axis=1) / K
s  mm   weigh(xp.nn.conv2d({0}[None, None], {1}[None, None, :2, :2], padding=1))
m  m    xp.nn.avg_pool2d({0}[None, None], 3, 1, 1)[0, 0]
s  mm   weigh(xp.nn.pixel_shuffle(xp.stack([{0}, {1}, -{0}, {0}])[None], 2))

i  ii   ({0} + {1}) % 11
i  i    ({0} * 3 + 1) // 2 % 13
i  d    {0}.shape[0] + xp.asarray(0)
i  b    xp.astype(xp.asarray({0}), "int32") + 1
i  j    xp.astype(xp.sum(xp.astype({0} % 5, "uint8")) % 7, "int64")
j  ji   ({0} * 2 + {1}) % N
b  ss   less({0}, {1} + {c})
b  ii   {0} < {1}
b  bb   xp.logical_xor({0}, {1})
b  v    xp.any(less(1 + {c}, {0}))
"""

ROWS = [Row(*line.split(maxsplit=2)) for line in _TABLE.splitlines() if line]

BROADCASTS = {"s": "s", "v": "vs", "w": "ws", "m": "mws", "d": "s"}
"""What `y` may be, for each `x`."""
