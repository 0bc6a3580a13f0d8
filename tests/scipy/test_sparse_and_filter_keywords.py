"""Each parameter in SciPy's own signatures is honoured, or refused by name."""

import inspect
import re
from importlib import import_module

import numpy as np
import pytest
from scipy import sparse as sp

import pir
from tests.ops.harness import THOROUGH
from tests.sources import function_of

pytestmark = pytest.mark.filterwarnings("ignore")

M = np.array([[4.5, 1.0, 0.0, 0.5], [1.0, 3.0, 1.5, 0], [0, 1.5, 5.0, 0.25], [0.5, 0, 0.25, 2.0]])
A, SOS = "sp.csc_array(m)", "np.array([[1, 2, 1, 1, -0.5, 0.25]])"
CALLS = {
    "ndimage": {
        "convolve correlate": "m, m[:2, :3]",
        "convolve1d correlate1d": "m, m[0]",
        "gaussian_.* shift zoom": "m, 0.8",
        "map_coordinates": "m, m[:2]",
        "(maximum|median|minimum|uniform)_.*": "m, 3",
        ".*": "m",
    },
    "signal": {
        "butter": "2, m[0, 3]",
        "cheby.": "2, 3, m[0, 3]",
        "lfilter": "m[0], m[1], m",
        "filtfilt": "m[0, :2], m[2, 2:], np.tile(m, (3, 3))",
        "lfilter_zi": "m[0], m[1]",
        "sosfilt": f"{SOS}, m",
        "sosfiltfilt": f"{SOS}, np.tile(m, (3, 3))",
        "sosfilt_zi": f"{SOS} * [m[0, 0], 1, 1, 1, 1, 1]",
        ".*": "m, m[:2, :3]",
    },
    "sparse": {
        "bmat block_array": f"[[{A}, None], [None, {A}]]",
        "block_diag .stack": f"[{A}, {A}]",
        "diags.*": "m[0]",
        "spdiags": "m, [0, 1, 2, -1]",
        "kron.*": f"{A}, {A}",
        ".*": A,
    },
    "sparse.linalg": {
        "LinearOperator": "(4, 4), lambda v: m @ v",
        "spsolve_triangular": "sp.diags_array(m[0] + 1, format='csr'), m[0]",
        "bicgstab cg gmres spsolve": f"{A}, m[0] + 1",
        "matrix_power": f"{A}, 2",
        ".*": A,
    },
}
VALUES = {
    **dict.fromkeys(["analog", "copy", "overwrite_A", "overwrite_b", "unit_diagonal"], "True"),
    "grid_mode": "True",
    **dict.fromkeys(["lower", "prefilter", "use_umfpack"], "False"),
    **dict.fromkeys(["k", "offsets", "ord", "order", "radius", "relax", "irlen"], "1"),
    **dict.fromkeys(["cval", "fillvalue", "fill_factor", "fs", "truncate"], "2.0"),
    **dict.fromkeys(["maxiter", "maxprint", "padlen", "panel_size", "restart"], "2"),
    **dict.fromkeys(["atol", "diag_pivot_thresh", "drop_tol", "rtol"], "0.25"),
    "M": "sp.diags_array(1 / m.diagonal())",
    "axes": "(0,) | (0, 1)",
    "axis": "0",
    "blocksize": "(2, 2)",
    "boundary": "'wrap'",
    "btype": "'high'",
    "callback": "lambda x: None",
    "callback_type": "'x'",
    "drop_rule": "'basic'",
    "dtype": "np.float32",
    "footprint": "np.eye(3)",
    "format": "'lil'",
    "m": "(3, 4)",
    "method": "'fft' | 'gust'",
    "mode": "'wrap' | 'same'",
    "n": "None",
    "options": "dict(Equil=False)",
    "origin": "-1",
    "output": "np.float32 | 'zpk'",
    "padtype": "'even'",
    "permc_spec": "'NATURAL'",
    "shape": "(4, 4)",
    "x0": "m[1]",
    "zi": "m[:, :3] | m[None, :, :2]",
}
FUNCTIONS = [
    (x, name) for x in CALLS for name in pir.scipy.versions(f"scipy.{x}") if name[0] != "_"
]


def plain(x):
    """Arrays for a result, which may be a matrix, an operator, factors or a solver."""
    if isinstance(x, tuple):
        return [y for part in x for y in plain(part)]
    if sp.issparse(x):
        return [x.toarray(), x.format == "lil"]
    if hasattr(x, "solve"):
        return [x.solve(M[0])]
    return [x(M[0])] if callable(x) else [x]


@pytest.mark.parametrize(("package", "name"), FUNCTIONS[:: 1 if THOROUGH else 16])
def test_keywords(package, name):
    real = getattr(import_module(f"scipy.{package}"), name)
    calls = CALLS[package].items()
    given = next(x for names, x in calls if re.fullmatch(names.replace(" ", "|"), name))

    def compare(option=""):
        text = f"plain(real({given}, {option}))"
        function = function_of("m", text, np=np, sp=sp, real=real, plain=plain)
        try:
            wanted = function(M.copy())
        except (TypeError, ValueError, RuntimeError, AttributeError):
            return False
        try:
            found = pir.trace(function, M)(M)
        except pir.Error as error:
            assert option and f"`{option.partition('=')[0]}`" in error.message, error
            return True
        for x, y in zip(found if isinstance(found, tuple) else [found], wanted, strict=True):
            assert np.asarray(x).dtype == np.asarray(y).dtype, option
            np.testing.assert_allclose(x, y, 1e-6, 1e-12, err_msg=option)
        return True

    assert compare()
    for parameter in inspect.signature(real).parameters.values():
        if parameter.default is not parameter.empty and parameter.name != "size":
            values = VALUES[parameter.name].split(" | ")
            assert sum(compare(f"{parameter.name}={x}") for x in values), parameter.name
