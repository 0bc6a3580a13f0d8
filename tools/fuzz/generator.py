"""Writes a random Python function: nested loops and branches around the rows of the table."""

import ast
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tools.fuzz.operations import BROADCASTS, ROWS

_SIZES = [(1, 1), (2, 3), (4, 4), (5, 2), (8, 4), (11, 3), (33, 2), (40, 35), (70, 50), (2500, 2)]
_DTYPES = [["float64"]] * 4 + [["float32"], ["float32", "float64"]]
_FLOATS = "svwmd"
_DEEPEST = 3


class Case(NamedTuple):
    source: str
    """Defines `f`, a function from the arguments to one float."""
    arguments: list[Any]


class Variable(NamedTuple):
    name: str
    kind: str


Slots: TypeAlias = Sequence[tuple[str, str]]
"""The kind and the dtype of each value that a loop carries or a branch yields."""


def generate(seed: int, attempt: int = 0) -> Case:
    writer = _Writer(random.Random(f"{seed} {attempt}"))
    return with_arguments(writer.source(), writer.rng.choices(writer.dtypes, k=5), seed)


def with_arguments(source: str, dtypes: Sequence[str], seed: int) -> Case:
    """The first line of the source gives the sizes."""
    n, k = ast.literal_eval(source.partition("\n")[0].removeprefix("N, K = "))
    draw, shapes = np.random.default_rng([seed, n, k]), [(), (), (n,), (k,), (n, k)]
    pairs = zip(shapes, dtypes, strict=True)
    return Case(source, [draw.uniform(-1.5, 1.5, shape).astype(dtype) for shape, dtype in pairs])


def _names(variables: Sequence[Variable]) -> str:
    return "".join(f"{x.name}, " for x in variables).removesuffix(" ")


def _cast(values: Sequence[Variable], slots: Slots) -> str:
    pairs = zip(values, slots, strict=True)
    return "(" + " ".join(f'cast({x.name}, "{dtype}"),' for x, (_, dtype) in pairs) + ")"


