"""`gpulab run` with tables, the user's own functions and checkpoints."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

X = np.random.default_rng(0).normal(size=(1024, 2))
SPECTRUM = "--channels 2 --op spectrum --fft-size 32 --hop 8 --window window.npy --fs 100"
HISTOGRAM = "--op histogram --bins 4 --range -2 2"
MINE = """
import os

def tally(x):
    if x[0] == FATAL and os.path.exists("stop"):
        raise KeyboardInterrupt
    return {"n": x.size, "ends": x[[0, -1]]}

def join(a, b):
    return {"n": a["n"] + b["n"], "ends": [float(a["ends"][0]), float(b["ends"][1])]}
"""


@pytest.fixture
def run(cli):
    X.tofile("x.bin")
    np.save("window.npy", np.hamming(32))
    Path("mine.py").write_text(MINE.replace("FATAL", repr(X[512, 0].item())))
    return lambda flags: cli("run", "x.bin", "--dtype", "f8", "--device", "virtual", *flags.split())


def columns_of(path):
    with open(path, newline="") as file:
        return {name: list(map(float, rest)) for name, *rest in zip(*csv.reader(file), strict=True)}


def test_a_spectrum_is_the_same_as_text_json_csv_and_npz(run):
    frequencies, density = scipy.signal.welch(X, 100, np.hamming(32), 32, 24, None, False, axis=0)
    value = run(f"{SPECTRUM} --json").json["value"]
    np.testing.assert_allclose(value["density"], density)
    np.testing.assert_allclose(value["frequencies"], frequencies)
    assert f"at frequency {frequencies[density[:, 1].argmax()]:g}" in run(SPECTRUM).out
    assert run(f"{SPECTRUM} --out y.npz --json").json["value"] == "y.npz"
    with np.load("y.npz") as saved:
        assert {name: array.tolist() for name, array in saved.items()} == value
    run(f"{SPECTRUM} --out y.CSV")
    left, right = np.transpose(value["density"]).tolist()
    expected = {"frequency": value["frequencies"], "density_0": left, "density_1": right}
    assert columns_of("y.CSV") == expected


def test_a_histogram_is_the_same_as_text_json_and_csv(run):
    counts, edges = (each.tolist() for each in np.histogram(X, 4, (-2, 2)))
    assert run(f"{HISTOGRAM} --json").json["value"] == {"counts": counts, "edges": edges}
    assert f"counted    {sum(counts):,}" in run(HISTOGRAM).out
    assert "dry run" in run(f"{HISTOGRAM} --out y.csv --dry-run").out
    assert not Path("y.csv").exists()
    assert "wrote      y.csv" in run(f"{HISTOGRAM} --out y.csv").out
    assert columns_of("y.csv") == {"low": edges[:-1], "high": edges[1:], "count": counts}


def test_stats_for_each_channel_as_json(run):
    value = run("--channels 2 --per-channel --json").json["value"]
    assert [each["max"] for each in value] == X.max(0).tolist()


def test_a_summary_of_ones_own_is_resumed(run):
    job = "--op reduce --function mine.py:tally --combine mine.py:join --chunk-size 2KiB --resume"
    Path("stop").touch()
    assert run(f"{job} --checkpoint here").status == 130
    os.remove("stop")
    result = run(f"{job} --checkpoint here --json").json
    assert result["value"] == {"n": X.size, "ends": [X[0, 0], X[-1, -1]]}
    assert result["skipped_bytes"] == result["nbytes"] == X.nbytes / 2
    assert not Path("here").exists()


def test_map_takes_a_modules_function_and_a_type(run):
    run("--op map --function numpy:sign --out-dtype i1 --out y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.sign(X).astype("i1").ravel(), strict=True)


def test_an_output_does_not_replace_a_module_that_the_function_imports(run):
    Path("neighbour_of_mine.py").write_text(source := "from numpy import sign\n")
    Path("mine.py").write_text("from neighbour_of_mine import sign\n")
    said = run("--op map --function mine.py:sign --out neighbour_of_mine.py")
    assert "would overwrite" in said.refusal()
    assert Path("neighbour_of_mine.py").read_text() == source


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (f"{HISTOGRAM} --out y.npy", "end the name in .csv"),
        (f"{HISTOGRAM} --out absent/y.csv", "no folder"),
        (f"{HISTOGRAM} --out link.csv", "x.bin"),
        ("--op map --function mine.py:tally --out mine.py", "mine.py"),
        ("--op rfft --fft-size 32 --window window.npy --out window.npy", "window.npy"),
        ("--op copy --scheduler other.json --out other.json", "would"),
        ("--resume --checkpoint mine.py", "not a checkpoint"),
        ("--op copy --resume", "--out result.npy"),
        ("--op map --function absent.py:f", "There is no file"),
        ("--op map --function mine.py:absent", "defines no absent"),
        ("--op map --function absent:tally", "end it in .py"),
        ("--op rfft --fft-size 32 --window absent.npy", "There is no file"),
        ("--scheduler absent.json", "no scheduler file"),
        ("--scheduler other.json", "No Dask scheduler"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(run, flags, phrase):
    os.link("x.bin", "link.csv")
    Path("other.json").write_text("{}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert phrase in run(flags).refusal()
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
