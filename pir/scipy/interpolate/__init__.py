"""pir's versions of the interpolators of `scipy.interpolate`.

One that is built from traced arrays is an object of this package. One that SciPy has built is
converted to such an object whenever it is called on traced points.
"""

from pir.scipy.interpolate import _bsplines, _cubics, _fitpack, _grids, _interp1d, _piecewise

_MODULES = _bsplines, _cubics, _fitpack, _grids, _interp1d, _piecewise
_VERSIONS = {name: x for module in _MODULES for name, x in module.VERSIONS.items()}
globals().update(_VERSIONS)
__all__ = [*_VERSIONS]
METHODS = {name: x for module in _MODULES for name, x in module.METHODS.items()}
