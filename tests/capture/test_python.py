"""Small cases of the language and of NumPy's memory. Python itself says what is right."""

import copy
import functools
import heapq
import inspect
import itertools
import math
import operator
import statistics
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import optree
import pytest
import scipy.linalg
import scipy.special

import pir

V = np.array([0.5, -1.5, 2.0, 0.25, -0.75, 3.0])
CASES, REFUSED = [], []


def case(function):
    CASES.append(function)
    return function


def refused(message):
    return lambda function: REFUSED.append(pytest.param(function, message, id=function.__name__))


@case
def loop_else(v, x):
    for e in v:
        if e > 2 * x:
            break
    else:
        e = -1
    return e


@case
def return_from_nested_loops(v, x):
    for i in range(len(v)):
        j = i
        while j < len(v):
            if v[i] * v[j] < -2 * x:
                return i, j
            j += 1
    return -1, -1


@case
def none_on_some_paths(v, x):
    def first_above(limit):
        for e in v:
            if e > limit:
                return e
        return None

    found = first_above(2 * x)
    return 0.0 if found is None else found


@case
def short_circuits(v, x):
    i = int(x * 4)
    return (0 <= i < len(v) and v[i] > 0), (x > 1 or 7), (not x), x and 3.0


@case
def truth_values_count_as_ints(v, x):
    return (x > 0) + (x > 1), -(x > 0), (v[0] > 0) + (v[2] > 0), sum(e > x for e in v)


@case
def closures_and_nonlocals(v, x):
    total = 0

    def add(e):
        nonlocal total
        if e > x:
            total += e

    for e in v:
        add(e)
    return total, [f() for f in [lambda k=k: k * x for k in range(3)]]


@case
def builtins(v, x):
    rounded = round(x * 2.5), round(x, 1), int(-x), float(v[1]), bool(x), divmod(x, 0.4), pow(x, 2)
    extremes = min(v), max(v, key=abs), max(0, x, v[0]), min(range(6), key=lambda i: v[i] * x)
    return rounded, extremes, all(v > -x), any([x > 2, x < 0]), sorted(v), abs(x), len(v[v > x])


@case
def nans_in_min_and_max(v, x):
    return min(math.nan, x), min(x, math.nan), max(x, math.nan * x)


@case
def tuples_and_negative_powers(v, x):
    best, total = (math.inf, 0), 0
    for i, e in enumerate(v):
        best = min(best, (round(abs(e - x)), -i))
        total += e * 2**-i
    return best, total


@case
def types(v, x):
    return isinstance(x, float), isinstance(v, np.ndarray), np.isscalar(x), type(v[0]) is np.float64


@case
def math_functions(v, x):
    y = abs(x) + 0.5
    logs = math.log(y, 3), math.lgamma(y), math.gamma(-y - 0.1), math.pow(y, x), math.fsum(v)
    wholes = math.floor(x), math.ceil(x), math.gcd(int(10 * y), 12), math.factorial(int(y))
    return logs, wholes, math.isclose(x, 0.3), math.prod(v), math.dist(v, v * x), math.isnan(x)


@case
def library_functions_of_functions(v, x):
    steps = list(map(lambda e: e if e > x else 0, v))  # noqa: C417
    larger = functools.reduce(lambda a, b: a if a > b else b, v)
    return steps, larger, functools.partial(operator.mul, x)(2), list(itertools.accumulate(v))


@case
def iterators_in_a_header(v, x):
    total = 0
    for i, j in itertools.product(range(6), range(1, 4)):
        total += v[i] * j
    for k in itertools.count(1):
        if k * k > 30 * x:
            break
    for name, e in {"a": x, "b": v[0]}.items():
        total += e if name == "a" else -e
    return total, k


@case
def numpy_helpers(v, x):
    m, total = v.reshape(2, 3), 0
    for (i, j), e in np.ndenumerate(m):
        total += e * (i - j)
    for place in np.ndindex(m.shape):
        total += m[place] ** 2
    a = m @ m.T + x
    solved = scipy.linalg.solve_triangular(scipy.linalg.cholesky(a), v[:2]), scipy.linalg.inv(a)
    return total, np.r_[0, v, x, 1:3], np.c_[v, v * x], np.mgrid[0:2, 0:3][1] * m, solved


@case
def generators(v, x):
    def pairs(items):
        for i in range(len(items) - 1):
            yield items[i], items[i + 1] if x > 0 else x

    return [a * b for a, b in pairs(v)], {k: v[k] for k in range(2)}


class Base:
    def __init__(self, scale):
        self.__scale = scale if scale > 0 else -scale

    def __call__(self, x):
        return self.__scale * x

    @staticmethod
    def relu(x):
        return x if x > 0 else 0


