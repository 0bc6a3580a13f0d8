"""A function of NumPy or SciPy that pir lacks says so by its own name, wherever it gives out."""

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.spatial
import scipy.special

import pir
from tests.sources import function_of

X = np.linspace(1, 2, 8)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("numpy.packbits", "x > 1"),
        ("numpy.spacing", "x"),
        ("numpy.subtract.reduceat", "x, [0, 2]"),
        ("scipy.special.mathieu_a", "1, x"),
        ("scipy.special.pro_cv_seq", "1, 2, x[0]"),
        ("scipy.linalg.qz", "np.diag(x), np.diag(x)"),
        ("scipy.linalg.lapack.dgeequ", "np.diag(x)"),
        ("scipy.optimize.linear_sum_assignment", "np.diag(x)"),
        ("scipy.interpolate.SmoothBivariateSpline", "x, x, x, kx=1, ky=1"),
        ("scipy.spatial.ConvexHull", "x.reshape(4, 2)"),
    ],
)
def test_it_is_named_with_a_remedy(name, arguments):
    function = function_of("x", f"{name}({arguments})", np=np, numpy=np, scipy=scipy)
    last = name.rpartition(".")[2]
    with pytest.raises(pir.Error, match=rf"\b{last} cannot be traced: .* pir\.callback") as raised:
        pir.trace(function, X)
    assert str(raised.value).count("cannot be traced:") == 1


def test_a_refusal_in_the_users_own_function_is_not_laid_on_scipy():
    def function(x):
        return scipy.optimize.fixed_point(lambda y: np.spacing(y * x[0]), x[1])

    with pytest.raises(pir.Error, match=r"py:\d+: numpy.spacing cannot be traced"):
        pir.trace(function, X)
