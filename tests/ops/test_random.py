import numpy as np
import pytest
import scipy.stats

import pir
from pir import random
from tests.ops.reference import threefry


@pytest.mark.parametrize(
    ("key", "counter", "bits"),
    [
        (0, 0, 0x6B20015999BA4EFE),
        (2**64 - 1, 2**64 - 1, 0x1CB996FCBB002BE7),
        (0x13198A2E03707344, 0x243F6A8885A308D3, 0xC4923A9C483DF7A0),
    ],
)
def test_the_tables_reference_gives_threefrys_published_answers(key, counter, bits):
    assert threefry(key, counter) == bits


def draws(seed, span):
    keys = random.split(random.key(seed), 4)
    # A plain sum of the draws could be added up in another order.
    walk = pir.fori_loop(0, 50, lambda i, x: random.normal(random.fold_in(keys[3], i)) + x / 2, 0.0)
    return (
        random.uniform(keys[0], 5000, minval=-1, maxval=3),
        random.normal(keys[1], 5000),
        random.integers(keys[2], 5000, -span, 2 * span),
        walk,
    )


def test_draws_have_their_distributions_and_the_same_bits_on_both_engines():
    span = 2**62 - 1  # a plain remainder would make the lowest third twice as likely
    native, interpreted = (pir.jit(draws, engine=e)(1, span) for e in ("native", "interpreter"))
    assert [x.tobytes() for x in native] == [x.tobytes() for x in interpreted]
    laws = scipy.stats.uniform(-1, 4), scipy.stats.norm(), scipy.stats.uniform(-span, 3.0 * span)
    for sample, law in zip(native, laws, strict=False):
        assert scipy.stats.kstest(sample.astype(float), law.cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(native[:3]) - np.eye(3)).max() < 0.05


def test_a_key_decides_the_draws():
    a, b = random.split(random.key(0))
    assert random.uniform(a) == random.uniform(a) != random.uniform(b)
    assert pir.vmap(random.normal)(np.stack([a, b])).tolist() == [*map(random.normal, (a, b))]


def test_the_upper_bound_is_never_drawn():
    assert random.uniform(random.key(0), 1000, "float16", 100, 101).max() < 101
    assert set(random.integers(random.key(0), 3000, 0, 256, "uint8").tolist()) == set(range(256))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda key: random.uniform(0), "expected one key"),
        (lambda key: random.normal(random.split(key)), "expected one key"),
        (lambda key: random.key(0.5), "the seed as an integer"),
        (lambda key: random.normal(key, 2, "int32"), "expected a float dtype"),
        (lambda key: random.uniform(key, (-1, -2)), "size"),
        (lambda key: random.integers(key, 2, 3, 3), "minval < maxval"),
        (lambda key: random.integers(key, 2, 0, 300, "int8"), "range of int8"),
        (
            pir.jit(lambda key: random.integers(key, 2, 3, key), engine="interpreter"),
            "found 3 and 0",
        ),
    ],
)
def test_bad_arguments(draw, message):
    with pytest.raises(pir.Error, match=message):
        draw(random.key(0))