class Derived(Base):
    def __call__(self, x):
        while x < 5:
            x = super().__call__(self.relu(x)) + x + 1
        return x


@case
def classes(v, x):
    return Derived(x)(v[0])


@dataclass(slots=True)
class Tally:
    count: int
    total: float


@case
def objects_as_state(v, x):
    tally, box, pair = Tally(0, 0), SimpleNamespace(last=0), namedtuple("Pair", "a b")(0, x)
    for e in v:
        if e > x:
            tally.count += 1
            tally.total += e
            box.last, pair = e, type(pair)(pair.b, e)
    return tally.count, tally.total, box.last, tuple(pair)


@case
def python_indices_unroll(v, x):
    functions, table = [np.sin, np.cos, np.tanh] * 3, {k: k * k for k in range(9)}
    for k in range(9):
        x = functions[k](x) + table[k]
        if x > 30:
            break
    k = 0
    while k < 3 and x > 1:
        x, k = functions[k](x) * 3, k + 1
    return x


@case
def tables_of_lists(v, x):
    grid = [[0.0] * 20 for _ in range(20)]
    for i in range(1, 6):
        for j in range(1, 6):
            grid[i][j] = max(grid[i - 1][j], grid[i][j - 1]) + v[i] * x
    return grid


@case
def large_ints_of_a_short_series(v, x):
    total, factorial = 0, 1
    for k in range(1, 40):
        factorial *= k
        total += x**k / factorial + 2.0**-k
    return total


@case
def constants_stay_usable(v, x):
    nodes, weights = np.polynomial.legendre.leggauss(int(np.prod([2, 3])))
    sizes, heap = np.array([2, 3]), [3, 1, 2]
    heapq.heapify(heap)
    return weights @ (nodes * v), v.reshape(sizes[0], -1), scipy.linalg.expm(np.eye(2)), heap[0]


@case
def seeded_numbers(v, x):
    rng = np.random.default_rng(3)
    for _ in range(8):
        x += rng.normal()
    return x


@case
def fresh_arrays_in_a_loop(v, x):
    total = 0
    for e in v:
        scratch, other = np.array([1.0, 2.0]), copy.deepcopy(V)
        scratch[0] += e
        other[0] += x
        total += scratch[0] + other[0]
    return total


@case
def views_of_views(v, x):
    m = v.reshape(2, 3)
    column, back = m[:, 1], v[::-1]
    column *= x
    back[0] = 9
    m.T[0][1] = x
    np.fill_diagonal(m, -x)
    v[1:][-2] += 1
    v.flat[2] = 4
    return m, column, back, v[1:4][int(x > 1)]


@case
def copies_are_not_views(v, x):
    made = [v[[0, 1]], v[v > 0], v.astype(float), np.array(v), v + 0, +v, v.flatten(), np.sort(v)]
    first, same = v[0], np.asarray(v)
    for part in made:
        part[0] = x
    same[0] = 7
    first += 1
    return made, first


@case
def out_and_at(v, x):
    np.multiply(v, x, out=v)
    np.add(v[:3], 1, v[3:])
    np.clip(v, -1, 1, out=v)
    np.negative(v, out=v, where=v < 0)
    np.add.at(v, [0, 0, 1], x)
    total = np.empty(3)
    np.sum(v.reshape(2, 3), axis=0, out=total)
    v.sort()
    total.fill(total[0])
    np.copyto(v[:3], total)
    return np.maximum.reduce(v), np.add.accumulate(v)


@case
def writes_convert(v, x):
    whole, single = np.zeros(3, dtype=int), np.ones(2, np.float32)
    whole[0] = 3 * x
    whole[1:] = v[:2]
    single *= v[0]
    single += x
    return whole, single


@case
def aliases_that_depend_on_the_data(v, x):
    other = np.zeros(6)
    chosen = v if x > 1 else other
    chosen[0] = 5
    other[1] = 6
    return chosen, other


@case
def argument_is_written_then_replaced(v, x):
    for _ in range(int(3 * abs(x))):
        v[0] += 1
        v = v * 2
    return v


@case
def growing_lists(v, x):
    pieces, sums = [], [0]
    for i, e in enumerate(v):
        if e > -x:
            pieces.append(v[: i + 1] * x)
            sums += [sums[-1] + e]
    pieces.append(v)
    return np.concatenate(pieces), np.hstack(sums), sum(sums[1:]), np.mean(sums), sums


@case
def queue_that_grows(v, x):
    queue = [e for e in v if e > x]
    for i, e in enumerate(queue):
        if e > 0.5:
            queue.append(e / (2 + i))
    return queue, np.fromfunction(lambda i, j: i * x + j, (2, 2))


