"""Runs random loops over single elements and slices against plain Python.

    python -m tools.fuzz.loops [--seconds 1200] [--seed 0]

Most of the loops can run in vectors, or almost can: a trip reads its neighbour's element, two names
are views of one array, or an index leaves its range on the last trip. The value must be Python's,
and a fault must have Python's class and line and the interpreter's trip. The gradient must agree
with Python's own derivative, which a tiny imaginary step gives.
"""

import cmath
import itertools
import linecache
import math
import random
import traceback
import warnings
from types import SimpleNamespace

import numpy as np

import pir
from executor.native import shares
from pir.errors import ShapeError
from tools.fuzz import campaign, guard_pages

EXPECTED = ("ran", "failed alike")
_ENGINES = ("native", "interpreter")
_STEP = 1e-30
_PROLOGUE = """\
def f(x, m, keys, n):
    x, a, b, c = x.copy(), x * 0.5, np.zeros({size}), m * 0.25
    p = m[:, :3].copy()
    v, s, t, top, k = {view}, 0.0, 1.0, -9.0, 0
"""
_EPILOGUE = """\
    w = np.cos(np.arange({size}))
    s += (p * p * w[:, None]).sum()
    return (a * w).sum() + (b * w[::-1]).sum() + (c @ w * w).sum() + s + 0.5 * t + top + k
"""


