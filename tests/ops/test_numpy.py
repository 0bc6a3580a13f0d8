"""What the table cannot show of `pir.numpy`: its names, its methods, and mixed dtypes."""

import itertools
import warnings

import array_api_strict
import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pir
from pir import numpy as xp
from tests.ops.table import EVERY

M = np.arange(6.0).reshape(2, 3) - 2


def interpreted(function):
    return pir.jit(function, engine="interpreter")


def test_it_has_every_name_of_the_standard():
    own = {"fft", "Device", "ArrayAPIStrictFlags", "__version__"}
    names = {name for name in array_api_strict.__all__ if "array_api_strict" not in name}
    assert [name for name in names - own if not hasattr(xp, name)] == []
    assert xp.__array_namespace_info__().dtypes(kind="real floating").keys() == {
        "float32",
        "float64",
    }


def test_an_alias_is_the_function_that_numpy_means_by_it():
    first = {}
    for name in xp.__all__:
        other = first.setdefault(id(getattr(xp, name)), name)
        if other != name and isinstance(getattr(np, name), np.ufunc):
            operands = [np.array([1, 2])] * getattr(np, name).nin
            with warnings.catch_warnings(action="ignore"):  # NumPy 2.5 deprecates `fix`
                np.testing.assert_array_equal(
                    getattr(np, name)(*operands), getattr(np, other)(*operands)
                )


def test_every_pair_of_dtypes_promotes_as_in_numpy():
    def combine(space, operands):
        pairs = list(itertools.product([*operands, 2, 0.5], operands))
        return [(a * b, a < b, space.where(b, a, b), space.stack([a, b])) for a, b in pairs]

    operands = [np.array(3, dtype) for dtype in EVERY]
    found, wanted = interpreted(lambda xs: combine(xp, xs))(operands), combine(np, operands)
    for x, y in zip(sum(found, ()), sum(wanted, ()), strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


def test_questions_about_dtypes_are_answered_while_tracing():
    def ask(x, number):
        assert xp.result_type(x, number) == xp.result_type(x, xp.int8) == np.float32
        assert xp.can_cast(x, xp.float64)
        assert not xp.can_cast(x.dtype, xp.int64)
        assert (xp.finfo(x).bits, xp.iinfo(xp.argmax(x)).bits) == (32, 64)
        assert x.__array_namespace__().zeros(2, device=x.device).to_device(x.device).nbytes == 16

    pir.trace(ask, np.ones(2, "float32"), 0.5)


@pytest.mark.parametrize(
    "expression",
    """x.T x.mT x.real x.imag x.sum(0) x.prod() x.mean(1) x.var() x.std(ddof=1) x.max() x.min(0)
    x.argmax(1) x.argmin() x.argsort() x.all() x.any(0) x.cumsum() x.cumprod(1) x.clip(0,1) x.copy()
    x.round() x.conj() x.reshape(3,2) x.reshape((6,)) x.transpose(1,0) x.transpose() x.flatten()
    x.ravel() x[None].squeeze() x.swapaxes(0,1) x.diagonal() x.trace() x.dot(x.T) x.repeat(2,0)
    x.take([0,4]) x.nonzero() x[0].searchsorted(-1) x.astype(int) divmod(x,2) divmod(7,x+3) len(x)
    np.sin(x) np.ones(3)*x np.ones(2)@x np.sum(x,axis=1) np.concatenate([x,M]) np.linalg.norm(x)
    np.where(x>0,x,0) np.shape(x) scipy.special.erf(x)""".split(),  # noqa: SIM905
)
def test_methods_and_numpys_own_functions_take_a_traced_array(expression):
    function = lambda x: eval(expression, {"x": x, "np": np, "scipy": scipy, "M": M})  # noqa: E731
    np.testing.assert_allclose(interpreted(function)(M), function(M), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda: xp.zeros(2, np.clongdouble),
        lambda: xp.sin(np.clongdouble(1j)),
        lambda: xp.astype(M, np.clongdouble),
        lambda: interpreted(lambda x: x)(M.astype(np.clongdouble)),
    ],
)
def test_extended_precision_is_refused_by_name(function):
    with pytest.raises(TypeError, match="complex256 is not supported"):
        function()


