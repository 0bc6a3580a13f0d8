"""The table of ops under `vmap`, against NumPy or SciPy in a Python loop over the lanes.

A quick run takes enough rows to reach every op, and one choice of mapped arguments for each.
`PIR_TEST_THOROUGH=1` takes every row and every choice, with static and dynamic shapes.
"""

from functools import partial
from itertools import combinations
from operator import attrgetter

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir.ir.definition import DEFINITIONS
from pir.passes import lower
from tests.ops import harness
from tests.ops.table import ELEMENTWISE, ROWS, SPECIAL

LANES = 3


def choices(names):
    return [chosen for n in range(len(names)) for chosen in combinations(names, n + 1)]


def other_lane(name, x, lane, ks):
    if name == "k":
        return np.array(ks[lane])
    if x.dtype.kind not in "fc":
        return np.roll(x, lane)
    return np.asarray(np.roll(x, lane) * (1 - lane / 8))


def stacked_reference(row, lanes):
    """The reference's results for all lanes; None if a lane fails or they differ in shape."""
    results = [harness.expected(row, given) for given in lanes]
    if any(isinstance(result, Exception) for result in results):
        return None
    if len({tuple(x.shape for x in result) for result in results}) > 1:
        return None
    return [np.stack(xs) for xs in zip(*results, strict=True)]


def experiments(row):
    """Each case and choice of mapped arguments, with the arguments and what should come of them."""
    plain = [case for case in harness.cases(row) if case.dtype in ("float64", "complex128")]
    plain = [case for case in plain if case.dtype in row.dtypes]
    if isinstance(harness.expected(row, harness.arguments(row, plain[0])), Exception):
        plain = [case for case in harness.cases(row) if case.dtype == "int64"]
    forms = ("plain", "dynamic", "rank 0", "empty") if harness.THOROUGH else ("plain",)
    for case in (case for case in plain if case.form in forms):
        given = harness.arguments(row, case)
        for names in choices(list(given)):
            for ks in (2, 1, 3), (2, 2, 2):  # where `k` is a size, the lanes must agree on it
                lanes = [{n: other_lane(n, given[n], i, ks) for n in names} for i in range(LANES)]
                wanted = stacked_reference(row, [given | own for own in lanes])
                if wanted is not None:
                    mapped = {n: np.stack([own[n] for own in lanes]) for n in names}
                    yield case, mapped, {n: given[n] for n in given if n not in names}, wanted
                    break


def over_lanes(row, case, mapped, shared, bound):
    return pir.vmap(lambda own: harness.traced(row, case, own | shared, bound))(mapped)


def check(row, engine):
    for case, mapped, shared, wanted in harness.sample(row, list(experiments(row)), 1):
        found = pir.jit(partial(over_lanes, row, case), engine=engine)(mapped, shared, 99)
        harness.compare(row, case, found, wanted)
        if engine == "interpreter" and can_be_batched(row, case, mapped):
            assert not has_loop(partial(over_lanes, row, case), mapped, shared, 99), list(mapped)


def can_be_batched(row, case, mapped):
    """A size, a shift, a slice's bound and a vector to search must be the same in all lanes."""
    ops = harness.ops_of(row)
    if "k" in mapped or case.form == "dynamic" or "tensor.searchsorted" in ops:
        return False
    program = pir.trace(partial(harness.traced, row, case), harness.arguments(row, case), 99)
    return all(
        (op.definition.dimensions or op.definition.port)
        and all(x.tensor.is_static for x in op.results)
        for op in lower(program).block.walk()
    )


def has_loop(function, *arguments):
    return any(op.is_loop for op in pir.trace(function, *arguments).block.walk())


COVERING = harness.covering([row for row in ROWS if any(experiments(row))])
# One rule batches all the elementwise ops, so a quick run does not compile each of them.
NATIVE = [row for row in COVERING if harness.THOROUGH or row not in ELEMENTWISE + SPECIAL]


@pytest.mark.parametrize("row", COVERING, ids=attrgetter("expression"))
def test_interpreter(row):
    check(row, "interpreter")


@pytest.mark.parametrize("row", NATIVE, ids=attrgetter("expression"))
def test_native(row):
    check(row, "native")


def test_every_op_but_three_states_its_dimensions():
    ops = {name: op for name, op in DEFINITIONS.items() if name.startswith("tensor.")}
    silent = {name for name, op in ops.items() if op.dimensions is None and not op.expand}
    # The size of the first one's result depends on the data, and the others have no result.
    assert silent == {"tensor.nonzero", "tensor.print", "tensor.warn"}


BATCHED = {
    "overlap_add": pir.grad(lambda x: xp.sum(pir.nn.max_pool2d(x, 2, 1) ** 2)),
    "searchsorted": lambda x: xp.searchsorted(np.linspace(-1, 1, 5), x),
}


@pytest.mark.parametrize("name", BATCHED)
def test_ops_that_the_table_cannot_show_to_be_batched(name, engine):
    function, xs = BATCHED[name], np.random.default_rng(0).normal(size=(LANES, 2, 1, 4, 5))
    assert not has_loop(pir.vmap(function), xs)
    found = pir.jit(pir.vmap(function), engine=engine)(xs)
    np.testing.assert_allclose(found, [function(x) for x in xs], 1e-12)
