"""A real `gpulab run`, struck in mid-run from outside."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

# Small chunks make the run last until it is struck, on any machine.
JOB = "--dtype f4 --op axpb --b 1 --chunk-size 1KiB --progress"
SOURCE_BYTES = 256 << 20
IMPORTS = "import os, resource, signal, gpulab.cli"
# Tests that run in a shell's background start with Ctrl-C ignored.
HEAR_CTRL_C = "signal.signal(signal.SIGINT, signal.default_int_handler)"
NO_NAMELESS_FILES = "vars(os).pop('O_TMPFILE', None)"


@pytest.fixture
def start(tmp_path, device):
    """Starts a run that replaces an earlier output, after `prelude`."""
    with (tmp_path / "in.bin").open("wb") as source:
        source.truncate(SOURCE_BYTES)
    (tmp_path / "out.npy").write_bytes(b"earlier")
    children = []

    def run(*flags, prelude="pass"):
        script = f"{IMPORTS}; {HEAR_CTRL_C}; {prelude}; gpulab.cli.main()"
        files = [tmp_path / "in.bin", "--out", tmp_path / "out.npy", "--device", device.kind]
        command = [sys.executable, "-c", script, "run", *files, *JOB.split(), *flags]
        children.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return children[-1]

    yield run
    for child in children:
        with child:
            child.kill()


def under_way(child):
    while (letter := child.stderr.read(1)) != "%":
        assert letter, "The run ended before it showed any progress."
    return child


def ending(child, folder):
    """The status and last words of a run, which must have left the folder as it was."""
    _, said = child.communicate(timeout=60)
    assert "Traceback" not in said
    assert (folder / "out.npy").read_bytes() == b"earlier"
    assert sorted(os.listdir(folder)) == ["in.bin", "out.npy"]
    return child.returncode, said.splitlines()[-1]


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_kill_are_quiet_and_tidy(start, tmp_path, blow):
    child = under_way(start(prelude=NO_NAMELESS_FILES))
    child.send_signal(blow)
    assert ending(child, tmp_path) == (128 + blow, "Interrupted.")


def test_kill_9_leaves_no_orphan_for_good(start, tmp_path):
    child = under_way(start(prelude=NO_NAMELESS_FILES))
    child.kill()
    child.wait()
    assert (tmp_path / "out.npy").read_bytes() == b"earlier"
    assert len(os.listdir(tmp_path)) == 3
    assert start("--count", "5").wait() == 0
    assert np.load(tmp_path / "out.npy").tolist() == [1] * 5
    assert sorted(os.listdir(tmp_path)) == ["in.bin", "out.npy"]


@pytest.mark.parametrize("read_method", ["pread", "mmap"])
def test_a_source_that_shrinks(start, tmp_path, read_method):
    child = under_way(start("--read-method", read_method))
    os.truncate(tmp_path / "in.bin", 100)
    status, said = ending(child, tmp_path)
    assert status == 1
    assert "in.bin shrank" in said


@pytest.mark.parametrize("reserving", ["pass", "vars(os).pop('posix_fallocate', None)"])
def test_a_disk_that_takes_no_more(start, tmp_path, reserving):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))"
    child = start("--chunk-size", "1MiB", prelude=f"{limit}; {reserving}")
    status, said = ending(child, tmp_path)
    assert status == 1
    assert "left as it was. Free some space" in said
