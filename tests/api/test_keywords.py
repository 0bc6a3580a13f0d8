"""Each parameter of each library function that pir replaces is honoured, or refused by name.

The parameters come from the libraries' own signatures, so one that a new release adds fails here
until `VALUES` has something to try for it.
"""

import inspect
import re
import warnings

import numpy as np
import pytest
import scipy.fft
import scipy.fftpack
import scipy.linalg
import scipy.special

import pir
from pir.numpy import _dispatch, _methods, _ufuncs
from pir.numpy._eager import execute
from pir.numpy._libraries import public_package
from pir.numpy._tracer import stage
from pir.tracing import trees
from pir.tracing.arrays import type_of
from pir.tracing.staging import Abstract
from pir.tracing.tracer import Tracer, active_trace
from tests.ops.harness import THOROUGH

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

M = np.array([[2.5, -1.0, 0.0], [0.25, 3.0, 1.5], [-4.0, 0.75, 1.5]])
ARRAYS = {
    "m": M,
    "nans": np.where(M == 0, np.nan, M),
    "spd": M @ M.T + np.triu(M) / 8,
    "flat": np.diag([1.0, 0.01, 1e-20]),
    "stack": np.array([np.diag([1.0, 0.01, 1e-3])] * 3),
    "v": np.array([0.5, 2.0, 1.25]),
    "up": np.array([0.0, 1.0, 1.5]),
    "t": np.arange(27.0).reshape(3, 3, 3) % 7,
    "ints": np.array([[7, -2, 0], [1, 3, 100], [-5, 2, 1]], np.int8),
    "i": np.array([2, 0, 2]),
    "far": np.array([4, -5, 1]),
    "mask": np.array([True, False, True]),
    "odd": np.array([np.nan, np.inf, -np.inf, np.nan]),
}

CALLS = """
    allclose isclose array_equal: nans, nans + 1e-7
    append cross dot inner kron outer tensordot vdot: m, spd
    linalg.cross linalg.matmul linalg.tensordot linalg.vecdot linalg.solve: spd, m
    scipy.linalg.solve scipy.linalg.solve_triangular: spd, m
    linalg.cholesky linalg.eigh linalg.eigvalsh scipy.linalg.cholesky: spd
    scipy.linalg.cho_factor scipy.linalg.eigh scipy.linalg.eigvalsh scipy.linalg.pinvh: spd
    scipy.linalg.sqrtm scipy.linalg.logm scipy.linalg.inv: spd
    linalg.eig linalg.eigvals scipy.linalg.eig scipy.linalg.eigvals: m + 1j * spd
    scipy.linalg.fractional_matrix_power: spd, 0.3
    scipy.linalg.cho_solve: (spd, False), v
    scipy.linalg.cho_solve_banded: (spd[1:] + 9, False), v
    scipy.linalg.lu_solve: (spd, np.array([2, 1, 2], np.int32)), v
    scipy.linalg.solve_banded: (1, 1), m, v
    scipy.linalg.solveh_banded: np.array([[3.0, 1, 1], [1, 4, 4]]), v
    scipy.linalg.cholesky_banded: np.array([[3.0, 1, 1], [1, 4, 4]]),
    scipy.linalg.eigh_tridiagonal scipy.linalg.eigvalsh_tridiagonal scipy.linalg.leslie: v, up[1:]
    scipy.linalg.hankel scipy.linalg.toeplitz: v
    scipy.linalg.expm scipy.linalg.coshm scipy.linalg.sinhm: m / 4
    scipy.linalg.lstsq: m[:, :2], spd
    scipy.linalg.solve_toeplitz: v, up
    scipy.linalg.solve_continuous_lyapunov scipy.linalg.solve_discrete_lyapunov: spd / 40, m
    scipy.linalg.solve_sylvester: m, spd, m
    scipy.linalg.solve_continuous_are scipy.linalg.solve_discrete_are: m, m, np.eye(3), np.eye(3)
    convolve correlate linalg.outer polyval: v, up
    fft.fftfreq fft.rfftfreq scipy.fft.fftfreq scipy.fft.rfftfreq: 6
    scipy.fft.next_fast_len scipy.fft.prev_fast_len scipy.fftpack.next_fast_len: 13
    scipy.fftpack.diff: v
    digitize: m, up
    searchsorted: up, m
    isin: m, up
    linalg.lstsq: flat, v
    linalg.pinv linalg.matrix_rank: stack
    linalg.matrix_power roll tile repeat expand_dims: m, 2 if name != "repeat" else i[:1]
    array_split split hsplit vsplit dsplit: t, 3
    diagonal trace: t
    arange: 3
    linspace logspace: v, up
    diag_indices tril_indices triu_indices eye identity tri: 3
    empty ndarray ones zeros indices: (3, 3)
    full: (3, 3), v
    full_like: m, 2.5
    fromfunction: np.subtract, (3, 3)
    astype: m, "float32"
    broadcast_arrays meshgrid gradient: (v, up) if name != "gradient" else (m,)
    atleast_1d atleast_2d atleast_3d ix_ vander bincount: i
    block column_stack concat concatenate dstack hstack stack vstack linalg.multi_dot: [m, spd]
    broadcast_to: v, (2, 3)
    broadcast_shapes: (3, 1), (2,)
    reshape: m, -1
    can_cast: ints, "uint8"
    finfo: "float32"
    iinfo: "int8"
    isdtype: np.dtype("int8"), "integral"
    issubdtype: "int8", np.number
    compress: mask, m
    copyto fill_diagonal: m, v
    delete: m, 1
    insert: m, 1, 9.0
    einsum: "ij,jk", m, spd
    interp: m, up, v
    moveaxis swapaxes: t, 0, 1
    nanmax nanmean nanmin nansum: nans
    nan_to_num isneginf isposinf unique: odd
    pad: m, 1
    percentile quantile: m, 0.3
    place putmask: v, mask, up
    put: v, i, up
    select: [m > 1], [m]
    squeeze: m[None, :1]
    take: m, i
    take_along_axis: m, np.array([i, i, i]), 0
    cumulative_sum cumulative_prod: v
    unravel_index: i, (2, 3)
    where: mask, m, spd
    scipy.special.comb scipy.special.perm scipy.special.polygamma: i + 2, i
    scipy.special.jvp scipy.special.yvp scipy.special.ivp scipy.special.kvp: i, v
    scipy.special.spherical_jn scipy.special.spherical_yn: i, v
    scipy.special.h1vp scipy.special.h2vp: i, v
    scipy.special.spherical_in scipy.special.spherical_kn: i, v
    scipy.special.multigammaln: v + 2, 3
    scipy.special.sph_harm_y: i + 1, i, v, up
    scipy.special.lambertw scipy.special.zeta: v + 1
"""
"""The arguments that each function requires. For any other, they are `m`."""
REQUIRED = {
    name: arguments
    for line in CALLS.strip().splitlines()
    for names, arguments in [line.split(": ", 1)]
    for name in names.split()
}

