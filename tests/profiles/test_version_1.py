"""A profile as the first release wrote it. The file never changes, and must always open whole."""

import json
from pathlib import Path

import gpulab
from gpulab.profiles import load_profile, save_profile

STORED = Path(__file__).parents[1] / "data" / "profile_v1.json"


def test_it_drives_a_virtual_gpu_and_keeps_its_recordings():
    stored = json.loads(STORED.read_text())
    with gpulab.use(f"virtual:{STORED}") as device:
        with gpulab.trace() as timeline:
            gpulab.cuda.device_array(1000).copy_to_host()
        assert device.profile.link.h2d_rate == stored["link"]["h2d_rate"]
        assert (timeline.basis, timeline.spans[0].nbytes) == ("predicted", 8000)
        for name in stored["recordings"]:
            table = getattr(gpulab.experiments, name)()
            assert (table.basis, table.source) == ("recorded", "NVIDIA H200")
            assert table.rows


def test_saving_it_again_loses_nothing(tmp_path):
    profile = load_profile(STORED)
    again = load_profile(save_profile(profile, tmp_path / "again.json"))
    assert (again, again.recordings) == (profile, profile.recordings)
