"""Makes the cases of a row, and holds pir to the reference on them."""

import os
import warnings
import zlib
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import optree
import pytest

import pir
from pir import debug, nn, random, special
from pir import numpy as xp
from pir.scipy import fft as scipy_fft
from pir.scipy import linalg as scipy_linalg
from pir.tracing.tracer import apply
from tests.ops import reference

THOROUGH = bool(os.environ.get("PIR_TEST_THOROUGH"))
"""Whether to run every case of every row, which takes minutes, and not a sample of them."""

SHAPES = {
    "x": (2, 6),
    "y": (2, 6),
    "s": (),
    "v": (5,),
    "w": (5,),
    "u": (37,),
    "r": (4,),
    "c": (3, 1),
    "m": (3, 4),
    "t": (2, 3, 4),
    "a": (2, 3, 3),
    "g": (2, 4, 4, 5),
    "f": (4, 4, 3, 2),
}
"""`x` and `y` may have any shape. The dtype of all these is the case's."""
INDICES = {"k": np.array(2), "i": np.array([3, 0, -1, 3])}
_EMPTIED = {6, 5, 37, 3}
"""The sizes that become 0 in the empty case."""

NAMES = {
    "xp": xp,
    "at": lambda x: xp.asarray(x).at,
    "op": apply,
    "stop_gradient": pir.stop_gradient,
    "linalg": xp.linalg,
    "scipy_fft": scipy_fft,
    "scipy_linalg": scipy_linalg,
    "special": special,
    "routine": lambda name, x: apply("special", x, function=name),
    "nn": nn,
    "random": random,
    "debug": debug,
}
_BOTH = {"spd": lambda a: a @ a.mT + np.eye(3, dtype=a.dtype)[: a.shape[-1], : a.shape[-1]]}
_TOLERANCES = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-12}
_TOLERANCES |= {"complex64": 2e-5, "complex128": 1e-12}


class Case(NamedTuple):
    dtype: str
    form: str
    """"plain", "extremes", "empty", "rank 0", or "dynamic": with every dimension as -1."""


@cache
def compiled(row):
    code = compile(row.expression, row.expression, "eval")
    return code, [name for name in code.co_names if name in SHAPES or name in INDICES]


def cases(row):
    names = set(compiled(row)[1])
    if not names & set(SHAPES):
        return [Case("float64", "plain")]
    found = [Case(dtype, "plain") for dtype in row.dtypes]
    found += [Case(dtype, "extremes") for dtype in row.dtypes if row.extremes]
    widest = "float64" if "float64" in row.dtypes else row.dtypes[-1]
    forms = {"empty": row.empty, "rank 0": "x" in names, "dynamic": row.dynamic}
    found += [Case(widest, form) for form, is_wanted in forms.items() if is_wanted]
    return found if "complex128" in row.dtypes else [*found, Case("complex128", "plain")]


def sample(row, found, n):
    """All of the cases in a thorough run, and else `n` that the row's text chooses."""
    if THOROUGH or len(found) <= n:
        return found
    return [found[i] for i in generator(row).permutation(len(found))[:n]]


def generator(row):
    return np.random.default_rng(zlib.crc32(row.expression.encode()))


def _extremes(dtype):
    if dtype.kind == "c":
        on_cuts = [complex(x, y) for x, y in [(-2, 0.0), (-2, -0.0), (0.0, -3), (-0.0, 3)]]
        return [complex(np.nan, np.nan), np.inf, complex(1, -np.inf), 0, 1, 1j, 3, 1 - 2j, *on_cuts]
    if dtype.kind == "f":
        return [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 3, -7, 2]
    if dtype.kind == "b":
        return [False, True] * 6
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [
        low,
        high,
        0,
        1,
        2,
        3,
        7,
        8 * dtype.itemsize,
        *((-1, -2, -7, 5) if low else (4, 5, 6, 9)),
    ]


def _drawn(draw, dtype):
    return np.asarray(draw() + 1j * draw() if dtype.kind == "c" else draw(), dtype)


def arguments(row, case):
    rng, dtype, made = generator(row), np.dtype(case.dtype), {}
    for name in compiled(row)[1]:
        if name in INDICES:
            made[name] = INDICES[name]
            continue
        shape = SHAPES[name]
        if case.form == "empty":
            shape = tuple(0 if n in _EMPTIED else n for n in shape)
        elif case.form == "rank 0" and name in "xy":
            shape = ()
        if case.form == "extremes":
            values = np.array(_extremes(dtype), dtype)
            pairs = {"x": np.repeat(values, 12).reshape(12, 12), "y": np.tile(values, (12, 1))}
            made[name] = pairs.get(name, np.asarray(rng.choice(values, shape)))
        elif dtype.kind in "fc":
            made[name] = _drawn(partial(rng.uniform, -2, 2, shape), dtype)
        else:
            made[name] = rng.integers(
                -4 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 5, shape
            ).astype(dtype)
    return made


def expected(row, given):
    """The reference's arrays, or what it raised."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            result = eval(compiled(row)[0], reference.NAMES | _BOTH | given)
        except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
            return error
    return [np.asarray(leaf) for leaf in optree.tree_leaves(result)]


def traced(row, case, given, bound):
    """pir's arrays. `bound` is traced, so that slicing up to it hides a size."""
    if case.form == "dynamic":
        hide = lambda name, x: x[(slice(bound),) * (2 if name == "f" else x.ndim)]  # noqa: E731
        given = {name: hide(name, x) for name, x in given.items()}
    spd = lambda a: a @ a.mT + xp.eye(a.shape[-1], dtype=a.dtype)  # noqa: E731
    result = eval(compiled(row)[0], NAMES | {"spd": spd} | given)
    return [xp.asarray(leaf) for leaf in optree.tree_leaves(result)]


