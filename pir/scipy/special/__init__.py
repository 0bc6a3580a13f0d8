"""pir's versions of the functions of `scipy.special`."""

from pir.dialects.tensor.routines import routines
from pir.dialects.tensor.routines.rules import COMPLEX
from pir.numpy import _special
from pir.scipy.special import _composed, _ufuncs

_VERSIONS = {
    **{name: getattr(_special, name) for name in _special.__all__},
    **{name: _ufuncs.from_routine(name) for name in (x.removeprefix(COMPLEX) for x in routines())},
    **_ufuncs.COMPOSED,
    **{name: getattr(_composed, name) for name in _composed.__all__},
}
globals().update(_VERSIONS)
__all__ = [*_VERSIONS]
METHODS = {"orthopoly1d.__call__": _composed.orthogonal_polynomial}
