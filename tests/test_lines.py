"""A line comes with its own text, or with none, wherever it was typed."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = r"""
import json
from IPython import InteractiveShell
import numpy as np
import gpulab
from gpulab import cuda

gpulab.use("virtual")
shell = InteractiveShell.instance()
found = {}

def note(case, timeline):
    found[case] = [str(span.line) for span in timeline.spans]

def run(case, cell, **options):
    with gpulab.trace() as timeline:
        shell.run_cell(cell, **options)
    note(case, timeline)

x = np.zeros(4)
shell.push({"cuda": cuda, "gpulab": gpulab, "x": x})
with gpulab.trace() as timeline:
    cuda.to_device(x)
note("command line", timeline)

run("cell", "%%time\nd = cuda.to_device(x)\n\nd.copy_to_host()")
run("one expression", "%%time\ncuda.to_device(x)  # once")
run("the same again", "%%time\ncuda.to_device(x)  # twice")
run("line magic", "y = 1\n%time d = cuda.to_device(x)")
run("nested magics", "%%time\n%time cuda.to_device(x)\nd.copy_to_host()")
run("lambda", "%%time\ny = 1\n(lambda: cuda.to_device(x))()")

shell.run_cell("%%time\ndef up():\n    cuda.to_device(x)\nold = up", store_history=True)
shell.run_cell("%%time\ndef up():\n    # later\n    cuda.to_device(x)", store_history=True)
run("earlier cells", "%%time\nold()\nup()")
shell.run_cell("%%time\ndef lost():\n    cuda.to_device(x[:1])", store_history=False)
run("lost cell", "%%time\ny = 1\nlost()")

race = "%%time\nh = cuda.pinned_array(4)\ncuda.to_device(h, cuda.stream())\nh[0] = 1"
found["race"] = str(shell.run_cell(race).error_in_exec)
print("\n" + json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    environment = os.environ | {"IPYTHONDIR": str(tmp_path_factory.mktemp("ipython"))}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, env=environment)
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize(
    ("case", "lines"),
    [
        ("cell", ["line 1: d = cuda.to_device(x)", "line 3: d.copy_to_host()"]),
        ("one expression", ["line 1: cuda.to_device(x)  # once"]),
        ("the same again", ["line 1: cuda.to_device(x)  # twice"]),
        ("line magic", ["line 1: d = cuda.to_device(x)"]),
        ("nested magics", ["line 1: cuda.to_device(x)", "line 2: d.copy_to_host()"]),
        ("lambda", ["line 2: (lambda: cuda.to_device(x))()"]),
        ("earlier cells", ["line 2: cuda.to_device(x)", "line 3: cuda.to_device(x)"]),
        ("lost cell", ["line 2"]),
    ],
)
def test_a_span_issued_under_the_time_magic(found, case, lines):
    assert found[case] == lines


def test_a_span_issued_from_the_command_line(found):
    (line,) = found["command line"]
    assert line.endswith(": cuda.to_device(x)")


def test_a_race_under_the_time_magic_shows_all_three_lines(found):
    assert "reads, at line 2: cuda.to_device(h, cuda.stream())" in found["race"]
    assert "writes, at line 3: h[0] = 1" in found["race"]
    assert "made at line 1: h = cuda.pinned_array(4)" in found["race"]