@case
def growing_array(v, x):
    made = np.array([])
    while made.size < 3 * x:
        made = np.append(made, len(made))
    return made


@case
def temporaries_may_change_type(v, x):
    t = "unused"
    for e in v:
        t = v * e
        t = t.sum()
        x += t
    return x


@case
def static_exceptions_are_caught(v, x):
    try:
        x += {}["missing"]
    except KeyError:
        x = x + 1 if x > 0 else x
    finally:
        x *= 2
    match len(v):
        case 6 if len(v) > 2:
            if x > 3:
                return x
    return -x


@pytest.mark.parametrize("function", CASES)
def test_like_python(function, engine):
    compiled = pir.jit(function, engine=engine)
    for x in (0.3, 1.2, -0.7, 1.9):
        theirs, ours = V.copy(), V.copy()
        wanted, found = (function(theirs, x), theirs), (compiled(ours, x), ours)
        for a, b in zip(optree.tree_leaves(found), optree.tree_leaves(wanted), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-6 if a.itemsize == 4 else 1e-11)


@refused("`y` is a number on one path .* and float64.6. on another")
def two_ranks(v, x):
    y = v
    if x > 0:
        y = x
    return y + 1  # here


@refused(r"share memory.*\.copy\(\)")
def view_that_depends_on_the_data(v, x):
    part = v[:3] if x > 0 else v[3:]
    part[0] = 1
    return v.sum()  # here


@refused(r"share memory.*\.copy\(\)")
def appended_array_is_written(v, x):
    history = []
    while v[0] < 9:
        v += x
        history.append(v)  # here
    return np.array(history)


@refused("make a copy")
def object_that_depends_on_the_data(v, x):
    a, b = {"n": 0}, {"n": 1}
    chosen = a if x > 0 else b
    chosen["n"] = 5
    return a["n"]  # here


@refused("same keys")
def new_key(v, x):
    found = {}
    if x > 0:
        found["x"] = x
    return len(found)  # here


@refused("use a list or an array")
def growing_set(v, x):
    seen = set()
    if x > 0:  # here
        seen.add(1)
    return len(seen)


@refused("write it as a loop")
def recursion_that_writes_to_an_array(v, x):
    def halve(y):
        v[0] += y
        return 0 if y < 0.01 else 1 + halve(y / 2)  # here

    return halve(x)


@refused("pir has no version of it")
def handlers_hide_no_refusal(v, x):
    try:
        return np.packbits(v > 0)  # here
    except Exception:
        return v


@refused("used once")
def iterator_in_a_traced_loop(v, x):
    numbers = iter([1.0, 2.0, 3.0])
    while x < 5:
        x += next(numbers)  # here
    return x


@refused("the function is a generator")
def traced_loop_in_a_generator(v, x):
    def doublings(y):
        while y < 9:  # here
            yield (y := 2 * y)

    return next(doublings(x))


@refused(r"while i < len")
def list_changed_under_its_iterator(v, x):
    queue = [x]
    for e in queue:  # here
        if e > 0.1:
            queue.append(e / 2)
    return queue


@refused("printed or raised")
def digits_of_a_traced_number(v, x):
    return len(str(x))  # here


@refused("cannot be used again")
def iterator_after_a_traced_break(v, x):
    numbers = iter([0.1, 0.2, 0.4])
    for _, number in enumerate(numbers):
        if number > x:
            break
    return sum(numbers)  # here


@refused("`except` cannot catch it")
def raise_through_a_suspended_generator(v, x):
    def check():
        if x > 0:  # here
            raise ValueError

    def checked():
        yield check()

    try:
        return next(checked())
    except ValueError:
        return 0


@refused("known only when the program runs")
def the_standard_library_needs_a_value(v, x):
    return statistics.median([x, 1.0, 2.0])  # here


@refused("ambiguous")
def truth_of_an_array(v, x):
    return 1 if v > x else 0  # here


@refused("cannot write a result of float64 into an array of int64")
def floats_into_ints(v, x):
    counts = np.arange(3)
    counts *= x  # here
    return counts


@refused("read-only")
def write_to_a_broadcast(v, x):
    np.broadcast_to(v, (2, 6))[0] = x  # here


@refused("writes to an array from outside")
def write_in_a_functional_loop(v, x):
    def body(i, total):
        v[i] = total
        return total

    return pir.fori_loop(0, 3, body, x)  # here


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if line.endswith("# here\n"))


@pytest.mark.parametrize(("function", "message"), REFUSED)
def test_refusal_names_the_line_and_a_remedy(function, message):
    with pytest.raises(pir.Error, match=message) as caught:
        pir.jit(function, engine="interpreter")(V.copy(), 0.3)
    assert caught.value.location[:2] == (__file__, marked_line(function))


