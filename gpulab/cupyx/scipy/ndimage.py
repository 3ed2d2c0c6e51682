"""`cupyx.scipy.ndimage`: filters, morphology, interpolation and measurements."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.ndimage

from gpulab.cupy._core import kinds
from gpulab.cupy._core.array import Layout
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import Arguments, LaunchRule, derive, inexact, like


def _resampled(shape: Callable[[Arguments], object]) -> LaunchRule:
    def layout(given: Arguments) -> Layout:
        return tuple(np.array(shape(given), int).tolist()), like("input")(given)[1]

    return LaunchRule(
        kinds.GATHER, layout, "input coordinates", ignored="float64_coords texture_memory"
    )


def _rotated_shape(given: Arguments) -> np.ndarray:
    shape, axes, angle = (
        np.array(given["input"].shape),
        list(given["axes"]),
        np.radians(given["angle"]),
    )
    if given["reshape"]:
        shape[axes] = (
            abs(np.cos(angle)) * shape[axes] + abs(np.sin(angle)) * shape[axes][::-1] + 0.5
        )
    return shape


def _check_distances(given: Arguments) -> None:
    if given["input"].ndim not in (2, 3):
        raise NotImplementedError("CuPy's distance transform takes arrays of two or three axes.")


def _twice(rule: LaunchRule) -> LaunchRule:
    kind = rule.kind
    return replace(rule, kind=kind.launching(kernels=2 * kind.kernels, waits=2 * kind.waits))


# One kernel prepares the weights, and one applies them.
_FILTER = LaunchRule(kinds.STENCIL.launching(kernels=2), like("input"), "input weights")
_SEPARABLE = replace(_FILTER, per_axis=True)
_BINARY = LaunchRule(
    kinds.STENCIL.launching(kernels=2, waits=2), like("input", lambda _: bool), "input"
)
_WAITS = kinds.REDUCTION.launching(waits=1)

_TABLE = [
    (
        _FILTER,
        """
        convolve correlate convolve1d correlate1d uniform_filter1d gaussian_filter1d
        minimum_filter1d maximum_filter1d median_filter rank_filter percentile_filter
        spline_filter1d
        """,
    ),
    (
        _SEPARABLE,
        """
        uniform_filter gaussian_filter minimum_filter maximum_filter grey_erosion grey_dilation
        spline_filter
        """,
    ),
    (
        _twice(_SEPARABLE),
        """
        gaussian_laplace gaussian_gradient_magnitude grey_opening grey_closing
        morphological_gradient morphological_laplace white_tophat black_tophat
        """,
    ),
    (replace(_SEPARABLE, kind=kinds.STENCIL), "laplace prewitt sobel"),
    (_BINARY, "binary_erosion binary_dilation binary_fill_holes binary_propagation"),
    (_twice(_BINARY), "binary_opening binary_closing binary_hit_or_miss"),
    (LaunchRule(kinds.FILL), "generate_binary_structure iterate_structure"),
    (
        LaunchRule(kinds.ELEMENTWISE, like("input", inexact), "input", per_axis=True),
        "fourier_ellipsoid fourier_gaussian fourier_uniform",
    ),
    (
        LaunchRule(
            kinds.ELEMENTWISE,
            like("input", lambda t: t if t == "F" else complex),
            "input",
            per_axis=True,
        ),
        "fourier_shift",
    ),
    (_resampled(lambda given: given["input"].shape), "shift"),
    (_resampled(lambda given: given["output_shape"] or given["input"].shape), "affine_transform"),
    (_resampled(lambda given: given["coordinates"].shape[1:]), "map_coordinates"),
    (_resampled(lambda given: np.round(np.multiply(given["input"].shape, given["zoom"]))), "zoom"),
    (_resampled(_rotated_shape), "rotate"),
    (
        LaunchRule(kinds.REDUCTION, on_device="input labels"),
        """
        sum sum_labels mean variance standard_deviation minimum maximum median center_of_mass
        histogram labeled_comprehension
        """,
    ),
    (
        LaunchRule(_WAITS, on_device="input labels", ignored="adaptive_index_dtype"),
        "label find_objects minimum_position maximum_position extrema value_indices",
    ),
    (
        LaunchRule(
            kinds.STENCIL,
            on_device="input",
            per_axis=True,
            ignored="block_params float64_distances",
            check=_check_distances,
        ),
        "distance_transform_edt",
    ),
]

_FUNCTIONS = derive(scipy.ndimage, _TABLE)
globals().update(_FUNCTIONS)
__all__ = [*_FUNCTIONS]
forward_on_gpu(__name__)
