"""pir's versions of the methods of the distributions of `scipy.stats`, frozen or not."""

from pir.scipy.stats import _multivariate, _univariate

__all__: list[str] = []
METHODS = _univariate.METHODS | _multivariate.METHODS