class Diverged(ArithmeticError):
    pass


def checked(x, n):
    assert x != 1, f"x is {x:.2f}"
    if x == 2:
        raise Diverged("after %d steps at %.1f" % (n, x))  # noqa: UP031
    for _ in range(n):
        last = n * n * n
    return math.sqrt(x) + math.exp(x) + last + int(0 * x) + [1, 2][n % 5]


@pytest.mark.parametrize(
    ("x", "n", "kind", "message"),
    [
        (1.0, 1, AssertionError, "x is 1.00"),
        (2.0, 1, Diverged, "after 1 steps at 2.0"),
        (3.0, 0, UnboundLocalError, "`last`"),
        (3.0, 3, IndexError, "bounds"),
        (-1.0, 1, ValueError, "math domain"),
        (800.0, 1, OverflowError, "math range"),
        (math.nan, 1, ValueError, "NaN"),
    ],
)
def test_it_raises_what_python_raises(x, n, kind, message, engine):
    with pytest.raises(kind):
        checked(x, n)
    compiled = _checked(engine)
    with pytest.raises(kind, match=f"test_python.py:.*{message}") as caught:
        compiled(x, n)
    assert isinstance(caught.value, pir.Error)
    assert compiled(3.0, 1) == pytest.approx(checked(3.0, 1))


@functools.cache
def _checked(engine):
    return pir.jit(checked, engine=engine)


@pytest.mark.parametrize(
    "function", [operator.add, operator.mul, operator.pow, operator.lshift, lambda a, b: -a - b]
)
def test_an_int_is_exact_or_raises(function, engine):
    compiled = pir.jit(function, engine=engine)
    for a, b in [
        (3, 39),
        (3, 40),
        (2**62, 1),
        (2**62, 2),
        (-(2**62), 2),
        (2**63 - 1, 1),
        (2**63 - 1, 2),
    ]:
        if -(2**63) <= function(a, b) < 2**63:
            assert compiled(a, b) == function(a, b)
        else:
            with pytest.raises(OverflowError, match="64 bits"):
                compiled(a, b)


def test_print(engine, capsys):
    def report(v, x):
        print("start {}", end=" ")
        for i, e in enumerate(v):
            if e > x:
                print(i, e, f"{e / 3:8.3f} {x!r}", "%-4d|" % i, [x, i], "{:.1e}".format(e), sep=";")  # noqa: UP031, UP032
        print(v, x > 0)

    report(V, 0.4)
    wanted, compiled = capsys.readouterr().out, pir.jit(report, engine=engine)
    for _ in range(2):
        compiled(V, 0.4)
        assert capsys.readouterr().out == wanted


def test_the_program_does_not_grow_with_a_loop():
    def total(v):
        sums = [v[i] * i for i in range(len(v))]
        for e, s in zip(v, reversed(sums), strict=True):
            v[0] += e * s
        return max(v) + sum(v)

    sizes = {len(str(pir.trace(total, np.ones(n))).splitlines()) for n in (100, 100_000)}
    assert len(sizes) == 1


def power(x):
    y = x
    while y < 10:
        y = y * x
    return y


def test_a_loop_is_traced_with_the_condition_that_was_written():
    loop = next(op for op in pir.trace(power, 1.5).block.ops if op.name == "cf.while")
    assert loop.operands[0].op.name == "tensor.less"


def test_every_transform_captures():
    assert pir.grad(pir.grad(power))(1.5) == 151.875
    assert pir.jvp(power, (1.5,), (1.0,))[1] == pir.vjp(power, 1.5)[1](1.0)[0] == 45.5625
    assert pir.hessian(pir.checkpoint(power))(1.5) == 151.875
    np.testing.assert_equal(pir.vmap(pir.grad(power))(np.array([1.5, 2, 11])), [45.5625, 32, 1])
    assert pir.fori_loop(0, 2, lambda i, y: y + power(1.5) if i else y, 0.0) == 11.390625
    assert pir.fixed_point(lambda y, a: a / 2 + y / 2 if y > 0 else a, 1.0, 4.0) == pytest.approx(4)


def test_invert_negates_a_traced_bool(engine):
    def f(x):
        late = pir.fori_loop(0, 4, lambda i, s: s + np.where(~(i < 2), 1, 0), 0)
        return late, pir.while_loop(lambda y: ~(y <= 1), lambda y: y / 2, x), ~int(x)

    assert pir.jit(f, engine=engine)(3.0) == (2, 0.75, -4)
    both = pir.jit(lambda x: [(x > 0) & (x > 1), (x > 0) | False, True ^ (x > 0)], engine=engine)
    np.testing.assert_equal(np.array(both(0.5)), np.array([False, True, False]), strict=True)
