"""The public functions: measured on a GPU, and recorded in every shipped profile."""

import inspect
import math
import subprocess
import sys
import time
import types

import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError, experiments
from gpulab.experiments import payoff, recordings
from gpulab.experiments.recordings import EXPERIMENTS, record_all
from gpulab.experiments.timing import SPIN, kernel_time, repeat
from gpulab.profiles import shipped_names

each_experiment = pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda e: e.name)

# Values that no recording holds, and awkward ones where the experiment allows.
ODD_SETTINGS = {
    "bank_conflicts": {"stride": 48},
    "break_even": {"steps": 3, "items": 1001},
    "byte_swap": {"size": 4004},
    "clocks": {"items": 1001},
    "fft_plans": {"fft_size": 35, "chunk_size": "10MB"},
    "file_reads": {"cache": "warm", "chunk_size": "3MB"},
    "filter_reads": {"taps": 256},
    "gpu_load": {"work": "100_items"},
    "host_copies": {"size": 199},
    "interpolation": {"pattern": "rotated", "side": 35},
    "layout_copies": {"items": 1001},
    "layout_reads": {"fields": 11, "used": 5},
    "many_copies": {"pieces": 7},
    "recursion": {"depth": 15},
    "saxpy": {"variant": ["padded", "float4"], "block_size": 199, "items": 1001},
    "saxpy_levers": {"vector_width": 4, "loads": 8, "block_size": 999},
    "table_reads": {"pattern": "scattered", "table_size": "128KiB"},
    "transposes": {"tile": 32, "side": 1001},
}


def assert_sound(table, experiment):
    assert len(table) > 0
    assert all(list(row) == list(table.columns) for row in table)
    assert all(0 <= row[name] < math.inf for row in table for name in experiment.results)
    assert table.source in str(table)


@each_experiment
def test_a_function_passes_on_each_of_its_settings(experiment, monkeypatch):
    monkeypatch.setattr(type(experiment), "run", lambda self, **given: (self, given))
    function = getattr(experiments, experiment.name)
    names = [setting.name for setting in experiment.settings]
    assert list(inspect.signature(function).parameters) == names
    settings = {name: object() for name in names}
    assert function(**settings) == (experiment, settings)


def test_every_public_experiment_is_recorded():
    others = {"Table", "kernel_source", "texture_fetch"}
    assert {e.name for e in EXPERIMENTS} == set(experiments.__all__) - others


@each_experiment
def test_a_gpu_measures(gpu, experiment):
    table = getattr(experiments, experiment.name)(**ODD_SETTINGS[experiment.name])
    assert table.basis == "measured"
    assert table.source.startswith(gpu.name)
    assert_sound(table, experiment)


@each_experiment
@pytest.mark.parametrize("profile", shipped_names())
def test_a_shipped_profile_holds_every_standard_case(profile, experiment):
    with gpulab.use(f"virtual:{profile}") as device:
        standard = {setting.name: setting.standard for setting in experiment.settings}
        table = getattr(experiments, experiment.name)(**standard)
    assert (table.basis, table.source) == ("recorded", device.profile.gpu.name)
    assert not any("could not measure" in note for note in table.notes)
    assert_sound(table, experiment)


@pytest.mark.parametrize(
    ("name", "settings", "lesson"),
    [
        ("table_reads", {"space": "constant", "table_size": "128KiB"}, "holds 64 KiB.*global"),
        ("table_reads", {"space": "shared", "pattern": "random", "table_size": "1MiB"}, "48 KiB"),
        ("table_reads", {"table_size": "3MiB"}, "power of two"),
        ("recursion", {"method": "recursion", "depth": 100}, "stack"),
        ("layout_reads", {"fields": 2, "used": 3}, "more fields"),
        ("saxpy", {"variant": "one_item", "block_size": 1, "items": 2**32}, "blocks"),
    ],
)
def test_what_no_gpu_can_do_is_refused_with_the_reason(device, name, settings, lesson):
    with pytest.raises(GpuLabError, match=lesson):
        getattr(experiments, name)(**settings)


def test_too_large_a_size_is_refused_and_the_next_call_works(gpu):
    with pytest.raises(GpuLabError, match="smaller sizes"):
        experiments.saxpy(variant="float4", block_size=256, items=1 << 36)
    assert len(experiments.saxpy(variant="float4", block_size=256, items=5)) == 1


def test_the_virtual_gpu_cannot_be_recorded(virtual):
    with pytest.raises(GpuLabError, match="real GPU"):
        record_all()


def test_one_failure_does_not_cost_the_other_recordings(monkeypatch):
    def record(experiment):
        if experiment.name == "saxpy":
            raise GpuLabError("It broke.")
        return {}

    monkeypatch.setattr(recordings, "current", lambda: types.SimpleNamespace(kind="cuda"))
    monkeypatch.setattr(type(EXPERIMENTS[0]), "record", record)
    begun = []
    with pytest.warns(gpulab.GpuLabWarning, match="saxpy is left out.*It broke"):
        recorded = record_all(begun.append)
    assert set(begun) - set(recorded) == {"saxpy"}
    assert len(begun) == len(EXPERIMENTS)


def test_a_slow_launch_does_not_pass_for_kernel_time(gpu_bench):
    def launch_late():
        time.sleep(0.05)
        gpu_bench.launch(SPIN, 1, 1, np.int64(1000))

    assert kernel_time(gpu_bench, launch_late)["seconds"] < 0.025


def test_repeat_drops_the_warm_up_and_resists_an_outlier():
    samples = iter([100.0, 1.0, 2.0, 50.0])
    assert repeat(lambda: next(samples)) == {"seconds": 2.0, "spread": 12.25}


def test_the_break_even_is_where_the_gpu_wins_for_good():
    def finding(*speedups):
        rows = [
            {"memory": "pinned", "steps": 1, "items": 10**k, "speedup": speedup}
            for k, speedup in enumerate(speedups)
        ]
        (sentence,) = payoff.BREAK_EVEN.conclusions(rows)
        return sentence

    assert "wins from 1,000 items" in finding(0.1, 1.1, 0.9, 2, 3)
    assert "NumPy wins at 100 items" in finding(0.1, 1.1, 0.9)


def test_importing_loads_no_gpu_library():
    code = "import sys, gpulab.experiments; print(*{name.split('.')[0] for name in sys.modules})"
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"cupy", "cuda", "numba_cuda", "pynvml", "plotly"} & set(output.stdout.split())
