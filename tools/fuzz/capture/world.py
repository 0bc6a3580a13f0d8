"""A program, and one loaded copy of it."""

import contextlib
import contextvars
import io
import itertools
import linecache
import logging
import sys
import types
import warnings
from typing import NamedTuple

import numpy as np

import pir
from tools.fuzz.capture.state import MODULE, leaves

_NUMBERS = itertools.count()


class Call(NamedTuple):
    """Statements to run in the module first, and the source of the arguments."""

    changes: tuple[str, ...]
    arguments: str


class Program(NamedTuple):
    """A module that defines `function`, its calls, and what pir is to make of it."""

    source: str
    calls: tuple[Call, ...]
    transform: str

    def __str__(self):
        gradient = "pir.value_and_grad(function, 2)"
        made = {"jit": "pir.jit(function)", "value_and_grad": gradient}
        lines = [self.source.rstrip(), "", "import pir"]
        lines.append(f"fast = {made.get(self.transform, f'pir.jit({gradient})')}")
        for call in self.calls:
            lines += [*call.changes, f"fast({call.arguments})"]
        return "\n".join(lines)


class Outcome(NamedTuple):
    result: object
    error: Exception | None
    output: str
    """Printed text, warnings and log records, in the order in which they came."""
    ran_plain: bool


def is_intended(error):
    return type(error) is AssertionError or str(error).startswith("stop")


class World(contextlib.AbstractContextManager):
    def __init__(self, program):
        self.file = f"<program {next(_NUMBERS)}>"
        self.module, self.context = types.ModuleType(MODULE), contextvars.copy_context()
        self.names, self.source = vars(self.module), program.source
        self.module.__file__ = self.file  # A module that has none counts as built in.

    def __enter__(self):
        lines = self.source.splitlines(keepends=True)
        self.run(exec, compile(self.source, self.file, "exec"), self.names)
        linecache.cache[self.file] = len(self.source), None, lines, self.file
        return self

    def __exit__(self, *error):
        linecache.cache.pop(self.file, None)

    def run(self, function, *args):
        """Call with this world's context variables, and its modules there to be imported."""
        modules = {MODULE: self.module, "tuning": self.names.get("tuning")}
        sys.modules.update(modules)
        try:
            return self.context.run(function, *args)
        finally:
            for name in modules:
                del sys.modules[name]

    def prepare(self, call):
        """Make the call's changes, and return its arguments."""
        for change in call.changes:
            self.run(exec, change, self.names)
        return self.run(eval, f"[{call.arguments}]", self.names)

    def call(self, function, arguments):
        output, notices, result, error = io.StringIO(), [], None, None

        def show(message, category, *where):
            if issubclass(category, pir.PerformanceWarning):
                notices.append(str(message))
            # NumPy's warnings about overflow and the like are not promised.
            elif not issubclass(category, pir.DerivativeWarning | RuntimeWarning):
                output.write(f"{category.__name__}: {message}\n")

        logger, handler = logging.getLogger(MODULE), logging.StreamHandler(output)
        handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
        logger.handlers, logger.propagate = [handler], False
        with contextlib.redirect_stdout(output), warnings.catch_warnings(action="always"):
            warnings.showwarning = show
            try:
                result = self.run(function, *arguments)
            except Exception as raised:
                error = raised
        ran_plain = any("as plain Python" in notice for notice in notices)
        return Outcome(result, error, output.getvalue(), ran_plain)

    def state(self, arguments):
        return self.run(leaves, self.names, arguments)


def outcomes_in_python(program, nudge=0.0):
    """What Python gives for each call. `nudge` is added to `x` in the last."""
    outcomes = []
    with World(program) as world:
        for number, call in enumerate(program.calls, 1):
            arguments = world.prepare(call)
            arguments[2] += nudge * (number == len(program.calls))
            outcomes.append(world.call(world.names["function"], arguments))
    return outcomes


def writes_outside(program):
    """Whether a call changes an array that was there before it."""
    with World(program) as world:
        for call in program.calls:
            arguments = world.prepare(call)
            arrays = [x for x in world.state(arguments).values() if isinstance(x, np.ndarray)]
            before = [array.copy() for array in arrays]
            world.call(world.names["function"], arguments)
            if not all(map(np.array_equal, arrays, before)):
                return True
    return False
