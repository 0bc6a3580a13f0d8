"""Run a program by Python and by pir, and give the verdict."""

import contextlib
import re
import signal
import traceback
from typing import NamedTuple

import numpy as np

import pir
from pir.errors import CheckError
from tools.fuzz.capture import state
from tools.fuzz.capture.world import World, is_intended, outcomes_in_python
from tools.fuzz.capture.writer import program_of

AGREED, PLAIN, REFUSED, FAILED = "agreed", "ran as plain Python", "refused", "failed"
MOST_REFUSED = 0.05
SECONDS = 20


class Verdict(NamedTuple):
    outcome: str
    kind: str = ""
    """What like failures or refusals have in common."""
    detail: str = ""
    call: int = 0


class Timeout(BaseException):
    """No `except Exception`, in a program or in pir, catches it."""


@contextlib.contextmanager
def time_limit(seconds):
    """Limit processor time. Native code that never returns to Python is not stopped."""

    def stop(*_):
        raise Timeout

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def judge(program, engine):
    """The engine "python" puts Python in pir's place, which tests the fuzzer itself."""
    try:
        with time_limit(SECONDS), World(program) as python, World(program) as traced:
            return _judge(program, engine, python, traced)
    except Timeout:
        return Verdict(FAILED, "timeout", f"no end after {SECONDS} s", len(program.calls))


def judge_seed(seed, engine):
    return judge(program_of(seed), engine)


def _transformed(function, transform, engine):
    if engine == "python":
        return function if transform == "jit" else lambda *args: (function(*args), None)
    if transform != "jit":
        function = pir.value_and_grad(function, 2)
    return function if transform == "value_and_grad" else pir.jit(function, engine=engine)


def _judge(program, engine, python, traced):
    fast, ran_plain = _transformed(traced.names["function"], program.transform, engine), False
    for number, call in enumerate(program.calls, 1):
        arguments, our_arguments = python.prepare(call), traced.prepare(call)
        wanted = python.call(python.names["function"], arguments)
        found = traced.call(fast, our_arguments)
        ran_plain |= found.ran_plain
        if not _raises_alike(wanted.error, found.error):
            return _other_exception(wanted.error, found.error, traced.file)._replace(call=number)

        states = python.state(arguments), traced.state(our_arguments)
        problems = []
        if wanted.error is not None:
            state.copy_arrays(*states)  # A call that raises does not write to arrays.
        elif program.transform == "jit":
            problems += _results(wanted.result, found.result)
        else:
            problems += _results((wanted.result,), found.result[:1])
            if number == len(program.calls) and engine != "python":
                problems += _gradient(program, wanted.result, found.result[1])
        if wanted.output != found.output:
            problems.append(("output", f"Python wrote {wanted.output!r}, pir {found.output!r}"))
        problems += state.differences(*states)
        if problems:
            return Verdict(FAILED, problems[0][0], "\n".join(text for _, text in problems), number)
    return Verdict(PLAIN if ran_plain else AGREED)


def _raises_alike(wanted, found):
    if wanted is None or found is None:
        return wanted is found
    if is_intended(wanted):
        # Each world has classes of its own. pir's `assert` raises a subclass, and adds the line.
        name = "AssertionError" if type(found) is CheckError else type(found).__name__
        return type(wanted).__name__ == name and str(wanted) in str(found)
    return isinstance(found, type(wanted))


def _other_exception(wanted, found, file):
    if found is None:
        return Verdict(FAILED, "no exception", f"Python raised {wanted!r}, pir nothing")
    name, text = type(found).__name__, str(found).replace(file, "<program>")
    gist = re.sub(r"(<program>|\S+\.py):[:\d]* ?", "", text.partition("\n")[0])
    gist = re.sub(r"(?<!\w)'[^']*'|`[^`]*`|-?\b\d[\d.]*", "_", gist)[:110]
    # An `assert` that fails only under pir is a wrong answer, not a refusal.
    is_refusal = isinstance(found, pir.Error) and type(found) is not CheckError
    if is_refusal and re.search(r"<program>:\d", text):
        return Verdict(REFUSED, gist, f"{name}: {text}")
    stack = "".join(traceback.format_tb(found.__traceback__)[-5:])
    detail = f"Python raised {'nothing' if wanted is None else repr(wanted)}, pir {name}: {text}"
    return Verdict(FAILED, f"{name}: {gist}", f"{detail}\n{stack}".rstrip())


def _results(wanted, found):
    if type(found) is not tuple or len(found) != len(wanted):
        yield "result", f"Python gave {wanted!r}, pir {found!r}"
        return
    for k, (one, other) in enumerate(zip(wanted, found, strict=True)):
        is_real = issubclass(type(other), int | float | np.generic | np.ndarray)
        if not (is_real and state.is_close(one, other)):
            yield "result", f"result[{k}]: Python gave {one!r}, pir {other!r}"


def _gradient(program, value, gradient, step=1e-6):
    """Compare with central differences, if the slopes on both sides agree."""
    below, above = (outcomes_in_python(program, nudge)[-1].result for nudge in (-step, step))
    if below is None or above is None or not abs(value) < 1e3:
        return
    left, right = (value - below) / step, (above - value) / step
    slope = (left + right) / 2
    if np.isclose(left, right, 1e-4, 1e-5) and not np.isclose(gradient, slope, 1e-3, 1e-4):
        yield "gradient", f"differences give {slope}, pir {gradient}"
