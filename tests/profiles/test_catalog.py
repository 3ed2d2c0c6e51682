from dataclasses import replace

import pytest

from gpulab import GpuLabError, GpuLabWarning
from gpulab.profiles import find_profile, own_path, profile_for, save_profile, shipped_names


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPULAB_PROFILES", str(tmp_path))


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_profiles_are_calibrations_found_by_name_and_by_card(name):
    profile = find_profile(name.upper())
    assert profile.name == name
    assert profile.calibrated
    assert not profile.edits
    assert profile_for(profile.gpu.name) == profile


def test_the_users_own_comes_first_but_is_never_the_default():
    shipped = find_profile()
    own = replace(shipped, host=replace(shipped.host, cores=3))
    save_profile(own, own_path(own.name))
    assert profile_for(shipped.gpu.name) == find_profile(own.name) == own
    assert find_profile() == shipped


def test_a_path_is_loaded(tmp_path, monkeypatch):
    profile = replace(find_profile(), name="class")
    path = save_profile(profile, tmp_path / "hand out" / "Class.json")
    monkeypatch.chdir(path.parent)
    assert find_profile(path) == find_profile("Class.json") == profile


def test_an_unknown_name_lists_the_known_ones():
    save_profile(find_profile(), own_path("lab"))
    with pytest.raises(GpuLabError, match=f"no profile 'h9'.*{shipped_names()[0]}.*lab"):
        find_profile("h9")
    with pytest.raises(GpuLabError, match="cannot be read"):
        find_profile("missing.json")


def test_a_damaged_file_of_the_users_does_not_hide_the_others():
    own_path("broken").write_text("{")
    with pytest.warns(GpuLabWarning, match="broken.json"):
        assert profile_for("NVIDIA Imaginary") is None


def test_a_name_cannot_leave_the_folder():
    with pytest.raises(GpuLabError, match="cannot name a profile"):
        own_path("../elsewhere")
