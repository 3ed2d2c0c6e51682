import re

import pytest

from gpulab import GpuLabError
from gpulab.experiments import kernel_source

C_FILES = ["saxpy.cu", "saxpy_levers.cu", "tables.cu", "filters.cu", "textures.cu"]


def test_a_numba_kernel_comes_with_its_decorator_and_nothing_else():
    lines = kernel_source("saxpy.py", "one_item").splitlines()
    assert (lines[0], lines[-1]) == ("@cuda.jit", "        y[i] = a * x[i] + y[i]")
    assert len(lines) == 5


def test_a_c_kernel_comes_with_its_comment_and_template_line():
    lines = kernel_source("filters.cu", "filter_constant_and_shared").splitlines()
    assert lines[0].startswith("// Each space")
    assert lines[1] == "template <int TAPS>"


@pytest.mark.parametrize("file", C_FILES)
def test_every_c_kernel_can_be_had_whole(file):
    names = re.findall(r"__global__ void (\w+)", kernel_source(file))
    assert names
    for name in names:
        text = kernel_source(file, name)
        assert text.count("__global__") == 1
        assert text.count("{") == text.count("}") > 0


@pytest.mark.parametrize("file", ["saxpy", "../errors.py", None])
def test_only_kernel_files_can_be_read(file):
    with pytest.raises(GpuLabError, match=r"saxpy\.cu, saxpy\.py"):
        kernel_source(file)


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(GpuLabError, match="with_float2, with_float4"):
        kernel_source("saxpy.cu", "float8")