FLAGS = """
    assume_unique bias check_finite compute_uv density endpoint equal_nan full_matrices hermitian
    include_initial increasing invert keepdims lower overwrite_a overwrite_b overwrite_input retstep
    return_counts return_index return_inverse return_sign returned rowvar sorted sparse stable subok
    transposed unit_diagonal upper wrap optimize right copy deg
"""
VALUES = dict.fromkeys(FLAGS.split(), "True, False") | {
    **dict.fromkeys(("axis", "axisa", "axisb", "axisc"), "0, 1, -1, None, (0, 1)"),
    **dict.fromkeys(("k", "offset", "decimals"), "2, -1"),
    **dict.fromkeys(("n", "M", "N", "m", "ndim"), "0, 2"),
    **dict.fromkeys(("ddof", "correction", "initial", "default", "dx", "base"), "2, 0.5"),
    **dict.fromkeys(("nan", "posinf", "neginf", "period", "step", "stop", "a_min", "min"), "1.25,"),
    **dict.fromkeys(("a_max", "max"), "2,"),
    **dict.fromkeys(("minlength", "num", "ndmin", "ndmax", "max_work"), "4,"),
    **dict.fromkeys(("rcond", "rtol", "tol"), "0.1, 0, -1, 2, None, np.array([0.1, 1e-6, 5e-3])"),
    **dict.fromkeys(("weights", "aweights", "b"), "v, abs(m), spd"),
    **dict.fromkeys(("prepend", "append", "to_begin", "to_end"), "1.5, spd"),
    **dict.fromkeys(("ord", "p"), "1, -1, 2, -2, 0, 3, np.inf, -np.inf, 'fro', 'nuc'"),
    **dict.fromkeys(("x", "y"), "spd, up"),
    **dict.fromkeys(("fweights", "sorter"), "np.array([1, 2, 0]),"),
    **dict.fromkeys(("overwrite_x", "orthogonalize", "real"), "True,"),
    "d": "0.5, v[0]",
    "norm": "'ortho', 'forward'",
    "plan": "None,",
    "s": "(2, 4), m / 9",
    "type": "1, 3",
    "workers": "2,",
    "xp": "np,",
    **dict.fromkeys(("derivative", "exact", "repetition"), "True, False"),
    "extend": "'complex',",
    "q": "v,",
    **dict.fromkeys(("overwrite_ab", "permute_l", "p_indices", "pivoting", "disp"), "True, False"),
    **dict.fromkeys(("eigvals_only", "homogeneous_eigvals", "return_rank"), "True,"),
    **dict.fromkeys(("subset_by_index", "subset_by_value", "select_range"), "(1, 2),"),
    **dict.fromkeys(("lwork", "blocksize"), "64,"),
    "balanced": "False,",
    "cond": "0.9,",
    "driver": "'ev', 'evd'",
    "e": "spd,",
    "left": "1, 0",
    "lapack_driver": "'gelss', 'gelsy', 'gesvd', 'stev'",
    "r": "up,",
    "select": "'i', 'v'",
    "UPLO": "'U', 'u'",
    "assume_a": "'pos', 'lower triangular'",
    "atol": "0, 3.0",
    "axes": "(1, 0), 1, 0, [(1, 0), (0, 1), (0, 1)], [0, 0, ()]",
    "axis1": "2,",
    "axis2": "2,",
    "bins": "3, up, 'auto'",
    "buffer": "m,",
    "casting": "'unsafe', 'safe'",
    "device": "'cpu',",
    "dtype": "'float32', 'float64', 'int16', bool",
    "edge_order": "2,",
    "indexing": "'ij',",
    "kind": "'stable', 'heapsort', 'sort'",
    "like": "m,",
    "mean": "v,",
    **dict.fromkeys(("method", "interpolation"), "'lower', 'bilinear'"),
    "newshape": "(1, 9),",
    "mode": "'wrap', 'clip', 'same', 'full', 'valid', 'edge', 'mean', 'complete', 'r', 'raw'",
    "order": "'F', 'A', 'K', 'C', None, 2",
    "range": "(0, 2),",
    "shape": "(2, 3),",
    "side": "'right',",
    "signature": "'f->f', 'ff->f', 'ff->?', 'f->?', 'll->l', 'l->l', 'ff->ff', 'dd->d', "
    "'f->ff', 'f->fi', 'fl->f'",
    "stream": "1,",
    "strides": "(8, 24),",
    "trans": "1, 'T'",
    "where": "mask, m > 0",
    "constant_values": "2.0, (1, 2)",
    "reflect_type": "'odd',",
}
COMPANIONS = {
    "where": "dict(initial=1.0), dict(out=zeros)",
    "dtype": "dict(casting='unsafe'),",
    "casting": "dict(dtype='int16'), dict(out=zeros.astype('int16'))",
    "axis": "dict(keepdims=True),",
    "weights": "dict(method='inverted_cdf'),",
    "a_min": "dict(a_max=2),",
    "a_max": "dict(a_min=0),",
    "out": "dict(axis=0),",
    "select": "dict(select_range=(1, 2)),",
    "select_range": "dict(select='i'),",
    "reflect_type": "dict(mode='reflect'),",
}
"""Other options that a parameter needs, or that change what it does."""
UNLISTED = {
    "clip": "where dtype casting",
    "einsum": "dtype order casting",
    "pad": "constant_values reflect_type",
    "reduce": "keepdims initial where",
    "outer": "out where dtype casting order",
}
"""What a function takes through `**kwargs`."""
NEVER_VALID = {
    "frexp dtype",
    "reshape newshape",
    "__call__ axis",
    "__call__ keepdims",
    "to_device stream",
}
"""The library rejects these with the arguments above. Among ufuncs, `matmul` does."""
DROPPED = {
    "hfft out",
    "ifft2 out",
    "irfft2 out",
    "fftfreq device",
    "rfftfreq device",
    "diff _cache",
}
"""NumPy ignores these `out`, SciPy takes no `device` for its arrays, and `_cache` is private."""
ELEMENTWISE = {"__call__", "outer", "clip"}
"""Without `out`, what they give outside `where` is arbitrary."""
UNSPECIFIED = {
    "empty",
    "empty_like",
    "ndarray",
    "eigh",
    "svd",
    "qr",
    "eig",
    "eigvals",
    "eigh_tridiagonal",
    "lambertw",
}
"""Their elements are arbitrary, or their signs or order are, or the digits beyond a tolerance."""


