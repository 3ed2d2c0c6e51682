"""`RawKernel` and `RawModule`."""

import operator
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TextIO

import numpy as np

from gpulab import leniency
from gpulab.compilers import ARCHITECTURE, CudaSource, KernelSignature, from_ptx
from gpulab.cupy._core import allocator
from gpulab.cupy._core.array import ndarray
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.cupy._kernels import arguments
from gpulab.cupy._kernels.base import SignedKernel, issue
from gpulab.cupy._kernels.operands import refuse_other_arrays
from gpulab.devices.c_modules import CudaKernel, CudaModule, load_module, module_of
from gpulab.devices.launches import CudaLaunch
from gpulab.errors import KernelError, without_our_frames
from gpulab.simt import launch_shape, limits

_ATTRIBUTES = (
    *("max_threads_per_block", "shared_size_bytes", "const_size_bytes", "local_size_bytes"),
    *("num_regs", "ptx_version", "binary_version", "cache_mode_ca"),
    *("max_dynamic_shared_size_bytes", "preferred_shared_memory_carveout"),
)
_TRANSLATED_COMPLEX = "cuComplex.h", "#include <gpulab/translated_complex.cuh>"
_NOT_FOUND = "CUDA_ERROR_NOT_FOUND: named symbol not found"
_RESERVED_SHARED_BYTES = 1024
"""What CUDA keeps of each block's shared memory."""


class CUDADriverError(KernelError, RuntimeError):
    """Something that CUDA's driver would refuse."""