class Writer:
    def __init__(self, rng):
        self.rng, self.size = rng, rng.choice([5, 12, 19, 32, 37, 41, 70])
        self.mischief = rng.choice([0, 0.03, 0.15])
        """How often it writes what keeps a loop from vectors, or makes it fail."""
        self.neighbours = rng.choice([0.1, 0.1, 0.9])
        self.slices = rng.choice([0.05, 0.1, 0.8])

    def source(self):
        view = self.rng.choice(["x", "x", "x", "a", "a[::-1]", "b[::-1]", "c[1]", "c[:, 2]"])
        loops = [line for _ in range(self.rng.randint(1, 2)) for line in self.loop([])]
        body = "".join(f"    {line}\n" for line in loops)
        return (_PROLOGUE + body + _EPILOGUE).format(size=self.size, view=view)

    def is_odd(self):
        return self.rng.random() < self.mischief

    def loop(self, counters):
        name, size = "ijl"[len(counters)], self.size
        ranges = [f"1, {size - 1}"] * 4 + [f"{size - 2}, 0, -1", "1, n - 1", f"1, {size - 1}, 2"]
        ranges += ["1, 4"]
        for outer in counters[-1:]:
            ranges += [f"1, {outer}", f"{outer} + 1, {size - 1}", f"{outer}, 0, -1"]
        if self.is_odd():
            ranges = [f"{size}", f"{size + 1}", "n", f"-3, {size - 1}", "0"]
        lines = self.block([*counters, name], 0)
        if self.rng.random() < 0.15:
            start, test = self.rng.choice([(1, f"< {size - 1}"), (2, "< n - 1"), (1, "<= 3")])
            header = [f"{name} = {start}", f"while {name} {test}:"]
            return [*header, *_indented([*lines, f"{name} += 1"])]
        return [f"for {name} in range({self.rng.choice(ranges)}):", *_indented(lines)]

    def block(self, counters, depth):
        count = self.rng.choice([1, 1, 2, 3])
        return [line for _ in range(count) for line in self.statement(counters, depth)]

    def statement(self, counters, depth):
        rng, term = self.rng, self.term(counters, 2)
        if len(counters) < 2 + (self.size < 20) and rng.random() < 0.35 - 0.25 * depth:
            use = rng.choice(["s += u * u * 0.01", f"b[{counters[-1]}] = u", "top = max(top, u)"])
            inner = self.loop(counters)
            summed = [*inner, f"    u += {self.term([*counters, 'ijl'[len(counters)]], 1)}"]
            return inner if "while" in inner[1] or rng.random() < 0.5 else ["u = 0.0", *summed, use]
        if depth < 2 and rng.random() < 0.2:
            i = rng.choice(counters)
            test = rng.choice([f"{self.read(counters, 'x')} > 0.1", f"{i} > 2", f"keys[{i}] % 2"])
            lines = [f"if {test}:", *_indented(self.block(counters, depth + 1))]
            other = ["else:", *_indented(self.block(counters, depth + 1))]
            return lines + other * (rng.random() < 0.4)
        if self.is_odd():
            odd = [f"t = 0.5 * t + {term}", f"s = {term} - s", "t = s * 0.01", f"t = {term}"]
            return [rng.choice([*odd, f"s += math.sqrt({self.read(counters, 'x')} + 0.9)"])]
        if rng.random() < 0.12:
            i, columns = self.index(counters), rng.sample(range(3), 3 - self.is_odd())
            return [f"p[{i}, {n}] += {self.term(counters, 1)}" for n in columns]
        if rng.random() < self.neighbours:
            i, name = self.index(counters), rng.choice("ab")
            near = lambda: f"{name}[{i}{rng.choice(['', '', ' - 1', ' + 1'])}]"  # noqa: E731
            forms = [
                "{} = 0.5 * {} + {}",
                "{} += 0.1 * math.sin({}) * {}",
                "{0} += {2}",
                "s += {} * {} * {}",
            ]
            return [x.format(near(), near(), term) for x in rng.choices(forms, k=rng.randint(1, 3))]
        if rng.random() < self.slices:
            return self.slice_statement(counters)
        target = self.read(counters, rng.choice("bbbccav"))
        plain = [f"s += {term}", f"s -= {term}", f"top = max(top, {term})", "k += 1"]
        plain += [f"t = min(t, {term})", f"s += math.log(2 + {self.read(counters, 'x')})"]
        return [rng.choice([*plain, *[f"{target} = {term}", f"{target} += 0.1 * {term}"] * 3])]

    def slice_statement(self, counters):
        """Its slices have one length, and often overlap what it writes."""
        rng, i, n = self.rng, self.rng.choice(counters), self.size
        windows = rng.choice(
            [
                [f":{i}", f":{i}", f"1 : {i} + 1", f"{n} - {i} :"],
                [f"{i}:", f"{i}:", f": {n} - {i}", f"{i} - 1 : -1"],
                [f"{i} + 1 :", f"{i} : -1"],
                [f"{i} - 1 : {i} + 1", f"{i} : {i} + 2", ":2"],
                [":", ":", "::-1"],
                [":"],
                [f"{i}::-1", f": {i} + 1"],
            ]
        )

        def line(names):
            name, window, k = rng.choice(names), rng.choice(windows), self.index(counters)
            key = rng.choice([f"{k}, {window}", f"{window}, {k}"]) if name in "mc" else window
            return f"{name}[{key}]" + "[::-1]" * (rng.random() < 0.1)

        p, q, target = line("xmmcca"), line("xmmcab"), line("cccbav")
        factor, element = self.term(counters, 0), self.read(counters, rng.choice("bcc"))
        forms = [
            [f"s += 0.01 * ({p} @ {q})"],
            [f"s += 0.01 * np.sum(np.sin({p}) * {q})"],
            [f"{element} -= 0.02 * ({p} @ {q})"],
            [f"{target} += 0.1 * {factor} * {p}"],
            [f"{target} = 0.5 * ({p} - {q})"],
            [f"{target} = {factor}"],
            [f"{target} *= 0.9"],
            [f"r = 0.5 * {p}", f"{element} = {factor}", f"{target} -= 0.1 * r"],
            [f"r = {p}.copy()", f"{element} += 0.1", f"s += 0.01 * (r @ {q})"],
        ]
        return rng.choice(forms)

    def term(self, counters, depth):
        rng = self.rng
        if not depth or rng.random() < 0.3:
            name = rng.choice("abcv" if self.is_odd() or rng.random() < 0.15 else "xxmm")
            return rng.choice([self.read(counters, name)] * 6 + [f"0.01 * {rng.choice(counters)}"])
        p, q = self.term(counters, depth - 1), self.term(counters, depth - 1)
        shapes = ["0.5 * ({} + {})", "0.4 * ({} - {})", "math.sin({}) * {}", "{} / (2 + ({}) ** 2)"]
        return rng.choice([*shapes, "math.tanh({} * {})"]).format(p, q)

    def read(self, counters, name):
        if name not in "mc":
            return f"{name}[{self.index(counters)}]"
        row, column = self.index(counters[:-1] or counters), self.index(counters)
        row, column = self.rng.choice([(row, column)] * 3 + [(column, row)])
        return self.rng.choice(["{}[{}, {}]"] * 4 + ["{}[{}][{}]"]).format(name, row, column)

    def index(self, counters):
        i = self.rng.choice([counters[-1]] * 4 + counters)
        if self.is_odd():
            return self.rng.choice([f"{i} + 2", f"{i} - 3", f"2 * {i}", f"-{i}", f"keys[{i}] - 1"])
        others = [f"{i} - 1", f"{i} + 1", f"keys[{i}]", f"{self.size - 1} - {i}", f"{i} // 2", "1"]
        return self.rng.choice([i] * 12 + others + [f"({i} + 3) % {self.size}", f"({i} + 1) % n"])


