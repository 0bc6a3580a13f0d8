"""Runs damaged programs that still verify, on extreme inputs, behind guard pages.

    python -m tools.fuzz.engines [--seconds 1200] [--seed 0]

Both engines must give results, or both a `pir.Error`, and the process must live. Results are
compared where the inputs are mild: with others, the order of a sum decides what cancels.
"""

import os
import random
import resource
import signal
import tempfile
import traceback
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import pir
from executor import Executor
from pir.ir.types import TensorType
from pir.passes.lowering import lower
from tools.fuzz import campaign, guard_pages
from tools.fuzz.readers import damage_text, samples

FLOATS = [0, -0.0, 1, -1, 0.5, 2.5, 3, 1e30, -1e30, np.inf, -np.inf, np.nan]
INTEGERS = [0, 0, 1, 1, 2, 3, -1, -2, 100, 2**31, 2**62, 2**63 - 1, -(2**63)]
MILD = 6
"""How many of each come before the extremes."""
MAX_OPS = 120
LARGEST = 1 << 16
EXPECTED = ("ran", "refused", "stopped")
TIMEOUT_SECONDS = 5
PROGRAMS_PER_PROCESS = 200


class TooLongError(BaseException):
    """The engine was still at work, and stopped when it was told to."""


def give_up(*_):
    raise TooLongError


def draw(type, is_mild, rng):
    shape = [rng.choice([0, 1, 2, 2, 3, 9]) if n < 0 else n for n in type.shape]
    pool = (FLOATS if type.dtype.kind == "f" else INTEGERS)[: MILD if is_mild else None]
    numbers = np.array(rng.choices(pool, k=np.prod(shape, dtype=int)))
    with np.errstate(all="ignore"):
        return numbers.astype(type.dtype).reshape(shape)


def damaged(texts, rng):
    """A changed program that verifies, and whose inputs are small tensors."""
    while True:
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            text = damage_text(text, rng)
        with suppress(pir.Error):
            program = lower(pir.parse(text))
            types = [x.type for x in program.inputs.values()]
            if all(isinstance(t, TensorType) and abs(np.prod(t.shape)) < LARGEST for t in types):
                return program


def attempt(executor, given):
    """The outputs, "refused", or "stopped" for want of time or memory."""
    signal.alarm(TIMEOUT_SECONDS)
    try:
        return executor.run(given)
    except TooLongError:
        return "stopped"
    except pir.Error as error:
        return "stopped" if isinstance(error, MemoryError) else "refused"
    finally:
        signal.alarm(0)


def compare(executors, given, is_mild):
    wanted, found = (attempt(executor, given) for executor in executors)
    if words := [x for x in (wanted, found) if isinstance(x, str)]:
        assert "stopped" in words or len(words) == 2, "only one engine refuses"
        return max(words)
    for name, x in wanted.items():
        if isinstance(x, np.ndarray):
            assert (found[name].shape, found[name].dtype) == (x.shape, x.dtype), name
            if is_mild:
                np.testing.assert_allclose(found[name], x, 1e-3, 1e-3, err_msg=name)
    return "ran"


def reads_an_undefined_sign(program):
    """The zero that `scale` gives may have either sign, and these ops tell which it was."""
    return any(
        x.op is not None and x.op.name == "tensor.scale"
        for op in program.walk()
        if op.name in ("tensor.atan2", "tensor.copysign", "tensor.signbit")
        for x in op.operands
    )


def outcomes(program, rng):
    """Without the passes, one compilation serves every shape, and so it gets more inputs."""
    optimize = rng.random() < 0.5
    engines = ("interpreter", "native")
    executors = [Executor(program, x, optimize=optimize, max_trips=50) for x in engines]
    for is_mild in rng.choices([False, True], k=1 if optimize else 4):
        given = {name: draw(x.type, is_mild, rng) for name, x in program.inputs.items()}
        try:
            yield compare(executors, given, is_mild and not reads_an_undefined_sign(program))
        except Exception:
            yield f"optimize={optimize}, {given}\n{traceback.format_exc(-3)}"


def prepare():
    guard_pages.install()
    signal.signal(signal.SIGALRM, give_up)
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def check(text, seed):
    with open(os.devnull, "w") as quiet, redirect_stdout(quiet):
        return list(outcomes(pir.parse(text), random.Random(seed)))


def checked(texts, rng):
    """Programs with their outcomes, without end. Guard pages use up mappings, so workers rotate."""
    while True:
        with ProcessPoolExecutor(1, get_context("spawn"), prepare) as worker:
            for _ in range(PROGRAMS_PER_PROCESS):
                text, seed = str(damaged(texts, rng)), rng.getrandbits(32)
                try:
                    yield text, worker.submit(check, text, seed).result()
                except BrokenProcessPool:
                    yield text, [f"the process died in check(text, {seed})"]
                    break


def fuzz(seed, folder):
    """For each run, one of `EXPECTED` or an account of the failure, whose program is kept."""
    programs = (lower(pir.parse(text)) for text in samples("text", folder / "model.json", 2))
    texts = [str(x) for x in programs if len([*x.walk()]) < MAX_OPS]
    for n, (text, found) in enumerate(checked(texts, random.Random(seed))):
        for outcome in found:
            if outcome not in EXPECTED:
                kept = folder / f"failure-{n}.pir"
                kept.write_text(text)
                outcome = f"{kept} {outcome}"
            yield outcome


def main():
    options = campaign.argument_parser(__doc__).parse_args()
    folder = Path(tempfile.mkdtemp(prefix="pir-fuzz-"))
    campaign.run(fuzz(options.seed, folder), EXPECTED, options.seconds)


if __name__ == "__main__":
    main()
