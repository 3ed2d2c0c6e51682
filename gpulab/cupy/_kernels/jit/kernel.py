"""What `@jit.rawkernel()` makes of a function."""

import functools
from collections.abc import Callable, Sequence
from types import FunctionType

from gpulab.compilers import CompileException, CudaSource
from gpulab.cupy._kernels.base import GeneratedKernel, issue
from gpulab.cupy._kernels.generated import ParameterList, c_name
from gpulab.cupy._kernels.jit.builtins import typed
from gpulab.cupy._kernels.jit.statements import Translation, source_of
from gpulab.cupy._kernels.operands import is_array, operand, refuse_other_arrays
from gpulab.devices.c_modules import CudaKernel
from gpulab.devices.launches import CudaLaunch
from gpulab.errors import without_our_frames
from gpulab.simt import launch_shape

_KEYWORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char compl const const_cast
    constexpr decltype default delete do double dynamic_cast enum explicit export extern false float
    friend goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private
    protected public register reinterpret_cast short signed sizeof static static_assert static_cast
    struct switch template this thread_local throw true typedef typeid typename union unsigned using
    virtual void volatile xor xor_eq
"""
"""C++ reserves these, and Python lets a function have them as its name."""
_KERNEL = """\
#include <gpulab/jit.cuh>
{device_functions}
namespace kernels {{
#line 1 "{name}.cu"
__global__ void {name}({parameters}) {{
  {opening}
{body}
}}
}}
"""


class JitTypeError(CompileException, TypeError):
    """The types in a translated kernel do not fit together."""


class JitKernel(GeneratedKernel):
    """Launched as `kernel(grid, block, args)` or as `kernel[grid, block](*args)`."""

    def __init__(self, function: FunctionType, device: bool) -> None:
        super().__init__()
        self._func, self._device = function, device
        self._source = source_of(self)
        self._compiled: dict[tuple[str, str], CudaKernel] = {}
        functools.update_wrapper(self, function, updated=())

    @without_our_frames
    def __call__(
        self,
        grid: object,
        block: object,
        args: Sequence[object],
        shared_mem: int = 0,
        stream: object = None,
    ) -> None:
        """Queue the kernel in the current stream. Does not block."""
        refuse_other_arrays(args)
        issue(self.launch_for(grid, block, args, shared_mem), stream)

    def __getitem__(self, configuration: tuple[object, object]) -> Callable[..., None]:
        grid, block = configuration
        return lambda *args, **options: self(grid, block, args, **options)

    def launch_for(
        self, grid: object, block: object, args: Sequence[object], shared_bytes: int = 0
    ) -> CudaLaunch:
        names = [arg.arg for arg in self._source.tree.args.args]
        if len(names) != len(args):
            raise TypeError(
                f"{self.__name__} takes ({', '.join(names)}), and is given {len(args)}."
            )
        generated = ParameterList()
        for name, arg in zip(names, map(operand, args), strict=True):
            if is_array(arg):
                generated.add_array(c_name(arg.dtype), f"{name}_", arg, arg.shape, arg.strides)
            else:
                generated.add(c_name(typed(arg).dtype), f"{name}_", typed(arg))
        if (key := (generated.parameters, generated.opening)) not in self._compiled:
            self._compiled[key] = self._compile(generated)
        shape = launch_shape(grid, block, shared_bytes)
        return CudaLaunch(self._compiled[key], *shape, tuple(generated.args), shared_bytes)

    def chunk_arguments(self, x: object, out: object, items: int) -> tuple[object, ...]:
        return (x, out, items)[: len(self._source.tree.args.args)]

    def __reduce__(self) -> tuple[object, ...]:
        return JitKernel, (self._func, self._device)

    def _compile(self, generated: ParameterList) -> CudaKernel:
        translation, name = Translation(), self._source.tree.name
        body = translation.body(self._func, self._source)
        code = _KERNEL.format(
            name=f"{name}_" if name in _KEYWORDS.split() else name,
            device_functions="\n".join(translation.device_functions),
            parameters=generated.parameters,
            opening=generated.opening,
            body=body,
        )
        source = CudaSource(code, headers=tuple(translation.files.items()))
        try:
            module = self._load(source, generated.args)
        except CompileException as error:
            raise JitTypeError(str(error)) from None
        (kernel,) = module.kernels.values()
        return kernel


def rawkernel(*, mode: str = "cuda", device: bool = False) -> Callable[[FunctionType], JitKernel]:
    """Make a function a kernel or, with `device=True`, a function that kernels can call."""
    if mode != "cuda":
        raise NotImplementedError("On the virtual GPU, jit.rawkernel has only mode='cuda'.")
    return lambda function: JitKernel(function, device)
