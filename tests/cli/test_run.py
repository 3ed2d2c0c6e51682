import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpulab
from gpulab.cli import gpulab as commands

VALUES = np.arange(10_007, dtype=">f4")


@pytest.fixture
def run(cli, device):
    """`gpulab run` on each device, beside the file "my data.bin"."""
    VALUES.tofile("my data.bin")
    return lambda *args: cli("run", *args, "--device", device.kind)


def on_data(*args):
    return "my data.bin", "--dtype", ">f4", *args


def test_stats_as_json(run, device):
    said = run(*on_data("--op", "stats", "--chunk-size", "16 KiB", "--streams", 2, "--json"))
    result = said.json
    assert result["value"] == pytest.approx(
        {"count": 10_007, "nan_count": 0, "sum": 50_065_021, "mean": 5003}
        | {"std": VALUES.std(dtype="f8"), "min": 0, "max": 10_006},
        rel=1e-12,
    )
    assert (result["basis"], result["version"]) == (device.basis, 1)
    assert result["source"].partition(", shared with")[0] == device.name
    assert (result["plan"]["chunks"], result["plan"]["streams"]) == (3, 2)
    assert min(result["seconds"], result["wall_seconds"]) > 0
    assert said.err == ""


def test_json_keeps_every_key_of_the_first_release(run):
    result = run(*on_data("--json")).json
    keys = "version value seconds basis source wall_seconds nbytes plan"
    assert result.keys() >= set(keys.split())
    keys = "items chunk_items chunk_bytes chunks streams readers writers block_size pieces depth"
    assert result["plan"].keys() >= {
        *keys.split(),
        "buffers",
        "device_bytes",
        "pinned_bytes",
        "tuned",
    }


def test_stats_as_text(run, device):
    out = run("~/my data.bin", "--dtype", "float32", "--byte-order", "big", "--count", "1e4").out
    assert "49,995,000" in out
    assert device.basis in out
    assert device.name in out


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([], {"count": 0, "mean": None, "min": None}),
        ([np.nan], {"count": 1, "nan_count": 1, "max": None}),
        ([-np.inf, 1], {"sum": "-Infinity", "min": "-Infinity", "max": 1}),
        ([1 + 2j, 3 - 5j], {"sum": {"real": 4, "imag": -3}}),
        ([2**62 + 1, 0], {"max": 2**62 + 1}),
        ([True, False, True], {"sum": 2}),
    ],
)
def test_json_stays_strict(run, items, expected):
    np.save("x.npy", np.array(items))
    assert run("x.npy", "--json").json["value"].items() >= expected.items()
    assert run("x.npy").status == 0


def test_each_op_writes_its_file(run):
    run(*on_data("--op", "copy", "--out", "little.bin", "--out-byte-order", "little", "--durable"))
    assert Path("little.bin").read_bytes() == VALUES.astype("<f4").tobytes()
    said = run(*on_data("--op", "axpb", "--a", "-2", "--b", "0.5", "--out", "é.npy", "--json"))
    assert np.array_equal(np.load(said.json["value"]), 0.5 - 2 * VALUES)
    said = run("é.npy", "é.npy", "--op", "saxpy", "-a", 3, "-o", "sum.npy")
    assert "sum.npy" in said.out
    assert np.array_equal(np.load("sum.npy"), 2 - 8 * VALUES)
    run(*on_data("--op", "rfft", "--fft-size", 128, "--partial", "drop", "--out", "fft.npy"))
    expected = np.fft.rfft(VALUES[:9984].reshape(-1, 128))
    np.testing.assert_allclose(np.load("fft.npy"), expected, atol=1)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a name must be text")
def test_a_name_in_an_old_encoding(run):
    name = os.fsdecode(b"caf\xe9.npy")
    assert "wrote" in run(*on_data("--op", "copy", "--out", name)).out
    assert np.array_equal(np.load(name), VALUES)


def test_a_result_with_nowhere_to_go_says_so(run):
    assert "not kept: --out" in run(*on_data("--op", "copy")).out


def test_the_timeline_is_saved(run, device):
    run(*on_data("--op", "axpb", "--out", "x.npy", "--timeline", "run.json"))
    trace = json.loads(Path("run.json").read_text())
    assert trace["otherData"]["basis"] == device.basis
    kinds = {event.get("cat") for event in trace["traceEvents"]}
    assert kinds >= {"read", "h2d", "kernel", "d2h", "write"}


