"""The classes of `cupy.cuda.texture`."""

from collections.abc import Sequence

import numpy as np

from gpulab.cupy._core import allocator, status, streams
from gpulab.cupy._core.array import ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.namespace import NAMES
from gpulab.cupy._core.status import CUDARuntimeError
from gpulab.cupy._kernels.texels import ARRAY, LINEAR, MIPMAPPED_ARRAY, PITCH_2D, texel_type
from gpulab.devices.handles import DeviceArray

_ALIGNMENT, _PITCH_ALIGNMENT = 512, 32


class ChannelFormatDescriptor:
    """A texel's type: the bits of each of four channels, and their kind, `f`."""

    def __init__(self, x: int, y: int, z: int, w: int, f: int) -> None:
        self._format = {"x": x, "y": y, "z": z, "w": w, "f": f}

    def get_channel_format(self) -> dict[str, int]:
        return dict(self._format)


class CUDAarray:
    """Texels in memory that only textures and surfaces can reach. Lengths are in texels."""

    def __init__(
        self,
        desc: ChannelFormatDescriptor,
        width: int,
        height: int = 0,
        depth: int = 0,
        flags: int = 0,
    ) -> None:
        if not width or (depth and not height):
            raise ValueError("A CUDA array needs a width, and with a depth it needs a height too.")
        self.desc, self.width, self.height, self.depth, self.flags = (
            desc,
            width,
            height,
            depth,
            flags,
        )
        self.ndim, self.ptr = 3 if depth else 2 if height else 1, id(self)
        dtype, channels = _checked_type(desc)
        self._items = virtual_gpu().allocate((depth, height, width * channels)[-self.ndim :], dtype)

    def copy_from(self, in_arr: ndarray | np.ndarray, stream: object = None) -> None:
        """Queue a copy from an array whose last axis has `width` times the channels."""
        on_device = isinstance(in_arr, ndarray)
        dense = (NAMES["ascontiguousarray"] if on_device else np.ascontiguousarray)(in_arr)
        device = virtual_gpu()
        device.copy(self._items, self._checked(dense), streams.current_stream(device, stream))

    def copy_to(self, out_arr: ndarray | np.ndarray, stream: object = None) -> None:
        """Queue a copy into a contiguous array, shaped as for `copy_from`."""
        if not out_arr.flags.c_contiguous:
            raise ValueError("The output array must be C-contiguous.")
        device = virtual_gpu()
        device.copy(self._checked(out_arr), self._items, streams.current_stream(device, stream))

    def _checked(self, array: ndarray | np.ndarray) -> DeviceArray | np.ndarray:
        own = self._items
        if (array.shape, array.dtype) != (own.shape, own.dtype):
            raise ValueError(
                f"{'shape' if array.shape != own.shape else 'dtype'} mismatch: the CUDA array "
                f"holds {own.shape} of {own.dtype}, not {array.shape} of {array.dtype}. Its width "
                "comes first, and the channels lie along the last axis."
            )
        return array._raw if isinstance(array, ndarray) else array


