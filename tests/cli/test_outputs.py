"""No output replaces a file that its command reads."""

import json
import os
from pathlib import Path

import pytest

from gpulab import GpuLabError
from gpulab.cli.outputs import check_outputs


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPULAB_PROFILES", "own")
    for name in ("x.bin", "mine.json", "own/lab.json", "store/zarr.json", "old.json", "iq.json"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    os.link("x.bin", "link.json")
    fields = {"core:datatype": "cu8", "core:dataset": "iq.json"}
    Path("radio.sigmf-meta").write_text(json.dumps({"global": fields}))


@pytest.mark.parametrize(
    "name",
    ["link.json", "own/../mine.json", "own/lab.json", "store/new.json", "iq.json", "./new.npy"],
)
def test_an_output_that_is_needed_is_refused(name):
    outputs = {"output": "new.npy", "timeline": name}
    with pytest.raises(GpuLabError, match=f"The timeline {name} (would overwrite|is inside)"):
        check_outputs(outputs, ["x.bin", "store", "radio"], "virtual:mine.json")


def test_only_a_profile_that_may_be_in_use_is_protected(monkeypatch):
    check_outputs({"output": "old.json", "timeline": "mine.json"}, ["x.bin"], "virtual")
    monkeypatch.setenv("GPULAB_DEVICE", "virtual:mine.json")
    with pytest.raises(GpuLabError, match=r"overwrite mine\.json"):
        check_outputs({"output": None, "timeline": "mine.json"}, [], None)