def evaluate(text, **more):
    return eval(f"[{text}]", {"np": np, **ARRAYS, **more})


def in_numpy(function, args, kwargs):
    """The result and the arguments afterwards, or None if the library rejects the call."""
    args, kwargs = trees.map_leaves(lambda x: x.copy() if is_array(x) else x, (args, kwargs))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*args, **kwargs), args, kwargs
    except (TypeError, ValueError, IndexError, AttributeError, RuntimeError):
        return None


def is_array(x):
    return isinstance(x, np.ndarray)


def in_pir(call, args, kwargs, are_known=False):
    """The same. Each array is an input of the program, or else one whose values pir may read."""
    given, outline = trees.flatten((args, kwargs))
    places = [i for i, x in enumerate(given) if is_array(x)]
    arrays, found = [given[i] for i in places], []

    def record(*inputs):
        inputs = map(active_trace().array, arrays) if are_known else inputs
        data = outline.unflatten(trees.replaced(given, places, [np.copy(x) for x in inputs]))
        found.extend(trees.flatten((call(*data), *data)))
        return [x for x in found[0] if isinstance(x, Tracer)]

    staged = stage(record, [Abstract(type_of(x)) for x in arrays])
    results = iter(execute(staged.program, [*arrays, *staged.hidden]))
    return found[1].unflatten(next(results) if isinstance(x, Tracer) else x for x in found[0])


