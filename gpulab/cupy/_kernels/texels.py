"""A texture object as the kernel runtime takes it: an array of texels, and a sampler."""

from typing import Any, cast

import numpy as np

from gpulab.cupy._core import allocator
from gpulab.cupy._kernels.operands import Array, operand
from gpulab.cupy._kernels.sampler import Sampler
from gpulab.devices.virtual import VirtualArray
from gpulab.simt import ptx
from gpulab.unbacked import HostArray, dense_strides

ARRAY, MIPMAPPED_ARRAY, LINEAR, PITCH_2D = range(4)
"""CUDA's numbers for what a texture is bound to."""


def texel_type(descriptor: Any) -> tuple[np.dtype, int]:
    """The dtype of one channel, and the number of channels. ValueError if no GPU has it."""
    *bits, kind = descriptor.get_channel_format().values()
    channels = sum(map(bool, bits))
    even = channels in (1, 2, 4) and bits == [bits[0]] * channels + [0] * (4 - channels)
    if not even or kind not in (0, 1, 2) or bits[0] not in (8, 16, 32)[kind == 2 :]:
        raise ValueError(
            f"a texel cannot have channels of {tuple(bits)} bits and kind {kind}. Give 1, 2 or 4 "
            "equal channels: integers of 8, 16 or 32 bits, or floats of 16 or 32."
        )
    return np.dtype(f"{'iuf'[kind]}{bits[0] // 8}"), channels


def bound_texture(texture: Any) -> object:
    """For a texture or surface object of ours, or of the real CuPy's, whose texels it fetches."""
    resource = texture.ResDesc
    texels = cast(HostArray, _texels(resource))  # The device unwraps its own arrays.
    if not hasattr(texture, "TexDesc"):
        return ptx.Surface(texels)
    settings = texture.TexDesc.get_texture_desc()
    sampler = Sampler(
        texels.shape[-2::-1],
        texels.dtype,
        texels.shape[-1],
        resource.get_resource_desc()["resType"] == LINEAR,
        tuple(map(int, settings["addressMode"])),
        bool(settings["filterMode"]),
        bool(settings["normalizedCoords"]),
        bool(settings["readMode"]),
        tuple(settings["borderColor"]),
    )
    return ptx.Texture(texels, sampler)


def _texels(resource: Any) -> Array:
    """With the channels along the last axis."""
    described = resource.get_resource_desc()
    if described["resType"] == ARRAY:
        return _array_texels(resource.cuArr)
    dtype, channels = texel_type(resource.chDesc)
    texel = (dtype.itemsize * channels, dtype.itemsize)
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    if linear := described.get("linear"):
        shape, strides = (linear["sizeInBytes"] // texel[0], channels), texel
    else:
        rows = described["pitch2D"]
        shape, strides = (rows["height"], rows["width"], channels), (rows["pitchInBytes"], *texel)
    if isinstance(operand(resource.arr), VirtualArray):
        return (
            allocator.array_at(resource.arr.data)[: dtype.itemsize]
            .view(dtype)
            .strided(shape, strides)
        )
    return type(resource.arr)(shape, dtype, resource.arr.data, strides).get()


def _array_texels(array: Any) -> Array:
    dtype, channels = texel_type(array.desc)
    shape = (*(array.depth, array.height, array.width)[-array.ndim :], channels)
    if isinstance(items := getattr(array, "_items", None), VirtualArray):
        return items.strided(shape, dense_strides(shape, dtype.itemsize))
    copy = np.empty(shape, dtype)
    array.copy_to(copy.reshape(*shape[:-2], -1))
    return copy