def compare(row, case, found, wanted):
    context = f"{row.expression} on {case}"
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in wanted], context
    for x, y in zip(found, wanted, strict=True):
        if y.dtype.kind not in "fc":
            np.testing.assert_array_equal(x, y, context)
            continue
        rtol = max(_TOLERANCES[y.dtype.name], _TOLERANCES.get(case.dtype, 0))
        is_one_op = row.zeros and case.form == "extremes"
        np.testing.assert_allclose(x, y, rtol, 0 if is_one_op else rtol, err_msg=context)
        for a, b in ((x.real, y.real), (x.imag, y.imag)) if row.zeros else ():
            is_zero = (b == 0) & np.isfinite(y)
            np.testing.assert_array_equal(np.signbit(a[is_zero]), np.signbit(b[is_zero]), context)


def check_error(row, case, wanted, run):
    with pytest.raises(pir.Error) as caught:
        run()
    kinds = (
        (IndexError,) if isinstance(wanted, IndexError) else (type(wanted), ValueError, TypeError)
    )
    is_late_mask = case.form == "dynamic" and "mask" in caught.value.message
    assert isinstance(caught.value, kinds) or is_late_mask, f"{case}: expected {wanted!r}"
    assert caught.value.location.file in (row.expression, __file__), case


def refuses_complex(run):
    try:
        run()
    except pir.Error as error:
        return "complex" in error.message
    return False


class Loss(NamedTuple):
    """A random weighted sum of the finite floats that a row gives, and a random direction."""

    row: object
    case: Case
    floats: dict
    others: dict
    weights: list
    direction: dict

    @staticmethod
    def of(row, case):
        given, rng = arguments(row, case), generator(row)
        results, floats = expected(row, given), {n: x for n, x in given.items() if n in SHAPES}
        if isinstance(results, Exception) or not floats or not row.smooth:
            return None
        if not any(y.dtype.char in "dD" for y in results):
            return None
        like = lambda x: _drawn(partial(rng.normal, size=x.shape), x.dtype)  # noqa: E731
        weights = [
            np.where(np.isfinite(y), like(y), 0) if y.dtype.char in "dD" else None for y in results
        ]
        direction = {name: like(x) for name, x in floats.items()}
        others = {name: x for name, x in given.items() if name not in floats}
        return Loss(row, case, floats, others, weights, direction)

    def moved(self, step):
        return {
            name: np.asarray(x + step * self.direction[name]) for name, x in self.floats.items()
        }

    def _total(self, space, results):
        pairs = [(w, y) for w, y in zip(self.weights, results, strict=True) if w is not None]
        return sum(space.sum(space.where(w != 0, y, 0) * w).real for w, y in pairs)

    def traced(self, floats, others, bound):
        return self._total(xp, traced(self.row, self.case, floats | others, bound))

    def slope(self, step=1e-6):
        """The reference's derivative along the direction, by central differences."""
        ahead, behind = (
            self._total(np, expected(self.row, self.moved(h) | self.others)) for h in (step, -step)
        )
        return (ahead - behind) / (2 * step)

    def along(self, gradient, space=np):
        return sum(space.sum(gradient[name] * d).real for name, d in self.direction.items())


def check(row, chosen, losses, jit):
    """Check values and gradients with one program, and each error with one of its own."""
    good = []
    for case in chosen:
        given = arguments(row, case)
        wanted = expected(row, given)
        run = partial(
            jit(lambda given, bound, case=case: traced(row, case, given, bound)), given, 99
        )
        if case.dtype == "complex128" and case.dtype not in row.dtypes and refuses_complex(run):
            continue
        if isinstance(wanted, Exception):
            check_error(row, case, wanted, run)
        else:
            good.append((case, given, wanted))

    def everything(inputs, points, bound):
        values = [
            traced(row, case, given, bound)
            for (case, _, _), given in zip(good, inputs, strict=True)
        ]
        pairs = zip(losses, points, strict=True)
        return values, [pir.grad(loss.traced)(*point, bound) for loss, point in pairs]

    inputs, points = [given for _, given, _ in good], [(x.floats, x.others) for x in losses]
    values, gradients = jit(everything)(inputs, points, 99)
    for (case, _, wanted), found in zip(good, values, strict=True):
        compare(row, case, found, wanted)
    for loss, gradient in zip(losses, gradients, strict=True):
        assert {n: g.shape for n, g in gradient.items()} == {
            n: x.shape for n, x in loss.floats.items()
        }
        assert loss.along(gradient) == pytest.approx(loss.slope(), rel=1e-5, abs=1e-6), loss.case


@cache
def losses_of(row):
    wide = {"float64", "complex128"}.intersection(row.dtypes)
    smooth = (case for case in cases(row) if case.dtype in wide and case.form != "extremes")
    return [loss for case in smooth if (loss := Loss.of(row, case)) is not None]


@cache
def ops_of(row):
    """The names of the ops that a row is traced to; none if it only fails."""
    for case in (Case("float64", "plain"), Case("int64", "plain"), Case("complex128", "plain")):
        given = arguments(row, case)
        if case.dtype in row.dtypes and not isinstance(expected(row, given), Exception):
            program = pir.trace(partial(traced, row, case), given, 99)
            return {op.name for op in program.block.walk()}
    return set()


def covering(rows):
    """All of the rows in a thorough run, and else each that is the first to have some op."""
    seen, chosen = set(), []
    for row in rows:
        if THOROUGH or not ops_of(row) <= seen:
            seen |= ops_of(row)
            chosen.append(row)
    return chosen