def assert_same(name, found, wanted, kwargs):
    is_partial = "where" in kwargs and "out" not in kwargs and name in ELEMENTWISE
    pairs = zip(*(trees.flatten(x)[0] for x in (found[0], wanted[0])), strict=True)
    for x, y in pairs:
        if not isinstance(y, np.ndarray | np.generic):
            assert x == y or str(x) == str(y)
            continue
        assert (np.shape(x), np.asarray(x).dtype) == (y.shape, y.dtype)
        if name not in UNSPECIFIED:
            x, y = (np.where(kwargs["where"], z, 0) if is_partial else z for z in (x, y))
            tolerance = 8 * np.finfo(y.dtype).resolution if y.dtype.kind in "fc" else 0
            np.testing.assert_allclose(x * 1, y * 1, rtol=tolerance, atol=tolerance)
    if "out" in kwargs:
        np.testing.assert_equal(found[2].get("out", found[1][-1]), found[0])
    elif not any(option.startswith("overwrite") for option in kwargs):
        np.testing.assert_equal(found[1], wanted[1])


def trials(parameter, args, function):
    """The sets of options with which to try one parameter."""
    plain = in_numpy(function, args, {})
    results = [np.asarray(x) for x in trees.flatten(plain and plain[0])[0]] or [M]
    zeros = np.zeros(results[0].shape)
    for others in [{}, *evaluate(COMPANIONS.get(parameter, ""), zeros=zeros)]:
        if parameter == "out":
            values = [zeros + 7, np.ones_like(results[0]), zeros.astype("f4"), np.zeros(3)]
            values += [tuple(map(np.ones_like, results))] * (len(results) > 1)
        else:
            values = evaluate(VALUES[parameter])
            if isinstance(function, np.ufunc) and public_package(function) != "numpy":
                loops = function.types
                loop = next(x for code in "dD" for x in loops if x.endswith(code))
                values += {"signature": [loop], "dtype": [loop[-1]]}.get(parameter, [])
        yield from ({parameter: x} | others for x in values)


def check(name, function, call, args, parameters):
    """Try each parameter by name and, if it can be given so, by position."""
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    optional = [
        p.name for p in parameters if p.default is not p.empty and p not in positional[: len(args)]
    ]
    if any(p.kind == p.VAR_KEYWORD for p in parameters):
        optional += UNLISTED.get(name, "").split()

    def compare(args, kwargs, options):
        if (wanted := in_numpy(function, args, kwargs)) is None:
            return False
        try:
            assert_same(name, in_pir(call, args, kwargs), wanted, options)
        except pir.Error as error:
            assert any(re.search(rf"\b{x}\b", error.message) for x in options), (options, error)
            if "cannot be traced with" in error.message:  # then the library serves for constants
                assert_same(name, in_pir(call, args, kwargs, are_known=True), wanted, options)
        except AssertionError as error:
            raise AssertionError(f"with {options}: {error}") from error
        return True

    assert compare(args, {}, {})
    named = [p.name for p in positional[: len(args)] if p.kind == p.POSITIONAL_OR_KEYWORD]
    if named and len(args) <= len(positional):
        first = len(args) - len(named)
        compare(args[:first], dict(zip(named, args[first:], strict=True)), {})
    for parameter in (x for x in optional if f"{name} {x}" not in DROPPED):
        tried = [x for x in trials(parameter, args, function) if compare(args, x, x)]
        place = next((i for i, p in enumerate(positional) if p.name == parameter), None)
        for options in [x for x in tried if len(x) == 1 and place is not None][:1]:
            between = [p.default for p in positional[len(args) : place]]
            compare([*args, *between, options[parameter]], {}, options)
        names = name, getattr(function, "__name__", name)
        assert tried or any(f"{x} {parameter}" in NEVER_VALID for x in names), parameter


