"""What saving does to a file that is already there."""

import os
import stat
import sys

import pytest

import gpulab
from gpulab import GpuLabError
from gpulab.profiles import find_profile, save_profile

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


@pytest.fixture(params=["timeline", "profile"])
def save(request):
    with gpulab.use("virtual"), gpulab.trace() as timeline:
        pass
    profile = find_profile()
    return timeline.save if request.param == "timeline" else lambda to: save_profile(profile, to)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "old.json").write_text("old")
    return tmp_path / "old.json"


def test_permissions_are_kept_and_a_link_is_written_through(save, path):
    path.chmod(0o640)
    (link := path.with_name("link.json")).symlink_to(path)
    save(link)
    assert link.is_symlink()
    assert path.read_text().startswith("{")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_read_only_file_is_left_alone(save, path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *args: False)  # No mode would stop root.
    with pytest.raises(GpuLabError, match=r"old\.json.*read-only"):
        save(path)
    assert path.read_text() == "old"


def test_a_pipe_is_not_replaced(save, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.json")
    with pytest.raises(GpuLabError, match="pipe"):
        save(pipe)
    assert pipe.is_fifo()
