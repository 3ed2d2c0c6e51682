"""`cupyx.scipy.signal`: convolution, filters and their design, spectra, peaks and waveforms."""

import numpy as np
import scipy.signal

from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import Layout
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import Arguments, LaunchRule, derive, inexact, like


def _convolved(given: Arguments) -> Layout:
    first, second, axes = given["in1"], given["in2"], given.get("axes")
    along = range(first.ndim) if axes is None else np.atleast_1d(axes) % first.ndim
    shape = [
        {"full": m + n - 1, "same": m, "valid": abs(m - n) + 1}[given["mode"]]
        if axis in along
        else max(m, n)
        for axis, (m, n) in enumerate(zip(first.shape, second.shape, strict=True))
    ]
    dtype = np.result_type(first.dtype, second.dtype)
    return tuple(shape), inexact(dtype) if "axes" in given else dtype


def _filtered(given: Arguments) -> Layout | None:
    if given.get("zi") is not None:
        return None  # The filter's state comes back too.
    coefficients = (
        given[name].dtype for name in ("sos", "b", "a") if hasattr(given.get(name), "dtype")
    )
    return given["x"].shape, inexact(np.result_type(given["x"].dtype, *coefficients))


def _check_method(given: Arguments) -> None:
    if given.get("method") == "auto" and max(given["in1"].ndim, given["in2"].ndim) > 1:
        raise NotImplementedError(
            "CuPy chooses a method only for arrays of one axis. Pass method='fft' or 'direct'."
        )


_FILTER = kinds.STENCIL.launching(kernels=2)
_BY_FFT = kinds.FFT.launching(kernels=17)

_TABLE = [
    (LaunchRule(_FILTER, _convolved, "in1 in2"), "convolve2d correlate2d"),
    (
        LaunchRule(_BY_FFT, _convolved, "in1 in2", check=_check_method),
        "convolve correlate fftconvolve oaconvolve",
    ),
    (LaunchRule(_FILTER, like("volume"), "volume"), "medfilt"),
    (LaunchRule(_FILTER, like("input"), "input"), "medfilt2d sepfir2d"),
    (LaunchRule(kinds.STENCIL, like("a"), "a"), "order_filter"),
    (LaunchRule(kinds.STENCIL, like("im", lambda t: np.result_type(t, float)), "im"), "wiener"),
    (LaunchRule(kinds.STENCIL, like("x", inexact)), "savgol_filter"),
    (
        LaunchRule(kinds.STENCIL),
        """
        upfirdn resample_poly decimate deconvolve cspline1d qspline1d cspline2d qspline2d
        cspline1d_eval qspline1d_eval spline_filter symiirorder1 symiirorder2
        """,
    ),
    (LaunchRule(kinds.SCAN, _filtered, "x"), "lfilter sosfilt filtfilt sosfiltfilt"),
    (LaunchRule(_BY_FFT, like("x", lambda t: np.result_type(inexact(t), "F"))), "hilbert hilbert2"),
    (
        LaunchRule(_BY_FFT),
        """
        resample periodogram welch csd coherence spectrogram stft istft czt zoom_fft freqz freqz_sos
        sosfreqz group_delay minimum_phase
        """,
    ),
    (
        LaunchRule(kinds.REDUCTION),
        "detrend lombscargle vectorstrength peak_prominences peak_widths",
    ),
    (LaunchRule(kinds.SCAN.launching(waits=1)), "find_peaks argrelextrema argrelmin argrelmax"),
    (
        LaunchRule(kinds.ELEMENTWISE),
        "chirp gausspulse sawtooth square sweep_poly gauss_spline freqs freqs_zpk freqz_zpk",
    ),
    # These work on a few coefficients.
    (
        LaunchRule(kinds.FILL),
        """
        get_window unit_impulse max_len_seq correlation_lags choose_conv_method check_COLA
        check_NOLA lfiltic lfilter_zi sosfilt_zi savgol_coeffs findfreqs gammatone firwin firwin2
        firls kaiser_atten kaiser_beta kaiserord iirfilter iirdesign iircomb iirnotch iirpeak butter
        cheby1 cheby2 ellip buttap cheb1ap cheb2ap ellipap buttord cheb1ord cheb2ord ellipord
        normalize bilinear lp2lp lp2hp lp2bp lp2bs bilinear_zpk lp2lp_zpk lp2hp_zpk lp2bp_zpk
        lp2bs_zpk zpk2tf zpk2sos zpk2ss tf2zpk tf2sos tf2ss ss2tf ss2zpk sos2tf sos2zpk
        """,
    ),
]

BadCoefficients = scipy.signal.BadCoefficients

_FUNCTIONS = derive(scipy.signal, _TABLE)
globals().update(_FUNCTIONS)
__all__ = ["BadCoefficients", *_FUNCTIONS]
forward_on_gpu(__name__)