def parameters_of(function):
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        pytest.skip("this release of NumPy gives it no signature")


def replaced(kind):
    tables = {
        "": (np, _dispatch._NUMPY),
        "fft.": (np.fft, _dispatch._FFT),
        "scipy.fft.": (scipy.fft, pir.scipy.versions("scipy.fft")),
        "scipy.fftpack.": (scipy.fftpack, pir.scipy.versions("scipy.fftpack")),
        "linalg.": (np.linalg, _dispatch._LINALG),
        "scipy.special.": (scipy.special, pir.scipy.versions("scipy.special")),
        "scipy.linalg.": (scipy.linalg, pir.scipy.versions("scipy.linalg")),
    }
    found = {
        getattr(module, name): prefix + name
        for prefix, (module, table) in tables.items()
        for name, own in table.items()
        if inspect.isfunction(own) and hasattr(module, name) and "memory" not in name
    }
    found = {f: name for f, name in found.items() if isinstance(f, np.ufunc) == kind}
    # SciPy's many ufuncs all take their keywords through the same code.
    alike = [f for f, name in found.items() if kind and name.startswith("scipy")]
    left_out = () if THOROUGH else set(alike) - set(alike[::20])
    return [pytest.param(name, f, id=name) for f, name in found.items() if f not in left_out]


def arguments(name):
    args = evaluate(REQUIRED.get(name, "m"), name=name)
    return list(args[0]) if name in ("broadcast_arrays", "meshgrid", "gradient") else args


@pytest.mark.parametrize(("name", "function"), replaced(False))
def test_functions(name, function):
    def call(args, kwargs):
        return _dispatch.call_function(function, args, kwargs)

    check(name.rpartition(".")[2], function, call, arguments(name), parameters_of(function))


def check_ufunc(ufunc, method, args):
    def call(args, kwargs):
        return _ufuncs.call_ufunc(ufunc, method, args, kwargs)

    function = ufunc if method == "__call__" else getattr(ufunc, method)
    parameters = parameters_of(function)
    if public_package(ufunc) != "numpy":  # with a mask, SciPy corrupts the heap
        parameters = [p for p in parameters if p.name != "where"]
    check(method, function, call, args, parameters)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(("name", "ufunc"), replaced(True))
def test_ufuncs(name, ufunc):
    operands = evaluate("m, spd" if in_numpy(ufunc, [M] * ufunc.nin, {}) else "ints, i")
    if name.startswith("scipy"):
        operands = evaluate("i + 1, i + 2, v, v")[: ufunc.nin - 1] + evaluate("v / 3")
    check_ufunc(ufunc, "__call__", operands[: ufunc.nin])


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, "reduce") for name in _ufuncs._REDUCTIONS),
        *((name, "accumulate") for name in _ufuncs._ACCUMULATIONS),
        ("subtract", "outer"),
    ],
)
@pytest.mark.parametrize("operand", ["m", "ints"])
def test_methods_of_ufuncs(name, method, operand):
    check_ufunc(getattr(np, name), method, evaluate(operand + ", v" * (method == "outer")))


@pytest.mark.parametrize("name", sorted({*_methods._METHODS, *_methods._OTHERS} & {*dir(M)}))
def test_methods_of_arrays(name):
    def call(args, kwargs):
        return _methods.attribute(args[0], name)(*args[1:], **kwargs)

    special = {
        "clip": "m, 0",
        "compress": "m, mask",
        "fill": "m, 2",
        "item": "m, 4",
        "to_device": "m, 'cpu'",
    }
    args = evaluate(special[name]) if name in special else arguments(name)
    check(name, getattr(np.ndarray, name), call, args, parameters_of(getattr(np.ndarray, name)))
