"""Choosing a device."""

import os
import subprocess
import sys

import pytest

import gpulab
from gpulab import GpuLabError
from gpulab.devices.current import current
from gpulab.devices.probe import why_no_gpu


def run(program, **environment):
    environment = {**os.environ, "GPULAB_DEVICE": "", **environment}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_blocks_nest_and_one_name_is_one_device(virtual):
    what_if = virtual.profile.what_if(copy_engines=1)
    with gpulab.use(what_if) as inner:
        assert current() is inner
        assert inner.profile == what_if
        with gpulab.use(" Virtual ") as again:
            assert again is virtual
    assert current() is virtual


def test_a_bare_call_holds_for_later_cells():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import gpulab\nwith gpulab.use('virtual') as device: pass",
        "gpulab.use(device.profile.what_if(copy_engines=1))",
        "with gpulab.trace() as timeline: pass\nprint(timeline.source)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, kernel_name="python3")
    assert notebook.cells[-1].outputs[0].text == "what-if with one copy engine\n"


@pytest.mark.parametrize("name", ["gpu", "cuda:1", "virtual:no-such-card", None])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(GpuLabError, match="h200"), gpulab.use(name):
        pass


def test_asking_for_a_gpu_that_is_not_there_names_the_cure():
    if (problem := why_no_gpu()) is None:
        pytest.skip("This machine has a GPU.")
    with pytest.raises(GpuLabError) as refusal, gpulab.use("cuda"):
        pass
    assert problem.cure in str(refusal.value)


@pytest.mark.parametrize(("chosen", "announced"), [("", 1), ("virtual", 0)])
def test_falling_back_is_announced_once(chosen, announced):
    program = "from gpulab.devices.current import current; current(); print(current().kind)"
    done = run(program, GPULAB_DEVICE=chosen, CUDA_VISIBLE_DEVICES="")
    assert (done.stdout, done.stderr.count("virtual GPU")) == ("virtual\n", announced)


def test_importing_loads_no_gpu_or_plotting_library():
    done = run("import sys; from gpulab import cuda, ops, process, trace; print(*sys.modules)")
    assert not {"cupy", "numba", "cupti", "plotly", "ipywidgets"} & set(done.stdout.split())
