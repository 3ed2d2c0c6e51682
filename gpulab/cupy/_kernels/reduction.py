"""`ReductionKernel`: maps each item, combines the results in pairs, and maps what is left."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpulab.compilers import CudaSource
from gpulab.cupy._core.array import allocate
from gpulab.cupy._kernels import parameters
from gpulab.cupy._kernels.base import ParameterizedKernel, issue
from gpulab.cupy._kernels.generated import ParameterList
from gpulab.cupy._kernels.operands import Array, operand, refuse_other_arrays
from gpulab.cupy._kernels.parameters import Allocate, Types
from gpulab.devices.c_modules import CudaModule
from gpulab.devices.launches import CudaLaunch
from gpulab.errors import GpuLabError, without_our_frames
from gpulab.schedule.operations import LibraryCost
from gpulab.simt import WARP_THREADS
from gpulab.unbacked import HostArray

_THREADS = 512
_ITEMS_A_BLOCK = 4 * _THREADS
"""For the first of two passes."""
_KERNEL = """\
#include <gpulab/arrays.cuh>
{typedefs}
#include "{name}.preamble"
typedef {reduce_type} _type_reduce;
enum _Pass {{ _ONLY, _FIRST, _SECOND }};

// A block has a column of threads for each of its outputs. gridDim.y blocks share the items.
template <_Pass _pass> __global__ void {name}(
    {parameters},
    int _columns, _type_reduce* _partial, int _parts) {{
  {opening}
  const auto _combine = [&](_type_reduce a, _type_reduce b) {{ return _type_reduce((
#include "{name}.reduce_expr"
  )); }};
  __shared__ __align__(16) char _bytes[{threads} * sizeof(_type_reduce)];
  _type_reduce *const _shared = (_type_reduce*)_bytes, _value = _type_reduce(
#include "{name}.identity"
  );
  const unsigned _t = threadIdx.x, _row = _t / _columns, _rows = {threads} / _columns;
  const ptrdiff_t _i = ptrdiff_t(blockIdx.x) * _columns + _t % _columns, _outputs = _out_ind.size();
  if (_pass == _SECOND) {{
    for (int _k = _t; _k < _parts; _k += {threads}) _value = _combine(_value, _partial[_k]);
  }} else if (_i < _outputs) {{
    const ptrdiff_t _step = ptrdiff_t(gridDim.y) * _rows;
    for (ptrdiff_t _J = blockIdx.y * _rows + _row;; _J += _step) {{
      const ptrdiff_t _j = _J * _outputs + _i;
      if (_j >= _in_ind.size()) break;
    {inputs}
      _value = _combine(_value, _type_reduce((
#include "{name}.map_expr"
      )));
    }}
  }}
  for (unsigned _half = {threads} / 2; _half >= _columns; _half /= 2) {{
    if (_t >= _half && _t < 2 * _half) _shared[_t] = _value;
    __syncthreads();
    if (_t < _half) _value = _combine(_value, _shared[_t + _half]);
  }}
  if (_row || _i >= _outputs) return;
  if (_pass == _FIRST) {{
    _partial[blockIdx.y] = _value;
    return;
  }}
  {{
    {outputs}
    {{ _type_reduce& a = _value;
#include "{name}.post_map_expr"
    ; }}
  }}
}}
"""
_PASSES = ("_ONLY", "_FIRST", "_SECOND")
_MOST_PARTS = 65535


class ReductionKernel(ParameterizedKernel):
    """`reduce_expr` combines `a` and `b`. `post_map_expr` stores `a` in the outputs."""

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: object,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: tuple[str, ...] = (),
    ) -> None:
        super().__init__(in_params, out_params, name)
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity = "" if identity is None else str(identity)
        self.reduce_type = reduce_type or self.out_params[0].ctype
        self.reduce_dims, self.preamble, self.options = reduce_dims, preamble, options

    @without_our_frames
    def __call__(
        self,
        *args: object,
        out: object = None,
        axis: int | Sequence[int] | None = None,
        keepdims: bool = False,
        stream: object = None,
    ) -> object:
        """Queue the reduction, and give its first output."""
        if out is not None and len(args) > self.nin:
            raise ValueError("The output is given twice: by position, and as out=.")
        given = args if out is None else (*args, out)
        refuse_other_arrays(arg for arg in given if isinstance(arg, HostArray))
        result, launches = self._plan(given, axis, keepdims, allocate)
        for launch in launches:
            launch.library = LibraryCost("reduction")
            issue(launch, stream)
        return result

    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        """The launch that reads the inputs, in a reduction over every axis."""
        if grid is not None or block is not None:
            raise GpuLabError("A ReductionKernel chooses its grid and block. Give None for both.")
        return self._plan(args, None, False, parameters.host_array)[1][0]

    def _plan(
        self,
        args: Sequence[object],
        axis: int | Sequence[int] | None,
        keepdims: bool,
        make: Allocate,
    ) -> tuple[object, list[CudaLaunch]]:
        operands = [operand(arg) for arg in args]
        parameters.check_operands(self.params, self.nin, operands)
        inputs = operands[: self.nin]
        shape = parameters.loop_shape(self.in_params, inputs)
        types = parameters.infer_types(self.params, operands)
        every = range(len(shape))
        reduced = sorted(normalize_axis_tuple(every if axis is None else axis, len(shape)))
        kept = [k for k in every if k not in reduced]
        left = tuple(shape[k] if k in kept else 1 for k in (every if keepdims else kept))
        outputs = parameters.outputs(self.out_params, args[self.nin :], types, left, make)
        if 0 in left:
            return outputs[0], []
        if 0 in shape and not self.identity:
            raise ValueError(f"{self.name} has no identity, so it cannot reduce a zero-size array.")
        arrays, kernel = parameters.looped(self.in_params, inputs), ParameterList()
        strides = [parameters.broadcast_strides(array, shape) for array in arrays]
        in_order = [[each[k] for k in reduced + kept] for each in (shape, *strides)]
        reads = self._pass(kernel, inputs, types, in_order[0], in_order[1:], "_in_ind", "_j")
        written = [operand(output) for output in outputs]
        out_strides = [array.strides for array in parameters.looped(self.out_params, written)]
        writes = self._pass(kernel, written, types, left, out_strides, "_out_ind", "_i")
        module = self._load(self._source(kernel, types, reads, writes), kernel.args)
        return outputs[0], _launches(
            module, kernel.args, arrays, math.prod(shape), left, kept, make
        )

    def _pass(
        self,
        kernel: ParameterList,
        operands: Sequence[object],
        types: Types,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
        indexer: str,
        number: str,
    ) -> str:
        if self.reduce_dims:
            shape, strides = parameters.merge_axes(shape, strides)
        own = self.in_params if indexer == "_in_ind" else self.out_params
        pairs = list(zip(own, operands, strict=True))
        return parameters.pass_operands(kernel, pairs, types, shape, strides, indexer, number)

    def _source(self, kernel: ParameterList, types: Types, inputs: str, outputs: str) -> CudaSource:
        code = _KERNEL.format(
            name=self.name,
            typedefs=parameters.typedefs(types),
            reduce_type=self.reduce_type,
            parameters=kernel.parameters,
            opening=kernel.opening,
            threads=_THREADS,
            inputs=inputs,
            outputs=outputs,
        )
        pieces = "preamble", "map_expr", "reduce_expr", "post_map_expr", "identity"
        headers = tuple((f"{self.name}.{piece}", getattr(self, piece)) for piece in pieces)
        names = tuple(f"{self.name}<{each}>" for each in _PASSES)
        return CudaSource(code, tuple(self.options), names, f"{self.name}.cu", headers)


def _launches(
    module: CudaModule,
    args: Sequence[object],
    arrays: Sequence[Array],
    items: int,
    left: Sequence[int],
    kept: Sequence[int],
    make: Allocate,
) -> list[CudaLaunch]:
    """As in CuPy, all of one contiguous array takes two passes, and anything else takes one."""
    outputs = math.prod(left)
    only, first, second = (module.kernels[name] for name in module.compiled.lowered_names.values())
    block, parts = (_THREADS, 1, 1), min(-(-items // _ITEMS_A_BLOCK), _MOST_PARTS)
    contiguous = arrays[0].flags.c_contiguous or arrays[0].flags.f_contiguous
    if outputs == 1 and parts > 1 and len(arrays) == 1 and contiguous:
        partial = (first.info.parameters or ())[-2].type.target
        assert partial is not None
        scratch = operand(make((parts * partial.dtype.itemsize,), np.dtype(np.uint8)))
        passed = (*args, np.int32(1), scratch, np.int32(parts))
        return [
            CudaLaunch(first, (1, parts, 1), block, passed),
            CudaLaunch(second, (1, 1, 1), block, passed),
        ]
    # Neighbouring threads read neighbouring items: of one output, or of outputs that lie so.
    across = bool(kept) and kept[-1] == len(arrays[0].shape) - 1
    columns = max(_THREADS // max(items // outputs, 1), min(outputs, WARP_THREADS) * across, 1)
    columns = 1 << columns.bit_length() - 1
    passed = (*args, np.int32(columns), None, np.int32(0))
    return [CudaLaunch(only, (-(-outputs // columns), 1, 1), block, passed)]
