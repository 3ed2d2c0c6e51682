"""`cupyx.scipy.signal.windows`."""

import scipy.signal.windows

from gpulab.cupy._core import kinds
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import LaunchRule, derive

_NAMES = """barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential
    flattop gaussian general_cosine general_gaussian general_hamming get_window hamming hann kaiser
    kaiser_bessel_derived lanczos nuttall parzen taylor triang tukey"""

globals().update(derive(scipy.signal.windows, [(LaunchRule(kinds.FILL), _NAMES)]))
__all__ = _NAMES.split()
forward_on_gpu(__name__)
