"""A kernel runs the text that Python compiled, wherever that was typed."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

from gpulab import KernelError, simt

FILL = "def fill(x):\n    x[0] = 7\n"


def result(kernel):
    x = np.zeros(1)
    simt.run(kernel, 1, 1, (x,))
    return x[0]


def test_editing_the_file_afterwards_changes_nothing(tmp_path):
    file = tmp_path / "edited.py"
    file.write_text(FILL)
    kernel = simt.Kernel(runpy.run_path(str(file))["fill"])
    file.write_text(FILL.replace("7", "80"))
    assert result(kernel) == 7
    assert result(simt.Kernel(runpy.run_path(str(file))["fill"])) == 80


def test_text_that_is_not_the_functions_is_never_run(tmp_path):
    file = tmp_path / "stale.py"
    file.write_text(FILL)
    fill = runpy.run_path(str(file))["fill"]
    file.write_text(FILL.replace("7", "8"))
    assert result(simt.Kernel(fill)) == 7


def test_a_kernel_with_an_assert_that_pytest_has_rewritten():
    def fill(x):
        assert x.size == 1
        if x[0] == 0:
            x[0] = 7
        assert x[0] == 7

    assert result(simt.Kernel(fill)) == 7


def test_only_a_function_can_be_a_kernel():
    with pytest.raises(KernelError, match="must be a Python function"):
        simt.Kernel(print)


SCRIPT = r"""
import numpy as np
from IPython import InteractiveShell
from gpulab import simt

def fill(x):
    x[0] = 1

shell = InteractiveShell.instance()
shell.push({"simt": simt, "kernels": [simt.Kernel(fill)]})
cell = "import math\ndef fill(x):\n    x[0] = math.sqrt({})\n"
make = "kernels.append(simt.Kernel(fill))"
shell.run_cell(cell.format(4) + make)
shell.run_cell("%%time\n" + cell.format(9) + make, store_history=False)
shell.run_cell("%%time\n" + cell.format(16), store_history=True)
shell.run_cell("%%time\n" + cell.format(99).replace("fill", "other"), store_history=True)
shell.run_cell(make)
x = np.zeros(4)
for position, kernel in enumerate(shell.user_ns["kernels"]):
    simt.run(kernel, 1, 1, (x[position:],))
print(x)
"""


def test_kernels_typed_on_the_command_line_in_a_cell_and_under_a_magic(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert output.splitlines()[-1] == "[1. 2. 3. 4.]"
