"""pir.numpy as a namespace, and NumPy's own functions on traced and sharded arrays."""

import pickle

import numpy as np
import pytest

import pir
import pir.numpy as xp
from pir.errors import UnsupportedError


@pytest.mark.parametrize("function", [xp.sin, xp.absolute, xp.linalg.cross, pir.special.erf])
def test_functions_pickle_by_name(function):
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_traced_array_names_its_namespace():
    assert pir.grad(lambda x: x.__array_namespace__().sin(x))(0.0) == 1


def through_a_variable(k):
    exponent = -k
    return 2**+exponent


@pytest.mark.parametrize(
    "f", [lambda k: 2**-k, lambda k: 2 ** int(np.negative(k)), through_a_variable]
)
def test_an_int_to_a_negated_power_is_a_float(f):
    assert pir.jit(f, engine="interpreter")(3) == f(3) == 0.125


def test_the_sum_of_a_negation_is_no_negation():
    f = pir.jit(lambda k: 2 ** (-k + 5), engine="interpreter")
    assert f(3) == 4 and f(3).dtype == np.int64


@pytest.mark.parametrize(
    "subscripts", ["ab,bc,cd,d->a", "a,b,c->cab", "ab,bc,cd,de,ef,fa->", "...a,ab,b,->..."]
)
def test_einsum_of_many_operands(subscripts):
    random, terms = np.random.default_rng(0), subscripts.partition("->")[0].split(",")
    arrays = [random.normal(size=[2 + ord(x) % 3 for x in term]) for term in terms]
    np.testing.assert_allclose(xp.einsum(subscripts, *arrays), np.einsum(subscripts, *arrays))


def test_einsum_orders_a_chain_so_that_it_makes_no_matrix():
    def chain(a, b, c, v):
        kept = v[v > 0]
        return xp.einsum("ij,jk,kl,l->i", a, b, c[:, v > 0], kept)

    a, v = np.arange(81.0).reshape(9, 9), np.arange(9.0) - 3
    program = pir.trace(chain, a, a, a, v)
    products = [op.result.shape for op in program.walk() if op.name == "tensor.matmul"]
    assert [np.prod(shape) for shape in products] == [9, 9, 9]
    np.testing.assert_allclose(program(a, a, a, v), a @ a @ a @ np.maximum(v, 0))


def test_numpy_functions_on_a_sharded_array():
    x = np.arange(4.0)
    sharded = pir.shard(x, pir.Mesh(2), [0])
    for f in (np.zeros_like, lambda x: np.add.outer(x, x), lambda x: np.split(x, 2)[1]):
        np.testing.assert_array_equal(f(sharded).numpy(), f(x))
    assert (np.shape(sharded), np.result_type(sharded, 1)) == (x.shape, x.dtype)
    np.testing.assert_allclose(np.fft.fft(sharded).numpy(), np.fft.fft(x))
    with pytest.raises(UnsupportedError, match="cannot be traced"):
        np.packbits(sharded > 1)
