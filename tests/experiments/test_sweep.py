"""Recording and looking up, on a toy experiment whose "times" are its settings."""

import contextlib
import dataclasses
import json
import types

import numpy as np
import pytest

from gpulab import GpuLabError
from gpulab.experiments import sweep
from gpulab.experiments.bench import Bench
from gpulab.experiments.settings import Setting
from gpulab.profiles import find_profile


def measure(bench, space, size):
    if (space, size) == ("disk", 1024):
        raise Bench.CannotError("No disk here.")
    return {"seconds": size / 3 + len(space)}


TOY = sweep.Experiment(
    name="toy",
    title="A toy",
    settings=(
        Setting("space", ("global", "constant", "disk")),
        Setting("size", (1024, 4096), (1, 1 << 20), "bytes"),
    ),
    results={"seconds": "s"},
    measure=measure,
    refusal=lambda c: "Too big." if c["space"] == "constant" and c["size"] > 1024 else None,
)


@pytest.fixture
def become(monkeypatch):
    """Make the sweep see a device of some kind, whose profile has some recordings."""
    monkeypatch.setattr(sweep, "open_bench", contextlib.nullcontext)

    def become(kind, recordings):
        profile = dataclasses.replace(find_profile(None), recordings=recordings)
        device = types.SimpleNamespace(kind=kind, source="This GPU", profile=profile)
        monkeypatch.setattr(sweep, "current", lambda: device)
        return profile

    return become


@pytest.fixture
def recording(become):
    stored = json.loads(json.dumps(TOY.record(), allow_nan=False))
    become("virtual", {"toy": stored})
    return stored


def test_a_gpu_measures_any_setting(become):
    become("cuda", {})
    table = TOY.run(space="global", size=[3, "3KiB"])
    assert (table.basis, table.source) == ("measured", "This GPU")
    assert table["seconds"] == [7, 1030]


def test_a_recording_gives_back_what_was_measured(become, recording):
    profile = become("virtual", {"toy": recording})
    recorded = TOY.run(space=None, size=None)
    become("cuda", {})
    measured = TOY.run(space=None, size=None)
    assert (recorded.basis, recorded.source) == ("recorded", profile.gpu.name)
    assert recorded["space"] == measured["space"] == ["global", "global", "constant", "disk"]
    assert recorded["size"] == measured["size"]
    assert recorded["seconds"] == pytest.approx(measured["seconds"], rel=1e-3)
    assert measured.notes == ("Too big.", "No disk here.")


def test_rows_come_in_the_order_asked_for(recording):
    assert TOY.run(space="global", size=np.array([4096, 1024, 4096]))["size"] == [4096, 1024]


@pytest.mark.parametrize("size", [2048, [1024, 2048]])
def test_a_setting_that_was_not_recorded_is_refused(recording, size):
    with pytest.raises(GpuLabError, match=r"2048 was not recorded.*'1 KiB', '4 KiB'"):
        TOY.run(space="global", size=size)


def test_a_case_that_could_not_be_measured_is_refused(recording):
    with pytest.raises(GpuLabError, match="could not measure"):
        TOY.run(space="disk", size=1024)


@pytest.mark.parametrize("kind", ["cuda", "virtual"])
def test_an_impossible_case_teaches_with_or_without_a_recording(become, kind):
    become(kind, {})
    with pytest.raises(GpuLabError, match=r"^Too big\.$"):
        TOY.run(space="constant", size=8192)


def test_a_profile_without_the_recording_names_the_cure(become):
    become("virtual", {})
    with pytest.raises(GpuLabError, match=r"no recording of toy.*gpulab calibrate"):
        TOY.run(space=None, size=None)


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"settings": {}},
        {"results": {"seconds": [1.0]}},
        {"results": {"seconds": ["fast"] * 6}},
        {"results": {"seconds": [float("nan")] * 6}},
        {"results": None},
    ],
)
def test_a_damaged_recording_is_refused(recording, damage):
    recording.update(damage)
    with pytest.raises(GpuLabError, match="cannot be read"):
        TOY.run(space=None, size=None)


def test_editing_a_table_leaves_the_recording_alone(recording):
    TOY.run(space="global", size=1024).rows[0]["seconds"] = -1
    assert TOY.run(space="global", size=1024)["seconds"][0] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": "texture"}, "'global', 'constant', 'disk'"),
        ({"space": [["global"]]}, "Use one of"),
        ({"space": []}, "empty"),
        ({"size": 0}, "from 1 B to 1 MiB"),
        ({"size": "2MiB"}, "from 1 B to 1 MiB"),
        ({"size": "big"}, "not a size"),
    ],
)
def test_bad_settings_name_the_good_ones(recording, settings, message):
    with pytest.raises(GpuLabError, match=message):
        TOY.run(**{"space": None, "size": None} | settings)


@pytest.mark.parametrize("value", [1.5, True, "7", float("nan"), float("inf"), 0, 1025])
def test_a_count_is_a_whole_number_in_range(value):
    with pytest.raises(GpuLabError, match="whole number from 1 to 1,024"):
        Setting("block_size", (32,), (1, 1024)).read(value)


def test_a_count_may_come_as_any_kind_of_number():
    setting = Setting("items", (1,), (1, 10**9))
    assert setting.read([1e6, np.int32(5), 7]) == [1_000_000, 5, 7]
    assert setting.read(np.array(9)) == [9]