def _indented(lines):
    return [f"    {line}" for line in lines]


def _define(source, name, functions=math):
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"np": np, "math": functions, "__name__": "fuzzed"}
    exec(compile(source, name, "exec"), scope)
    return scope["f"]


def _slope(source, x, m, rest, way):
    """The derivative along `way`. NumPy orders complex numbers by their real parts first."""
    source = source.replace(f"np.zeros({len(x)})", f"np.zeros({len(x)}, complex)")
    names = ("sin", "tanh", "log", "sqrt")
    functions = {n: lambda z, n=n: np.complex128(getattr(cmath, n)(z)) for n in names}
    f = _define(source, "<complex>", SimpleNamespace(**functions))
    return f(x + _STEP * 1j * way[0], m + _STEP * 1j * way[1], *rest).imag / _STEP


def _outcome(f, arguments):
    try:
        return f(*(x.copy() if isinstance(x, np.ndarray) else x for x in arguments))
    except (IndexError, ValueError) as error:
        return error


def draw(seed):
    """The source of a function, the function, and its arguments."""
    writer = Writer(random.Random(seed))
    source, size, rng = writer.source(), writer.size, np.random.default_rng(seed)
    x, m = rng.uniform(-1, 1, size), rng.uniform(-1, 1, (size, size))
    arguments = (x, m, rng.integers(0, size, size), size + (rng.random() < writer.mischief))
    return source, _define(source, f"<loops {seed}>"), arguments


def check(seed):
    (source, f, arguments), rng = draw(seed), np.random.default_rng([seed, 1])
    x, m, name = *arguments[:2], f.__code__.co_filename
    wanted = _outcome(f, arguments)
    try:
        if isinstance(wanted, Exception):
            frames = traceback.extract_tb(wanted.__traceback__)
            line = next(frame.lineno for frame in frames if frame.filename == name)
            found, reference = (_outcome(pir.jit(f, engine=e), arguments) for e in _ENGINES)
            if not isinstance(reference, Exception):
                return "ran"  # the read that fails is not needed
            assert isinstance(found, type(reference)), found
            assert _told(found) == _told(reference), (found, reference)
            assert found.location.line == line or _may_be_dead(source, line), (found, line)
            return "failed alike"
        np.testing.assert_allclose(_outcome(pir.jit(f), arguments), wanted, 1e-9, 1e-9)
        with warnings.catch_warnings(action="ignore", category=pir.DerivativeWarning):
            value, slopes = pir.jit(pir.value_and_grad(f, (0, 1)))(*arguments)
        np.testing.assert_allclose(value, wanted, 1e-9, 1e-9)
        way = rng.normal(size=x.shape), rng.normal(size=m.shape)
        found = sum((slope * part).sum() for slope, part in zip(slopes, way, strict=True))
        np.testing.assert_allclose(found, _slope(source, x, m, arguments[2:], way), 1e-7, 1e-7)
    except Exception as error:
        error.add_note(f"seed {seed}:\n{source}")
        raise
    return "ran"


def _told(error):
    """The interpreter describes shapes that do not fit in NumPy's words."""
    if not isinstance(error, ShapeError):
        return str(error)
    return error.location, str(error).rpartition("(on trip")[2]


def _may_be_dead(source, line):
    """Whether a line only sets a scalar, which a later one may overwrite unread."""
    return source.splitlines()[line - 1].split()[0] in ("r", "t", "u", "s", "top", "if")


def fuzz(first):
    plain = shares.MIN_CYCLES, shares.MAX_OVERHEAD
    for seed in itertools.count(first):
        # As they are, these loops are too short to be shared among threads.
        shares.MIN_CYCLES, shares.MAX_OVERHEAD = plain if seed % 2 else (0, math.inf)
        try:
            yield check(seed)
        except Exception:
            yield traceback.format_exc(-2)


def main():
    options = campaign.argument_parser(__doc__).parse_args()
    guard_pages.install()
    campaign.run(fuzz(options.seed), EXPECTED, options.seconds)


if __name__ == "__main__":
    main()
