"""`%load_ext gpulab`, in IPython."""

import builtins
import re

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from gpulab.emulation import notices

SET_UP = """
import time
import numpy as np
from numba import cuda

@cuda.jit
def add_one(x):
    x[cuda.grid(1)] += 1

x = cuda.to_device(np.zeros(32))
calls = []
"""
NOTICE = "time this CPU's emulation"


@pytest.fixture
def shell(request):
    request.getfixturevalue("device" if "device" in request.fixturenames else "virtual")
    earlier = set(vars(builtins))
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_cell("%load_ext gpulab").raise_error()
    shell.run_cell(SET_UP).raise_error()
    yield shell
    shell.run_cell("%unload_ext gpulab").raise_error()
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()
    for name in set(vars(builtins)) - earlier:
        delattr(builtins, name)


@pytest.fixture
def run(shell, capsys):
    def run(cell):
        capsys.readouterr()
        shell.run_cell(cell)
        return " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize(
    "cell",
    [
        "%timeit -n 1000 -r7 add_one[1, 32](x)",
        "%%timeit\nadd_one[1, 32](x)",
        "%time add_one[1, 32](x)",
        "%%time\nadd_one[1, 32](x)",
    ],
)
def test_timed_gpu_work_runs_once_and_the_notice_comes_once(shell, run, cell):
    first, second = run(cell), run(cell)
    assert shell.user_ns["x"][0] == 2
    assert (NOTICE in first, NOTICE in second) == (True, False)
    assert "GPU work, predicted for" in second


def test_a_clock_read_by_hand_gets_the_notice(run):
    assert NOTICE not in run("began = time.perf_counter()")
    assert NOTICE in run("add_one[1, 32](x); time.perf_counter() - began")


def test_timeit_keeps_its_options(shell, run):
    assert "predicted" not in run("%timeit -n 3 -r 2 calls.append(0)")
    assert len(shell.user_ns["calls"]) == 1 + 6
    run("%timeit -n1 -r1 calls.append(0)")
    assert len(shell.user_ns["calls"]) == 1 + 6 + 1
    assert "per loop" not in run("def f(y):\n    t = %timeit -o -q add_one[1, 32](y)\n    return t")
    assert "per loop" not in run("t = f(x)")
    assert shell.user_ns["t"].loops == 1


def test_trace_runs_the_cell_and_keeps_its_timeline(device, shell, run):
    run("add_one[1, 32](cuda.device_array(32))")
    shown = run("%%trace timeline\nadd_one[1, 32](x)\ny = x.copy_to_host()\nint(y.sum()) + 100")
    timeline = shell.user_ns["timeline"]
    assert [span.kind for span in timeline.spans] == ["kernel", "d2h"]
    assert device.kind == "cuda" or timeline.spans[0].line.text == "add_one[1, 32](x)"
    assert "132" in shown
    assert timeline.explain()[:30] in shown


def test_a_dry_run_takes_any_size(shell, run):
    run("%%trace --dry-run t\nadd_one[2**22, 256](cuda.device_array(2**30))")
    assert shell.user_ns["t"].seconds > 1e-3


def test_work_that_is_too_large_is_offered_a_dry_run(run, monkeypatch):
    monkeypatch.setattr("gpulab.devices.virtual.memory.available_ram", lambda: 2**30)
    launch = "add_one[2**12, 256](cuda.device_array(2**20))"
    assert "`%%trace --dry-run`" in run(f"import gpulab\nwith gpulab.work_budget(10):\n  {launch}")
    assert "`%%trace --dry-run`" in run("cuda.device_array(2**31, 'u1')")
    assert "dry-run" not in run("1 / 0")


def test_an_array_left_by_a_dry_run_is_not_offered_another(run):
    run("%%trace --dry-run\nleft = cuda.device_array(8)")
    shown = run("left.copy_to_host()")
    assert "holds no data" in shown
    assert "Lower the sizes" not in shown


def test_a_long_loop_of_launches_says_what_to_do(run, monkeypatch):
    loop = "for _ in range(5): add_one[1, 32](x)"
    assert run(loop) == ""
    monkeypatch.setattr(notices, "_LONG_SECONDS", -1)
    assert run(loop).count("Lower the sizes") == 1


def test_trace_names_a_mistake(run):
    assert "takes --dry-run and a name" in run("%%trace --fast\npass")
    assert "ZeroDivisionError" in run("%%trace\n1 / 0")


def test_nvidia_smi_shows_the_memory_in_use_at_its_line(shell, run):
    run("import cupy; cupy.get_default_memory_pool().free_all_blocks()")
    shown = run("!nvidia-smi\nheld = cupy.empty(2**21)\nlines = !nvidia-smi -L | head")
    assert "GPU 0: virtual NVIDIA" in shown
    before, after = (
        re.search(r"use: (\d+) MiB", text) for text in (shown, shell.user_ns["lines"].n)
    )
    assert int(after[1]) - int(before[1]) == 16


def test_a_script_run_by_a_shell_line_is_emulated_too(shell, run, tmp_path):
    (tmp_path / "total.py").write_text(
        "import cupy, sys; print(cupy.arange(int(sys.argv[1])).sum())"
    )
    run(f"def total(n):\n    lines = !cd {tmp_path} && python total.py {{n}}\n    return lines[-1]")
    assert shell.user_ns["total"](5) == "10"


def test_trace_numbers_lines_as_the_editor_does(shell, run):
    run("%%trace t\n\nadd_one[1, 32](x)")
    assert shell.user_ns["t"].spans[0].line.number == 3