def test_a_dry_run_predicts_and_writes_nothing(run):
    job = on_data("--op", "axpb", "--out", "x.npy", "--dry-run")
    result = run(*job, "--json").json
    assert (result["value"], result["basis"]) == (None, "predicted")
    assert "dry run" in run(*job).out
    assert os.listdir() == ["my data.bin"]


def test_warnings_and_progress_keep_out_of_the_json(run):
    said = run("my data.bin", "--dtype", "<f4", "--json", "--progress")
    assert said.json["value"]["count"] == 10_007
    assert said.err.startswith("Warning: my data.bin is read as little-endian")
    assert "100%" in said.err


@pytest.mark.parametrize(
    ("args", "phrase"),
    [
        (["my data.bin"], "--dtype"),
        (["absent\nfile"], "There is no file"),
        (["."], "is a folder"),
        (["my data.bin", "--dtype", "f8"], "not a whole number"),
        (["my data.bin", "--dtype", "f32"], "not a dtype"),
        (on_data("--chunk-size", "big"), "not a size"),
        (on_data("--streams", "0"), "streams"),
        (on_data("--memory-budget", "1"), "budget"),
        (on_data("--op", "rfft", "--fft-size", "128"), "pad"),
        (on_data("--op", "copy", "--out", "my data.bin"), "same file"),
        (on_data("--op", "copy", "--out", "absent/x"), "no folder"),
        (on_data("--op", "copy", "--out", "x", "--timeline", "run.png"), ".html"),
        (on_data("--op", "copy", "--out", "x.json", "--timeline", "x.json"), "would overwrite"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(run, args, phrase):
    assert phrase in run(*args).refusal()
    assert os.listdir() == ["my data.bin"]
    assert Path("my data.bin").read_bytes() == VALUES.tobytes()


@pytest.mark.parametrize(
    ("args", "phrase"),
    [
        ("", "Missing argument"),
        ("x --op saxpy", "two files"),
        ("x --op mean", "stats"),
        ("x --op rfft", "--fft-size"),
        ("x --fft-size 8", "--fft-size is for --op rfft"),
        ("x --out y", "writes no file"),
        ("x --op copy --durable", "give --out"),
        ("x --streams 2.5", "not a whole number"),
        ("x --op axpb --a two", "not a number"),
        ("x --op histogram --bins 3", "needs the ends of its bins"),
        ("x --op histogram --bins 3 --range 0 high", "not a number"),
        ("x --op copy --per-channel", "--per-channel is for --op stats"),
        ("x --op map --function smooth", "a colon"),
        ("x --op rfft --fft-size 8 --window kaiser,wide", "kaiser,8"),
        ("x --op spectrum --fft-size 8 --out y.csv --durable", "gives none"),
        ("x --checkpoint y", "is for --resume"),
        ("x --scheduler absent.json --timeline y.html", "not a cluster"),
        ("x --chunksize 1", "--chunk-size"),
    ],
)
def test_a_mistake_in_usage_is_one_line_with_status_2(cli, args, phrase):
    assert phrase in cli("run", *args.split()).refusal(status=2)


def test_a_name_with_spaces_is_not_taken_for_several_files(run):
    assert "Quote a name" in run("my", "data.bin").refusal(status=2)


def test_the_default_device_is_announced_but_not_in_a_refusal(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    environment = os.environ | {"GPULAB_DEVICE": "", "CUDA_VISIBLE_DEVICES": "-1"}
    for name, opening in (("x.npy", "gpulab: using the virtual GPU"), ("absent", "Error: ")):
        command = [sys.executable, "-m", "gpulab", "run", tmp_path / name]
        said = subprocess.run(command, env=environment, capture_output=True, text=True)
        [line] = said.stderr.splitlines()
        assert line.startswith(opening)


def test_every_setting_of_process_has_a_flag():
    flags = {parameter.name for parameter in commands.commands["run"].params}
    assert set(inspect.signature(gpulab.process).parameters) - flags == {"source"}


def test_help_loads_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "gpulab", "run", "--help"]
    said = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--chunk-size" in said.stdout
    assert "numpy" not in said.stderr