class ResourceDescriptor:
    """The memory behind a texture: a `CUDAarray`, or a CuPy array as one run or as padded rows."""

    def __init__(
        self,
        restype: int,
        cuArr: CUDAarray | None = None,
        arr: ndarray | None = None,
        chDesc: ChannelFormatDescriptor | None = None,
        sizeInBytes: int = 0,
        width: int = 0,
        height: int = 0,
        pitchInBytes: int = 0,
    ) -> None:
        if restype == MIPMAPPED_ARRAY:
            raise NotImplementedError("CuPy has no mipmapped arrays. Use cudaResourceTypeArray.")
        self.cuArr, self.arr, self.chDesc = cuArr, arr, chDesc
        self._described: dict[str, object] = {"resType": restype}
        if restype == ARRAY and isinstance(cuArr, CUDAarray):
            self._described["array"] = {"array": cuArr.ptr}
        elif restype in (LINEAR, PITCH_2D) and isinstance(arr, ndarray) and chDesc:
            rows = {"width": width, "height": height, "pitchInBytes": pitchInBytes}
            self._extent = {"sizeInBytes": sizeInBytes} if restype == LINEAR else rows
            memory = {
                "devPtr": allocator.pointer_to(arr._raw).ptr,
                "desc": chDesc.get_channel_format(),
                **self._extent,
            }
            self._described["linear" if restype == LINEAR else "pitch2D"] = memory
        else:
            raise TypeError(
                "cudaResourceTypeArray needs cuArr, a CUDAarray. The linear and pitched kinds need "
                "arr, a CuPy array, and chDesc."
            )

    def get_resource_desc(self) -> dict[str, object]:
        return dict(self._described)

    def _check_extent(self, texel_bytes: int) -> None:
        assert self.arr is not None
        extent, memory = self._extent, allocator.pointer_to(self.arr._raw)
        pitch, row = extent.get("pitchInBytes", 0), extent.get("width", 0) * texel_bytes
        needed = extent.get("sizeInBytes", (extent.get("height", 0) - 1) * pitch + row)
        if memory.offset % _ALIGNMENT:
            problem = f"must start a multiple of {_ALIGNMENT} bytes into its allocation. Copy it."
        elif pitch % _PITCH_ALIGNMENT or pitch < row:
            problem = (
                f"has rows of {row} bytes, {pitch} apart. Pad them to a multiple of "
                f"{_PITCH_ALIGNMENT} bytes, or use a CUDAarray."
            )
        elif not texel_bytes <= needed <= (size := allocator.array_at(memory).nbytes):
            problem = f"is said to span {needed:,} bytes. Give its true size, at most {size:,}."
        else:
            return
        raise CUDARuntimeError(status.INVALID_VALUE, f"this texture's memory {problem}")


class TextureDescriptor:
    """How a texture is read: past its edges, between its texels, and in what units."""

    def __init__(
        self,
        addressModes: Sequence[int] | None = None,
        filterMode: int = 0,
        readMode: int = 0,
        sRGB: int | None = None,
        borderColors: Sequence[float] | None = None,
        normalizedCoords: int | None = None,
        maxAnisotropy: int | None = None,
    ) -> None:
        if sRGB:
            raise NotImplementedError(
                "The virtual GPU has no sRGB textures. Convert in the kernel."
            )
        self._settings = {
            "addressMode": (*(addressModes or ()), 0, 0, 0)[:3],
            "filterMode": filterMode,
            "readMode": readMode,
            "sRGB": 0,
            "borderColor": tuple(np.array((*(borderColors or ()), 0, 0, 0, 0)[:4], "f4").tolist()),
            "normalizedCoords": int(normalizedCoords or 0),
            "maxAnisotropy": maxAnisotropy or 0,
        }

    def get_texture_desc(self) -> dict[str, object]:
        return dict(self._settings)


class TextureObject:
    """The argument for a `cudaTextureObject_t` parameter."""

    def __init__(self, ResDesc: ResourceDescriptor, TexDesc: TextureDescriptor) -> None:
        self.ResDesc, self.TexDesc, self.ptr = ResDesc, TexDesc, id(self)
        dtype, channels = _checked_type(ResDesc.cuArr.desc if ResDesc.cuArr else ResDesc.chDesc)
        if not ResDesc.cuArr:
            ResDesc._check_extent(dtype.itemsize * channels)
        settings = TexDesc.get_texture_desc()
        normalizable = dtype.kind != "f" and dtype.itemsize < 4
        if (
            settings["filterMode"]
            and dtype.kind != "f"
            and not (normalizable and settings["readMode"])
        ):
            reason = "only floats can be interpolated. Use floats, or cudaReadModeNormalizedFloat."
            raise CUDARuntimeError(status.INVALID_FILTER, reason)
        if settings["readMode"] and not normalizable:
            reason = "only integers of 8 or 16 bits can be normalized. Use cudaReadModeElementType."
            raise CUDARuntimeError(status.INVALID_NORM, reason)


class SurfaceObject:
    """The argument for a `cudaSurfaceObject_t` parameter, through which a kernel may also write."""

    def __init__(self, ResDesc: ResourceDescriptor) -> None:
        if ResDesc.cuArr is None:
            raise CUDARuntimeError(
                status.INVALID_VALUE, "a surface needs a CUDAarray. Copy into one."
            )
        self.ResDesc, self.ptr = ResDesc, id(self)


def _checked_type(descriptor: ChannelFormatDescriptor | None) -> tuple[np.dtype, int]:
    try:
        return texel_type(descriptor)
    except ValueError as error:
        raise CUDARuntimeError(status.INVALID_CHANNELS, str(error)) from None