class RawModule:
    """CUDA C, or a file of PTX, with any number of kernels. It is compiled at its first use."""

    def __init__(
        self,
        *,
        code: str | None = None,
        path: str | None = None,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Iterable[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if (code is None) == (path is None):
            raise TypeError("Exactly one of `code` and `path` must be given.")
        if not isinstance(code, str | None) or not isinstance(options, tuple):
            raise TypeError("Give the code as a string, and the options as a tuple: ('-DN=4',).")
        if name_expressions is not None and (code is None or backend != "nvrtc"):
            raise ValueError("name_expressions need CUDA C++ code, and only nvrtc supports them.")
        self.code, self.file_path, self.options, self.backend = code, path, options, backend
        self.translate_cucomplex, self.jitify = translate_cucomplex, jitify
        self.enable_cooperative_groups = enable_cooperative_groups
        self.name_expressions = None if name_expressions is None else tuple(name_expressions)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_loaded"}

    @cached_property
    def _loaded(self) -> CudaModule:
        if self.code is None:
            return module_of(from_ptx(Path(os.fspath(self.file_path or ""))))
        if self.backend not in ("nvrtc", "nvcc"):
            raise ValueError(f"Invalid backend {self.backend!r}. Give 'nvrtc' or 'nvcc'.")
        headers = (_TRANSLATED_COMPLEX,) if self.translate_cucomplex else ()
        source = CudaSource(self.code, self.options, self.name_expressions or (), headers=headers)
        if self.backend == "nvcc" or self.jitify:
            source = source.with_standard_headers()
        return load_module(source)

    @without_our_frames
    def compile(self, log_stream: TextIO | None = None) -> None:
        """Compile now. The compiler's messages go to `log_stream`."""
        log = self._loaded.compiled.log
        if log_stream:
            log_stream.write(log)

    @without_our_frames
    def get_function(self, name: str) -> "RawKernel":
        """The kernel that is `extern "C"` under this name, or is one of `name_expressions`."""
        kernel = RawKernel._of(self, self._loaded.compiled.lowered_names.get(name, name))
        kernel.compile()
        return kernel

    def get_global(self, name: str) -> MemoryPointer:
        """A pointer to a `__device__` or `__constant__` variable, for `cp.ndarray`."""
        module = self._loaded
        if name not in module.interpreted.variables:
            known = ", ".join(module.compiled.variables.keys() & module.interpreted.variables)
            raise CUDADriverError(
                f"{_NOT_FOUND}: the module has no variable {name!r}. Declare it __device__ "
                f"or __constant__, outside any function and namespace. It has: {known or 'none'}."
            )
        return allocator.pointer_to(virtual_gpu().module_variable(module, name))

    def _kernel(self, name: str) -> CudaKernel:
        kernels = self._loaded.kernels
        if name in kernels:
            return kernels[name]
        names = sorted({kernel.info.name for kernel in kernels.values()})
        cure = f"It has: {', '.join(names) or 'none'}. A template needs name_expressions."
        if name in names:
            cure = f'C++ has renamed it. Write `extern "C" __global__ void {name}(...)`.'
        raise CUDADriverError(f"{_NOT_FOUND}: the module has no kernel {name!r}. {cure}")


class RawKernel(SignedKernel):
    """One `extern "C" __global__` function, launched as `kernel(grid, block, args)`."""

    ptx_version = binary_version = ARCHITECTURE
    cache_mode_ca = 0
    preferred_shared_memory_carveout = -1

    def __init__(
        self,
        code: str,
        name: str,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        **settings: bool | None,
    ) -> None:
        self._module = RawModule(code=code, options=options, backend=backend, **settings)  # type: ignore[arg-type]
        self.name = self.__name__ = name

    @classmethod
    def _of(cls, module: RawModule, name: str) -> "RawKernel":
        kernel = cls.__new__(cls)
        kernel._module, kernel.name, kernel.__name__ = module, name, name
        return kernel

    code = property(operator.attrgetter("_module.code"))
    options = property(operator.attrgetter("_module.options"))
    backend = property(operator.attrgetter("_module.backend"))
    enable_cooperative_groups = property(operator.attrgetter("_module.enable_cooperative_groups"))

    @property
    def kernel(self) -> CudaKernel:
        return self._module._kernel(self.name)

    @without_our_frames
    def compile(self, log_stream: TextIO | None = None) -> None:
        """Compile now, and not at the first launch."""
        self._module.compile(log_stream)
        self._module._kernel(self.name)

    @without_our_frames
    def __call__(
        self,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        args: Sequence[object],
        *,
        shared_mem: int = 0,
        stream: object = None,
    ) -> None:
        """Queue the kernel in the current stream. `shared_mem` is in bytes. Does not block."""
        if not isinstance(grid, tuple) or not isinstance(block, tuple):
            raise TypeError(f"The grid and the block are tuples: write ({grid},), ({block},).")
        if not isinstance(args, tuple | list):
            error = arguments.ArgumentError(
                "The arguments go in a tuple. For just one, write (x,)."
            )
            if not (isinstance(args, ndarray) and leniency.is_lenient()):
                raise error
            leniency.report(error, self.name)  # CuPy passes its rows, and the first one will do.
            args = (args,)
        if self.kernel.cooperative and not self.enable_cooperative_groups:
            raise CUDADriverError(
                f"{self.name} calls grid.sync(), which fails on a GPU in a plain launch. Give its "
                "RawKernel or RawModule enable_cooperative_groups=True."
            )
        refuse_other_arrays(arg for arg in args if not isinstance(arg, np.ndarray) or arg.size != 1)
        issue(self.launch_for(_lengths(grid), _lengths(block), args, shared_mem), stream)

    def _signature(self) -> KernelSignature:
        return self.kernel.info

    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        kernel = self.kernel
        passed = arguments.checked(kernel.info, args, converts=False)
        return CudaLaunch(kernel, *launch_shape(grid, block), passed, shared_bytes)

    @property
    def attributes(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in _ATTRIBUTES}

    @property
    def max_threads_per_block(self) -> int:
        warps = limits.BLOCK_REGISTERS // (-(-max(self.num_regs, 1) // 8) * 8 * limits.WARP_THREADS)
        return min(self.kernel.interpreted.max_threads, warps // 4 * 4 * limits.WARP_THREADS)

    @property
    def shared_size_bytes(self) -> int:
        return self.kernel.interpreted.shared_bytes

    @property
    def const_size_bytes(self) -> int:
        variables = self.kernel.module.interpreted.variables.values()
        return sum(variable.nbytes for variable in variables if variable.space == "const")

    @property
    def local_size_bytes(self) -> int:
        info = self.kernel.info
        return info.stack_bytes if info.registers else self.kernel.interpreted.local_bytes

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        """Set it to let a launch ask for more than 48 KiB."""
        chosen = self.kernel.interpreted.max_dynamic_shared_bytes
        return chosen or limits.SHARED_BYTES - self.shared_size_bytes

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, nbytes: int) -> None:
        per_multiprocessor = virtual_gpu().profile.gpu.shared_bytes_per_multiprocessor
        most = per_multiprocessor - _RESERVED_SHARED_BYTES - self.shared_size_bytes
        if not 0 <= nbytes <= most:
            raise CUDADriverError(
                f"CUDA_ERROR_INVALID_VALUE: {self.name} can have at most {most:,} bytes of dynamic "
                f"shared memory on this GPU, not {nbytes:,}. Use a smaller tile."
            )
        self.kernel.interpreted.max_dynamic_shared_bytes = nbytes

    @property
    def num_regs(self) -> int:
        """The compiler's count. Clang gives none, and CuPy's word for that is -1."""
        return self.kernel.info.registers or -1


def _lengths(given: tuple[object, ...]) -> tuple[object, ...]:
    """CuPy launches one block, or one thread, where it is asked for none."""
    return tuple(1 if isinstance(n, int | float | np.number) and n <= 1 else n for n in given)
