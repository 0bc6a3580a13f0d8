"""Random Python functions, run by Python and by pir.

    python -m tools.fuzz.capture [FIRST] [COUNT] [ENGINE]

A function may be refused where its aliasing depends on the data. It may never give another
result, other writes to its arguments, other printed lines or another exception.
"""

import contextlib
import io
import linecache
import math
import random
import sys
import textwrap

import numpy as np

import pir
from pir.errors import UnsupportedError

FLOATS, INTS, ARRAYS = ("x", "y", "z", "d['p']", "o.q"), ("i", "j", "n"), ("a", "b", "c")
SIZE = 6
HEAD = """\
def helper(v, s):
    for e in v:
        if e > s:
            return e - s
    v[0] = math.cos(s)
    return s

def function(a, b, x, y, n):
    z, i, j, c, xs, m = 0, 0, 1, np.zeros(6), [0.5], None
    d, o = {'p': 1}, type('Box', (), {})()
    o.q = x
"""
TAIL = "    return x, y, z, i, j, n, a, b, c, d['p'], o.q, np.array(xs), 0.5 if m is None else m\n"


class Writer:
    def __init__(self, seed):
        self.random, self.loops, self.count = random.Random(seed), 0, 0

    def pick(self, *options):
        """One of the options, with each {part} in it filled by the method of that name."""
        return self.random.choice(options).format_map(self)

    def __getitem__(self, part):
        return getattr(self, part)()

    def float(self):
        return self.pick(*FLOATS)

    def int(self):
        return self.pick(*INTS)

    def array(self):
        return self.pick(*ARRAYS)

    def index(self):
        return self.pick("{int} % 6", "-1", "2", "({int} + {int}) % 6 - 3", "0")

    def atom(self):
        return self.pick("{float}", "{float}", "{array}[{index}]", "0.75", "{int}", "xs[-1]", "2")

    def number(self):
        return self.pick(
            "{atom}", "{atom} - {atom}", "math.sin({atom} * {atom})", "np.tanh({atom} + {atom})",
            "({atom} if {test} else {atom})", "min({atom}, {atom})", "max({array})", "abs({atom})",
            "{array}[: {index}].sum() / 6", "sum(e / 8 for e in {array} if e > {atom})",
            "helper({array}, {atom})", "sum(xs) / len(xs)", "({atom} or {atom})",
        )  # fmt: skip

    def test(self):
        return self.pick(
            "{atom} < {atom} + 0.013", "{int} % 2", "{int} > {int}", "not {test}", "m is None",
            "({test} and {test})", "({test} or {test})", "-0.31 < {atom} <= 0.62",
            "{int} in (1, 3)", "any(e > 0.9 for e in {array})",
        )  # fmt: skip

    def simple(self):
        return self.pick(
            "{float} = {number}", "{float} = {number}", "{float} += {number}",
            "{float}, {float} = {atom}, {atom}", "{int} = ({int} * 3 + {int} + 1) % 7",
            "{int} += 1",
            "{array}[{index}] = {number}", "{array}[{index}] -= {number}", "{array} *= 0.875",
            "{array}[{index} :] = {atom}", "{array}[1:] += {array}[:-1] / 4", "{array} = {array}",
            "{array} = np.sin({array}) + {atom}", "a, c = c, a", "b, c = c, b", "m = {atom}",
            "{array}[{array} > 0.4] = {atom}", "np.cos({array}, out={array})",
            "xs.append({number})",
            "{array} = {array}.copy()", "v = {array}[1:5]; v[{int} % 4] = {atom}",
            "{array}.reshape(2, 3).T[1] = {atom}", "print('at', {int})", "{array} = {array}[::-1]",
            "assert {atom} < 6.1", "xs[{int} % len(xs)] = {atom}",
        )  # fmt: skip

    def block(self, depth):
        lines = [self.statement(depth) for _ in range(self.random.randint(1, 3))]
        return textwrap.indent("\n".join(lines), "    ")

    def statement(self, depth):
        kind = self.random.random()
        if depth == 0 or kind < 0.35:
            return self.simple()
        if kind < 0.5:
            jumps = ["break", "continue"] * 2 * bool(self.loops) + [TAIL.strip()]
            return f"if {self.test()}:\n    {self.simple()}\n    {self.random.choice(jumps)}"
        if kind < 0.7:
            heads = [f"if {self.test()}:", f"elif {self.test()}:", "else:"]
            heads = heads[:1] + [head for head in heads[1:] if self.random.random() < 0.4]
            return "\n".join(f"{head}\n{self.block(depth - 1)}" for head in heads)
        return self.loop(depth)

    def loop(self, depth):
        self.count += 1
        fuel = f"fuel{self.count}"
        head = self.pick(
            "for {int} in range(5):", "for {int} in range({int} % 4):", "for z in {array}:",
            "for j in range(n % 5, -1, -2):", "for i, y in enumerate(reversed({array})):",
            "for x, y in zip({array}, {array}[1:]):", "for z in (0.25, {atom}):",
            f"{fuel} = 0\nwhile {fuel} < 4 and {{test}}:\n    {fuel} += 1",
            f"{fuel} = 0\nwhile True:\n    if ({fuel} := {fuel} + 1) > {{int}} % 3: break",
        )  # fmt: skip
        self.loops += 1
        text = f"{head}\n{self.block(depth - 1)}"
        self.loops -= 1
        return f"{text}\nelse:\n{self.block(0)}" if self.random.random() < 0.2 else text


def source_of(seed):
    writer = Writer(seed)
    return f"{HEAD}{writer.block(3)}\n{writer.block(2)}\n{TAIL}"


def _outcome(function, seed, round):
    rng = np.random.default_rng([seed, round])
    a, b = rng.normal(size=SIZE), rng.normal(size=SIZE)
    args = a, a if round == 2 else b, *rng.normal(size=2).tolist(), int(rng.integers(6))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            numbers = [*function(*args), a, b]
        except AssertionError:
            return None, printed.getvalue()
    return np.concatenate([np.ravel(x) for x in numbers]), printed.getvalue()


def agrees(seed, engine):
    """True if pir gave what Python did, and False if it refused. Anything else raises."""
    text, file = source_of(seed), f"<random {seed}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace = {"np": np, "math": math, "__name__": "random_function"}
    exec(compile(text, file, "exec"), namespace)
    compiled = pir.jit(namespace["function"], engine=engine)
    for round in range(3):
        wanted, lines = _outcome(namespace["function"], seed, round)
        try:
            found, our_lines = _outcome(compiled, seed, round)
        except UnsupportedError as error:
            if "share memory" not in str(error):
                raise
            return False
        assert our_lines == lines and (found is None) == (wanted is None), text
        if wanted is not None:
            np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-10, err_msg=text)
    return True


def main(first="0", count="100", engine="native"):
    outcomes = {True: 0, False: 0, None: 0}
    for seed in range(int(first), int(first) + int(count)):
        try:
            outcomes[agrees(seed, engine)] += 1
        except Exception as error:
            outcomes[None] += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
    print("{} agreed, {} were refused, {} failed".format(*outcomes.values()))
    return int(outcomes[None] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