@pytest.mark.parametrize(
    ("expression", "kind", "message"),
    [
        ("x[0.5]", IndexError, "expected integers"),
        ("x[x]", IndexError, "expected integers"),
        ("x[0, 0, 0]", IndexError, "at most 2 indices"),
        ("x[::0]", ValueError, "step cannot be zero"),
        ("x.at[0].set(1, mode='drop')", NotImplementedError, "a bad index is an error"),
        ("x.sum(1.5)", TypeError, "plain integer"),
        ("x.sum(x.argmax())", TypeError, "plain integer"),
        ("x.reshape(4, -1)", ValueError, "cannot reshape 6"),
        ("xp.zeros(2.5)", TypeError, "each size"),
        ("xp.zeros(-n)", ValueError, "not negative"),
        ("xp.arange(0, 3, 0)", ValueError, "no range"),
        ("xp.arange(0, 3, n - 1)", ValueError, "step that is not zero"),
        ("xp.pad(x, -n)", ValueError, "not negative"),
        ("xp.pad(x, 1, 'mean')", ValueError, "mode to be one of"),
        ("xp.repeat(x, [n, -n], 0)", ValueError, "not negative"),
        ("xp.split(x, 2, 1)", ValueError, "2 sections"),
        ("xp.einsum('ij->k', x)", ValueError, "labels of the operands"),
        ("xp.einsum('i', x)", ValueError, "2 labels"),
        ("xp.tensordot(x[:, : n + 2], x.T[:, : n + 1])", ValueError, "one size"),
        ("xp.quantile(x, 2 * n)", ValueError, "from 0 to 1"),
        ("xp.ones(2, device='cuda')", NotImplementedError, "where its inputs are"),
        ("np.packbits(x > 0)", NotImplementedError, "numpy.packbits cannot be traced"),
        ("xp.interp(x, x[0, :0], x[0, :0])", ValueError, "at least one point"),
        ("xp.interp(x, x[0, : n - 1], x[0, : n - 1])", ValueError, "at least one point"),
    ],
)
def test_bad_arguments_name_the_line(expression, kind, message):
    code = compile(expression, "user.py", "eval")
    with pytest.raises(kind, match=f"^user.py:1: .*{message}") as caught:
        interpreted(lambda x, n: eval(code, {"x": x, "n": n, "xp": xp, "np": np}))(M, 1)
    assert isinstance(caught.value, pir.Error)


@st.composite
def subscripts(draw, shape):
    """Any mix of what NumPy takes between brackets."""
    key, axis = [], 0
    while axis < len(shape) and draw(st.integers(0, 7)):
        n = shape[axis]
        positions = st.integers(-n, n - 1)
        entry = draw(
            st.none()
            | st.booleans()
            | positions
            | st.slices(n + 2)
            | arrays.arrays(int, st.sampled_from([(2,), (1,), (3, 1)]), elements=positions)
            | arrays.arrays(bool, st.sampled_from([shape[axis : axis + 1], shape[axis : axis + 2]]))
        )
        is_mask = isinstance(entry, bool) or getattr(entry, "dtype", None) == np.bool
        axis += np.ndim(entry) if is_mask else entry is not None
        key.append(entry)
    if axis == len(shape) and draw(st.booleans()):
        key.insert(draw(st.integers(0, len(key))), ...)
    return tuple(key)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(subscripts((2, 3, 4)))
def test_any_subscript_reads_and_writes_as_in_numpy(key):
    x = np.arange(24.0).reshape(2, 3, 4)
    there = array_api_strict.asarray(x)
    function = interpreted(lambda x: (x[key], x.at[key].set(-x[key]), x.at[key].add(1)))
    try:
        wanted = [x[key], x.copy(), x.copy()]
    except IndexError:
        with pytest.raises(pir.Error):
            function(x)
        return
    wanted[1][key] = -x[key]
    np.add.at(wanted[2], key, 1)
    for found, y in zip([*function(x), *function(there)], wanted * 2, strict=True):
        np.testing.assert_array_equal(np.from_dlpack(found), y, strict=True)


def test_pad_refuses_an_empty_list_of_fills():
    with pytest.raises(pir.Error, match="expected a pair"):
        xp.pad(np.ones(2), 1, constant_values=[])


def test_a_size_check_fails_as_in_numpy_even_if_the_result_is_unused(engine):
    def function(k):
        xp.pad(xp.ones(3), k)
        return k

    assert pir.jit(function, engine=engine)(1) == 1
    with pytest.raises(ValueError, match="widths that are not negative"):
        pir.jit(function, engine=engine)(-1)


def test_erfinv_documents_the_ends_of_its_domain():
    assert "NaN beyond" in pir.special.erfinv.__doc__
