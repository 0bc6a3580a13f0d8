"""pir's versions of the functions of `scipy.linalg`. None uses its leave to overwrite an array.

Most are a few lines over `pir.numpy.linalg`. Leading axes hold a stack of matrices.
"""

from pir.scipy.linalg import (
    _banded,
    _builders,
    _equations,
    _factors,
    _functions,
    _spectra,
    _systems,
)

_MODULES = (_banded, _builders, _equations, _factors, _functions, _spectra, _systems)
_VERSIONS = {name: getattr(module, name) for module in _MODULES for name in module.__all__}

globals().update(_VERSIONS)
__all__ = sorted(_VERSIONS)
