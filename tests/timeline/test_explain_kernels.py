"""A timeline passes on a kernel's faults, and praises no kernel that it cannot see into."""

from dataclasses import replace

import numpy as np
import pytest

import gpulab
from gpulab import cuda
from gpulab import cupy as cp
from gpulab.timeline.explain import Controls, diagnose, explain

pytestmark = pytest.mark.usefixtures("virtual")


@cuda.jit
def copy(x, y, stride):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[i * stride]


def traced(items, blocks, threads, stride=1, download=False):
    with gpulab.trace(dry_run=True) as timeline:
        x, y = cuda.device_array(items * stride, np.float32), cuda.device_array(items, np.float32)
        copy[blocks, threads](x, y, stride)
        if download:
            x.copy_to_host(cuda.pinned_array(x.size, np.float32))
    return timeline


@pytest.mark.parametrize(
    ("cause", "before", "after"),
    [
        ("idle threads", (100, 4096, 512), (100, 1, 512)),
        ("uncoalesced access", (2**22, 2**14, 256, 32), (2**22, 2**14, 256)),
    ],
)
def test_a_kernels_fault_is_advised_on(cause, before, after):
    slow, fast = traced(*before), traced(*after)
    assert diagnose(slow).advice.cause == cause
    assert f"copy suffers from {cause}" in slow.explain()
    assert diagnose(slow).best_seconds < 0.6 * slow.seconds
    assert fast.seconds < 0.7 * slow.seconds
    assert "suffers" not in fast.explain()


def test_a_fault_that_the_link_hides_is_mentioned_to_one_who_can_edit_the_code():
    timeline = traced(2**22, 2**14, 256, 32, download=True)
    assert timeline.explain().startswith("The link limits")
    assert "uncoalesced access" in timeline.explain()
    assert "uncoalesced" not in explain(timeline, Controls({"streams": ()}))


@pytest.mark.parametrize("launch", [(100, 4096, 512), (2**22, 2**14, 256, 32)])
def test_a_measured_kernel_is_not_praised(launch):
    timeline = traced(*launch)
    spans = [replace(span, work=None) for span in timeline.spans]
    words = replace(timeline, basis="measured", spans=spans).explain()
    assert "gpulab.inspect_kernel" in words
    assert "best possible" not in words
    assert "would gain much" not in words


def test_a_c_kernel_s_faults_and_guesses_are_told_too(virtual, compiler):
    code = 'extern "C" __global__ void total(float* x) { atomicAdd(x, x[threadIdx.x + 1]); }'
    with gpulab.trace(dry_run=True) as timeline:
        cp.RawKernel(code, "total")((4096,), (256,), (cp.empty(257, np.float32),))
    assert diagnose(timeline).advice.cause == "atomic contention"
    assert "The time of total is less sure than most" in timeline.explain()
