"""The `%%cuda_c` cell magic."""

import shlex
import sys
from typing import TYPE_CHECKING

from gpulab.compilers import CudaSource, compile_source
from gpulab.compilers.diagnostics import CompileException
from gpulab.cuda_c.kernel import kernels_of
from gpulab.errors import GpuLabError, without_our_frames

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def register_magic(shell: "InteractiveShell") -> None:
    """Add `%%cuda_c` to a notebook."""

    @without_our_frames
    def cuda_c(line: str, cell: str) -> None:
        """Compile a cell of CUDA C. Each `__global__` function becomes a Python name.

        Launch one as `kernel[grid, block](...)`. The first line may give the compiler's options,
        and instances of templates: `%%cuda_c -DTILE=16 scale<float> "tiled<float, 16>"`.
        """
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise GpuLabError(f"The %%cuda_c line has an open quote ({error}). Close it.") from None
        options = tuple(word for word in words if word.startswith("-"))
        instances = tuple(word for word in words if not word.startswith("-"))
        # As under nvcc, INFINITY and its kin need no header. This line takes the place of the
        # magic's, so that numbers are those in the margin.
        source = CudaSource(
            "#include <math.h>\n" + cell, options, instances, "cell.cu"
        ).with_standard_headers()
        try:
            shell.user_ns.update(kernels_of(source))
        except CompileException as error:
            # IPython's traceback would quote the whole cell as one line of Python.
            vars(error)["_render_traceback_"] = str(error).splitlines
            raise
        for warning in compile_source(source).warnings:
            print(f"Warning at {warning}", file=sys.stderr)

    shell.register_magic_function(cuda_c, "cell")
