"""`ElementwiseKernel`: a statement of C, run for each item of some broadcast arrays."""

import math
from collections.abc import Sequence

import numpy as np

from gpulab.compilers import CudaSource
from gpulab.cupy._core.array import allocate
from gpulab.cupy._kernels import parameters
from gpulab.cupy._kernels.base import ParameterizedKernel, issue
from gpulab.cupy._kernels.generated import ParameterList
from gpulab.cupy._kernels.operands import operand, refuse_other_arrays
from gpulab.cupy._kernels.parameters import Allocate, Types
from gpulab.devices.launches import CudaLaunch
from gpulab.errors import without_our_frames
from gpulab.schedule.operations import LibraryCost
from gpulab.simt import launch_shape, limits
from gpulab.unbacked import HostArray

_BLOCK_THREADS = 128
_KERNEL = """\
#include <gpulab/arrays.cuh>
{typedefs}
#include "{name}.preamble"
extern "C" __global__ void {name}({parameters}) {{
  {opening}
#include "{name}.loop_prep"
  ;
  const ptrdiff_t _first = ptrdiff_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const ptrdiff_t _threads = ptrdiff_t(gridDim.x) * blockDim.x;
#pragma unroll 1
  for (ptrdiff_t i = _first; i < _ind.size(); i += _threads) {{
    {items}
#include "{name}.operation"
    ;
  }}
#include "{name}.after_loop"
  ;
}}
"""


class ElementwiseKernel(ParameterizedKernel):
    """`operation` sees one item of each parameter, and `i`, its number. A raw one is whole."""

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        **kwargs: str | tuple[str, ...],
    ) -> None:
        super().__init__(in_params, out_params, name)
        if any(parameter.name == "i" for parameter in self.params):
            raise ValueError("Can not use 'i' as a parameter name: it is the number of the item.")
        if unknown := kwargs.keys() - {"options", "loop_prep", "after_loop"}:
            raise TypeError(f"ElementwiseKernel has no argument {min(unknown)!r}.")
        self.operation, self.preamble, self.kwargs = operation, preamble, kwargs
        self.reduce_dims, self.no_return, self.return_tuple = reduce_dims, no_return, return_tuple

    @without_our_frames
    def __call__(
        self, *args: object, size: int = -1, stream: object = None, block_size: int = _BLOCK_THREADS
    ) -> object:
        """Queue the kernel, and give its outputs. `size` is for when every array is raw."""
        if block_size <= 0:
            raise ValueError("block_size must be greater than zero.")
        refuse_other_arrays(arg for arg in args if isinstance(arg, HostArray))
        args, types, shape = self._bind(args, size, allocate)
        if 0 not in shape:
            issue(self._launch(None, block_size, args, types, shape), stream)
        outputs = args[self.nin :]
        if self.no_return:
            return None
        return outputs[0] if self.nout == 1 and not self.return_tuple else outputs

    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        """With None for the grid or the block, it is the one that CuPy would choose."""
        return self._launch(grid, block, *self._bind(args, -1, parameters.host_array))

    def chunk_arguments(self, x: object, out: object, items: int) -> tuple[object, ...]:
        if (self.nin, self.nout) != (1, 1):
            return super().chunk_arguments(x, out, items)
        return x, out

    def chunk_dtype(self, dtype: np.dtype) -> np.dtype:
        named = self.out_params[0].dtype if self.out_params else None
        return dtype if named is None else named

    def _bind(
        self, args: Sequence[object], size: int, make: Allocate
    ) -> tuple[tuple[object, ...], Types, tuple[int, ...]]:
        """The arguments with any missing outputs, their types, and the shape of the loop."""
        operands = [operand(arg) for arg in args]
        parameters.check_operands(self.params, self.nin, operands)
        shape = parameters.loop_shape(self.params, operands, size)
        types = parameters.infer_types(self.params, operands)
        given = args[self.nin :]
        outputs = parameters.outputs(self.out_params, given, types, shape, make, sized=size != -1)
        return (*args[: self.nin], *outputs), types, shape

    def _launch(
        self,
        grid: object,
        block: object,
        args: Sequence[object],
        types: Types,
        shape: Sequence[int],
    ) -> CudaLaunch:
        operands, kernel = [operand(arg) for arg in args], ParameterList()
        arrays = parameters.looped(self.params, operands)
        strides = [parameters.broadcast_strides(array, shape) for array in arrays]
        if self.reduce_dims:
            shape, strides = parameters.merge_axes(shape, strides)
        pairs = list(zip(self.params, operands, strict=True))
        items = parameters.pass_operands(kernel, pairs, types, shape, strides, "_ind", "i")
        code = _KERNEL.format(
            name=self.name,
            typedefs=parameters.typedefs(types),
            parameters=kernel.parameters,
            opening=kernel.opening,
            items=items,
        )
        count = math.prod(shape)
        if grid is None:
            block = min(count, launch_shape(1, block or _BLOCK_THREADS)[1][0])
            grid = min(-(-count // block), limits.GRID_DIMENSIONS[0])
        function = self._load(self._source(code), kernel.args).kernels[self.name]
        threads = launch_shape(grid, block or _BLOCK_THREADS)
        return CudaLaunch(
            function, *threads, tuple(kernel.args), library=LibraryCost("elementwise")
        )

    def _source(self, code: str) -> CudaSource:
        """Each piece of the learner's C is a file of its own, so that messages name its line."""
        pieces = {"preamble": self.preamble, "operation": self.operation}
        pieces |= {key: str(self.kwargs.get(key, "")) for key in ("loop_prep", "after_loop")}
        headers = tuple((f"{self.name}.{key}", text) for key, text in pieces.items())
        return CudaSource(
            code, tuple(self.kwargs.get("options", ())), (), f"{self.name}.cu", headers
        )
