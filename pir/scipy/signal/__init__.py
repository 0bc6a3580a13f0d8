"""pir's versions of the convolutions and the recursive filters of `scipy.signal`."""

from pir.scipy.signal.convolutions import (
    convolve,
    convolve2d,
    correlate,
    correlate2d,
    fftconvolve,
    oaconvolve,
)
from pir.scipy.signal.design import butter, cheby1, cheby2
from pir.scipy.signal.filters import filtfilt, lfilter, lfilter_zi, sosfilt, sosfilt_zi, sosfiltfilt
from pir.scipy.signal.peaks import _local_maxima_1d

__all__ = [
    "_local_maxima_1d",
    "butter", "cheby1", "cheby2", "convolve", "convolve2d", "correlate", "correlate2d",
    "fftconvolve", "filtfilt", "lfilter", "lfilter_zi", "oaconvolve", "sosfilt", "sosfilt_zi",
    "sosfiltfilt",
]  # fmt: skip