class _Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.dtypes = rng.choice(_DTYPES)
        self.lines: list[str] = []
        self.scope: list[Variable] = []
        self.used: set[Variable] = set()
        self.depth = self.count = 0

    def source(self) -> str:
        n, k = self.rng.choice(_SIZES)
        self.line(f"N, K = {n}, {k}")
        parameters = [self.fresh(kind) for kind in "ssvwm"]
        with self.function("f", parameters):
            self.assign("i", f"xp.asarray({self.rng.randrange(5)})")
            self.assign("j", "xp.arange(K) * 3 % N")
            self.assign("b", f"less({parameters[0].name}, {parameters[1].name})")
            self.assign("d", parameters[self.rng.choice([2, 3])].name)
            made = len(self.scope)
            self.statements(self.rng.randint(1, 3))
            self.control()
            self.statements(self.rng.randint(0, 3))
            terms = [f"weigh({self.pick(_FLOATS).name})", *self.loose_ends(made)]
            self.line(f"return {' + '.join(terms)}")
        return "\n".join(self.lines) + "\n"

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def fresh(self, kind: str) -> Variable:
        self.count += 1
        return Variable(f"{kind}{self.count}", kind)

    def pick(self, kinds: str) -> Variable:
        """Mostly something recent, so that chains grow long."""
        fitting = [x for x in self.scope if x.kind in kinds]
        self.used.add(chosen := fitting[-1 - int(self.rng.expovariate(0.6)) % len(fitting)])
        return chosen

    def loose_ends(self, start: int) -> list[str]:
        """A number from most of the floats that nothing uses. The others stay dead."""
        unused = [x for x in self.scope[start:] if x.kind in _FLOATS and x not in self.used]
        return [f"weigh({x.name})" for x in unused if self.rng.random() < 0.85]

    def constant(self) -> str:
        return f"{self.rng.uniform(0.1, 0.9):.3f}"

    def assign(self, kind: str, expression: str) -> Variable:
        variable = self.fresh(kind)
        self.line(f"{variable.name} = {expression}")
        self.scope.append(variable)
        return variable

    @contextmanager
    def function(
        self, name: str, parameters: Sequence[Variable], state: Sequence[Variable] = ()
    ) -> Iterator[None]:
        self.line(f"def {name}({_names(parameters).rstrip(',')}):")
        outer, self.depth = len(self.scope), self.depth + 1
        if state:
            self.line(f"{_names(state)} = state")
        self.scope += [*parameters, *state]
        yield
        del self.scope[outer:]
        self.depth -= 1

    def statements(self, count: int) -> None:
        for _ in range(count):
            if self.depth <= _DEEPEST and self.rng.random() < 0.3 / self.depth:
                self.control()
            else:
                self.operation(_FLOATS + "ijb")

    def operation(self, results: str) -> Variable:
        """Apply a row whose result is of one of these kinds."""
        floats = "".join(kind for kind in results if kind in _FLOATS)
        row = self.rng.choice(
            [row for row in ROWS if row.result in results or (row.result == "x" and floats)]
        )
        x = self.pick(floats if row.result == "x" else _FLOATS)
        kinds = {"x": x.kind, "y": BROADCASTS[x.kind]}
        operands = [
            # Two vectors of kind d need not have one length.
            x if kind == "x" and x.kind == "d" else self.pick(kinds.get(kind, kind))
            for kind in row.operands
        ]
        expression = row.expression.format(*(x.name for x in operands), c=self.constant())
        return self.assign(x.kind if row.result == "x" else row.result, expression)

    def control(self) -> None:
        kinds = [self.rng.choice(_FLOATS)]
        kinds += self.rng.choices(_FLOATS + "si", k=self.rng.randrange(4))
        slots = [(kind, "int64" if kind == "i" else self.rng.choice(self.dtypes)) for kind in kinds]
        forms = [self.while_loop] * 3 + [self.cond] * 2 + [self.fori_loop, self.scan, self.call]
        targets, expression = self.rng.choice(forms)(self.fresh("g").name, slots)
        results = [self.fresh(kind) for kind in kinds]
        self.line(f"{targets.format(_names(results))} = {expression}")
        self.scope += results

    def values(self, slots: Slots, compute: float) -> list[Variable]:
        """One value for each slot: new, or else a swap, a capture or a duplicate."""
        chosen = [
            self.operation(kind) if self.rng.random() < compute else self.pick(kind)
            for kind, _ in slots
        ]
        self.used.update(chosen)
        return chosen

    def initial(self, slots: Slots) -> str:
        if self.rng.random() < 0.3:  # state that starts as a constant
            kind = slots[0][0]
            self.assign(kind, f"xp.full_like({self.pick(kind).name}, {self.constant()})")
        return _cast(self.values(slots, compute=0), slots)

    def body(self, slots: Slots) -> str:
        start = len(self.scope)
        self.statements(self.rng.randint(1, 3))
        first, *others = self.values(slots, compute=0.6)
        if terms := self.loose_ends(start):
            first = self.assign(first.kind, f"{first.name} * xp.cos({' + '.join(terms)})")
        return _cast([first, *others], slots)

    def state(self, slots: Slots) -> list[Variable]:
        return [self.fresh(kind) for kind, _ in slots]

    def while_loop(self, name: str, slots: Slots) -> tuple[str, str]:
        """It stops when a sum that depends on the data passes a limit, within five trips."""
        initial, clock, counter = self.initial(slots), self.fresh("s"), self.fresh("i")
        with self.function(name, [Variable("state", "-")], [clock, counter, *self.state(slots)]):
            after = self.body(slots)
            step = f"1 + 0.5 * xp.sin(weigh({self.pick(_FLOATS).name}))"
            self.line(f"return real({clock.name} + {step}), {counter.name} + 1, *{after}")
        limit = f"{self.rng.uniform(-0.3, 2.5):.3f}"
        start = f"(real(0), xp.asarray(0), *{initial})"
        return "_, _, {}", f"while_loop(lambda s: less(s[0], {limit}), {name}, {start})"

    def fori_loop(self, name: str, slots: Slots) -> tuple[str, str]:
        initial = self.initial(slots)
        trips = self.rng.choice([f"{self.pick('i').name} % 4", self.rng.randrange(5)])
        with self.function(name, [self.fresh("i"), Variable("state", "-")], self.state(slots)):
            self.line(f"return {self.body(slots)}")
        return "{}", f"fori_loop(0, {trips}, {name}, {initial})"

    def scan(self, name: str, slots: Slots) -> tuple[str, str]:
        initial, sequence = self.initial(slots), self.pick("vwmd")
        row = self.fresh("w" if sequence.kind == "m" else "s")
        with self.function(name, [Variable("state", "-"), row], self.state(slots)):
            self.line(f"return {self.body(slots)}, {self.pick('s').name}")
        self.scope.append(rows := self.fresh("d"))
        reverse = self.rng.random() < 0.3
        call = f"scan({name}, {initial}, {sequence.name}[:4], reverse={reverse})"
        return f"({{}}), {rows.name}", call

    def cond(self, name: str, slots: Slots) -> tuple[str, str]:
        condition = self.operation("b")
        for side in "ab":
            with self.function(name + side, []):
                self.line(f"return {self.body(slots)}")
        return "{}", f"cond({condition.name}, {name}a, {name}b)"

    def call(self, name: str, slots: Slots) -> tuple[str, str]:
        initial = self.initial(slots)
        with self.function(name, [Variable("state", "-")], self.state(slots)):
            self.line(f"return {self.body(slots)}")
        return "{}", f"checkpoint({name})({initial})"
