"""Code that pir cannot see runs as often as Python would run it."""

import io
import itertools
import json
import logging
import queue
import random
import threading
import time
import warnings

import numpy as np
import scipy.stats

import pir
from tests.capture.scenarios import PLAIN, RETRACED, attempt, refusal, scenario


@scenario
def test_generators_from_outside(jit):
    rng, legacy, own = np.random.default_rng(1), np.random.RandomState(2), random.Random(3)
    np.random.seed(4), random.seed(5)

    @jit
    def f(x):
        v = rng.normal(size=3)
        while x < 9:
            x += rng.uniform(0, x) + legacy.rand() + own.gauss(1, 0.1) + np.random.randint(2)
            x += random.choice([0.25, 0.5]) + v[rng.integers(3)] ** 2
            rng.shuffle(v)
        return x, v

    yield f(1.0), f(20.0), f(0.5), rng.random(), legacy.rand(), own.random(), random.random()
    yield np.random.rand()


@scenario
def test_generators_that_the_call_makes(jit):
    @jit
    def f(barrier, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal()
        while abs(x) < barrier:
            x += rng.normal()
        return x, rng.random(2)

    yield f(2.0, 0), f(5.0, 0), f(2.0, 0), f(2.0, 1)


def test_a_generator_without_a_seed():
    f = pir.jit(lambda: np.random.default_rng().random() + random.Random().random())
    assert len({float(f()) for _ in range(3)}) == 3


@scenario
def test_warnings_name_the_users_lines(jit):
    def check(x):
        if x < 1:
            warnings.warn(f"{x:.2f} is small", RuntimeWarning, stacklevel=2)

    @jit
    def f(x):
        while x > 0.3:
            check(x := x / 2)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check(x)
        warnings.warn(UserWarning("done"), stacklevel=2)
        return x

    yield f(4.0), f(0.1)


@scenario
def test_logging(jit):
    records, logger = [], logging.Logger("solver", logging.WARNING)
    logger.addHandler(handler := logging.Handler())
    handler.emit = lambda record: records.append(
        (record.getMessage(), record.lineno, record.funcName)
    )

    @jit
    def f(x):
        while x > 1:
            logger.info("x is %.1f", x := x / 2)
        logger.warning(f"ended at {x}")
        return x

    yield f(3.0), f(5.0)
    logger.setLevel(logging.INFO), logger._cache.clear()
    yield f(3.0), records


def test_a_clock_ends_a_loop(engine):
    def f(seconds):
        start, trips = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            time.sleep(0.001)
            trips += 1
        return trips, time.perf_counter()

    f = pir.jit(f, engine=engine)
    assert f(0.0)[0] == 0
    before = time.perf_counter()
    trips, end = f(0.02)
    assert trips > 0 and before + 0.02 < end < time.perf_counter()


@scenario
def test_files_in_a_loop(jit):
    source, sink, jobs = io.StringIO("1.5\n2.5\n4\n8\n16\n"), io.StringIO(), queue.Queue()
    numbers = itertools.count()

    @jit
    def f(x):
        while x < 3:
            x += float(source.readline().strip()) + int(next(numbers))
            sink.write(f"{x:.1f} ")
            print(x, file=sink)
            jobs.put((x, "step"))
        return x

    yield f(0.0), f(5.0), f(0.0), sink.getvalue(), source.read(), list(jobs.queue)


@scenario(slow=RETRACED)
def test_a_file_is_read_at_every_call(jit):
    file, log = io.StringIO(), []

    @jit
    def f(x):
        print("reading")
        log.append(x)
        file.seek(0)
        settings = json.load(file)
        for _ in range(settings["steps"]):
            x = x * settings["rate"]
        return x

    for text in ('{"steps": 2, "rate": 0.5}', '{"steps": 9, "rate": 1.5}'):
        file.seek(0), file.write(text)
        yield f(1.0), log


@scenario(slow=RETRACED)
def test_a_distribution_draws_at_every_call(jit):
    noise = scipy.stats.norm(0.0, 1.0)
    noise.random_state = np.random.default_rng(0)
    f = jit(lambda x: x + noise.rvs() + noise.pdf(0.5) + noise.rvs(size=2))
    yield f(1.0), f(1.0), f(1.0)


@scenario(slow=RETRACED)
def test_a_lock_is_held_and_released(jit):
    lock, state = threading.Lock(), {"total": 0.0}

    @jit
    def f(x):
        with lock:
            state["total"] += x
            assert x > 0
            return lock.locked()

    yield f(1.0), attempt(f, -1.0), lock.locked(), f(2.0), state


@scenario(slow=RETRACED)
def test_it_sees_and_changes_arrays(jit):
    kept = np.zeros(2)

    @jit
    def f(x):
        own, sink = np.zeros(2), io.BytesIO()
        before = kept.sum()
        sink.write(2 * x), sink.write(x + before), sink.seek(0)
        sink.readinto(own), sink.readinto(kept)
        return own + kept + before

    yield f(np.ones(2)), f(np.arange(2.0)), kept


@scenario(slow=PLAIN)
def test_a_result_of_unknown_type(jit):
    numbers = iter([1.0, 2, np.ones(2), 5.0])

    @jit
    def f(x):
        while np.sum(x) < 5:
            x = x + next(numbers)
        return x

    yield f(0.0), next(numbers)


def test_no_derivative_passes_through_it_unnoticed():
    jobs = queue.Queue()

    def f(x):
        jobs.put(x)
        return x * jobs.get()

    with refusal("derivative"):
        pir.grad(lambda x: x * float(io.StringIO(f"{x}").read()))(2.0)
    with refusal("derivative"):
        pir.grad(f)(2.0)
