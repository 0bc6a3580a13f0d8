"""pir's versions of the functions of `scipy.special`."""

from pir.dialects.tensor.routines import routines
from pir.numpy import _special
from pir.scipy.special import _composed, _ufuncs

_VERSIONS = {
    **{name: _ufuncs.from_routine(name) for name in routines()},
    **_ufuncs.COMPOSED,
    **{name: getattr(module, name) for module in (_special, _composed) for name in module.__all__},
}
globals().update(_VERSIONS)
__all__ = [*_VERSIONS]
METHODS = {"orthopoly1d.__call__": _composed.orthogonal_polynomial}
