"""The pages on files and on the command line are true."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.io import wavfile
from scipy.signal import get_window

from gpulab.cli import gpulab as commands
from tests.engine.long_jobs.clusters import local_client

DOCS = Path(__file__).parents[2] / "docs"


def samples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return "".join(found)


def test_the_shell_samples_run_and_are_right(cli):
    h5py = pytest.importorskip("h5py", reason="needs the hdf5 extra")
    exec(samples("cli.md", "python"), {})
    said = {}
    with local_client(processes=False) as client:
        client.write_scheduler_file("scheduler.json")
        for line in samples("cli.md", "sh").splitlines():
            if words := shlex.split(line, comments=True):
                said[line] = cli(*words[1:])
                assert (words[0], said[line].status) == ("gpulab", 0), said[line].err

    def printed(flag):
        return next(outcome.out for line, outcome in said.items() if flag in line).splitlines()

    def close(path, expected):
        np.testing.assert_allclose(np.load(path), expected, atol=1e-6 * abs(expected).max())

    days = [wavfile.read(f"day{day}.wav")[1] for day in (1, 2)]
    both, left = np.concatenate(days), days[0][:, 0]
    assert np.array_equal(np.load("all.npy"), both)
    assert printed("--per-channel")[7].split() == ["max", *(f"{top:,}" for top in both.max(0))]
    assert printed("clipped")[0].split() == ["result", str((abs(days[0]) > 14_900).sum())]
    close("smooth.npy", runpy.run_path("mine.py")["smooth"](days[0]))
    close("stft.npy", np.fft.rfft(sliding_window_view(left, 128)[::64] * get_window("hann", 128)))
    iq = np.fromfile("radio.iq", "<i2").astype("f8").view("c16") / 2**15
    close("fft.npy", np.fft.fft(iq.reshape(-1, 64) * get_window(("kaiser", 8), 64)))
    psd = np.genfromtxt("psd.csv", delimiter=",", names=True)
    assert psd["frequency"][psd["density"].argmax()] == 2e6 / 8
    with h5py.File("model.h5") as file:
        sst = file["sst"][:]
    counts = np.genfromtxt("sst.csv", delimiter=",", names=True)["count"]
    assert np.array_equal(counts, np.histogram(sst, 40, (-5, 35))[0])
    close("warm.npy", 1.8 * sst + 32)


def test_the_examples_in_the_help_are_among_those_samples(cli):
    examples = re.findall(r"^ +(gpulab run .*)", cli("run", "--help").out, re.MULTILINE)
    assert len(examples) == 10
    assert set(examples) <= set(samples("cli.md", "sh").splitlines())


def test_the_python_samples_run(cli, device):
    Path("sample.py").write_text(samples("files.md", "python"))
    runpy.run_path("sample.py")
    assert Path("ocean.npy").exists()


def test_every_flag_is_described():
    page = (DOCS / "cli.md").read_text("utf-8")
    for name in ("lab", "progress", "run", "doctor", "calibrate"):
        flags = {flag for option in commands.commands[name].params for flag in option.opts}
        assert not [flag for flag in flags if flag.startswith("--") and f"`{flag}`" not in page]
