import psutil
import pytest

from gpulab import ram
from gpulab.units import MiB


@pytest.mark.parametrize("capped", ["", "hub.slice", "hub.slice/learner"])
def test_a_cap_on_any_enclosing_group_counts(tmp_path, monkeypatch, capped):
    (tmp_path / "hub.slice/learner").mkdir(parents=True)
    (tmp_path / "hub.slice/learner/memory.max").write_text("max\n")
    (tmp_path / capped / "memory.max").write_text(
        f"{psutil.Process().memory_info().rss + 64 * MiB}"
    )
    (tmp_path / "cgroup").write_text("0::/hub.slice/learner\n")
    monkeypatch.setattr(ram, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(ram, "_GROUPS", tmp_path)
    monkeypatch.setattr(ram, "_cap", ram._cap.__wrapped__)
    assert ram.available_ram() == pytest.approx(64 * MiB, rel=0.2)
