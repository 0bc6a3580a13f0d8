"""Write the program of a seed."""

import ast
import random
import re
import textwrap

from tools.fuzz.capture.features import FEATURES
from tools.fuzz.capture.grammar import CORE, names_in
from tools.fuzz.capture.world import Call, Program, writes_outside

PARAMETERS = ("a", "b", "x", "y", "n")
CALLS = 4


def program_of(seed):
    source = random.Random(seed)
    transform = source.choices(["jit", "value_and_grad", "jit(value_and_grad)"], [85, 6, 9])[0]
    while True:
        program = Writer(source).program(transform)
        # Only `jit` passes writes on to the caller's arrays.
        if transform == "jit" or not writes_outside(program):
            return program


class Writer:
    def __init__(self, source):
        self.random = source
        self.features = source.sample(FEATURES, source.choices(range(4), [8, 42, 38, 12])[0])
        self.budget = source.randint(2, 5)  # Statements, roughly. Tracing time goes with them.
        self.is_reckless = source.random() < 0.02  # It puts plain statements anywhere.
        self.depth = self.loops = self.handlers = self.fuels = 0
        self.has_returned = False

    def chance(self, share):
        return self.random.random() < share

    def has(self, part):
        return any(part in feature.rules for feature in self.features)

    def rule(self, part):
        owners = [feature for feature in self.features if part in feature.rules]
        if not owners or (part in CORE.rules and self.chance(0.45)):
            owners = [CORE]
        return self.random.choice(self.random.choice(owners).rules[part])

    def fill(self, text):
        """Replace each `$part` by the method of that name, or else by one of its rules."""

        def replace(match):
            margin, part = match[1] or "", match[2]
            filled = getattr(self, part)() if part in self.METHODS else self.fill(self.rule(part))
            return textwrap.indent(filled, margin)

        return re.sub(r"(?m)(^ +)?\$([a-z]+)", replace, text)

    METHODS = ("block", "body", "quiet", "value", "values", "small")

    def value(self):
        return f"{self.random.gauss(0, 1):.5f}"

    def values(self):
        return f"np.array([{', '.join(self.value() for _ in range(6))}])"

    def small(self):
        return str(self.random.randrange(6))

    def block(self):
        self.depth += 1
        lines = [self.statement()]
        while self.budget > 0 and self.chance(0.4):
            lines.append(self.statement())
        self.depth -= 1
        return "\n".join(lines)

    def body(self):
        self.loops += 1
        text = self.block()
        self.loops -= 1
        return text

    def quiet(self):
        self.handlers += 1
        text = self.block()
        self.handlers -= 1
        return text

    def statement(self):
        self.budget -= 1
        may_nest = self.depth < 3 and self.budget > 0
        is_untraced = not (self.depth or self.has_returned)
        weights = {
            "simple": 9,
            "assignment": 4 if self.has("number") else 1,
            "plain": 4 * (self.has("plain") and (is_untraced or self.is_reckless)),
            "stop": (3 if self.has("stop") else 0.4) * (not self.handlers or self.is_reckless),
            "jump": (2.5 if self.loops else 0.8) * (self.budget >= 0),
            "compound": (10 if self.has("compound") else 6) * may_nest,
            "loop": 5 * may_nest,
        }
        kind = self.random.choices(list(weights), list(weights.values()))[0]
        if kind in ("jump", "loop"):
            return getattr(self, kind)()
        return self.fill(self.rule(kind))

    def jump(self):
        jump = self.random.choice(["break", "continue"] * 2 * bool(self.loops) + ["return RESULT"])
        self.has_returned |= jump.startswith("return")
        return self.fill(f"if $test:\n    $simple\n    {jump}")

    def loop(self):
        text = self.rule("loop")
        if "$fuel" in text:
            self.fuels += 1
            text = f"$fuel = 0\n{text}".replace("$fuel", f"fuel{self.fuels}")
        return self.fill(f"{text}\nelse:\n    $simple" if self.chance(0.12) else text)

    def program(self, transform):
        features, statements = [CORE, *self.features], []
        while self.budget > 0:
            statements.append(self.statement())
        body = "\n".join([*statements, "return RESULT"])

        local, names = _needed([p for f in features for p in f.local], names_in(body) | {"x"})
        results = [text for f in features for text in f.results if names_in(text) - {"np"} <= names]
        if transform == "jit":
            result = f"({', '.join(results)},)"
        else:
            result = f"sum([{', '.join(f'np.sum({text})' for text in results)}], 0.0)"
            copies = [f"{name} = {name}.copy()" for name in "ab" if name in names]
            local = copies + local
        body = "\n".join([*local, body.replace("RESULT", result)])

        pieces = [piece for feature in features for piece in feature.world]
        defined = {piece.owner for piece in pieces}
        if assigned := _assigned(body) & defined:
            body = f"global {', '.join(sorted(assigned))}\n{body}"
        world, names = _needed(pieces, names_in(body) | {"np"})
        head = f"def function({', '.join(PARAMETERS)}):"
        text = "\n".join([*world, head, textwrap.indent(body, "    "), ""])

        changes = [text for feature in features for text in feature.changes]
        changes = [text for text in changes if names_in(text.replace("$", "_")) & defined <= names]
        arrays = [name for name in ("field", "grid", "mirror") if name in names]
        calls = [self.call(changes if k else [], arrays) for k in range(CALLS)]
        return Program(text, tuple(calls), transform)

    def call(self, changes, arrays):
        count = self.random.choices(range(3), [40, 45, 15])[0] if changes else 0
        both = "$values, $values"
        if self.chance(0.05):
            both = "*[$values] * 2"
        elif arrays and self.chance(0.1):
            both = f"{self.random.choice(arrays)}, $values"
        made = tuple(self.fill(self.random.choice(changes)) for _ in range(count))
        return Call(made, self.fill(f"{both}, $value, $value, $small"))


def _needed(pieces, names):
    """The text of the pieces that the names lead to, and all the names on the way."""
    while True:
        chosen = [piece for piece in pieces if piece.owner in names]
        wider = names.union(*(piece.names for piece in chosen))
        if wider == names:
            return [piece.text for piece in chosen], names
        names = wider


def _assigned(text):
    names = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
