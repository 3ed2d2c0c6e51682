import os
import shutil

import numpy as np
import pytest

from gpulab.engine.sources import SourceOptions, fingerprint, open_source
from tests.engine.sources.samples import write

ITEMS = np.arange(100_000.0)


def of(source, **options):
    with open_source(source, SourceOptions(dtype="f8", **options)) as opened:
        return fingerprint(opened)


@pytest.mark.parametrize(
    "form", [str, lambda path: [path, path], lambda path: np.memmap(path, "f8", "r")]
)
def test_a_file_is_known_by_its_size_time_and_samples_but_not_its_name(tmp_path, form):
    path = write(tmp_path / "x", ITEMS)
    before, times = of(form(path)), (0, path.stat().st_mtime_ns)
    assert of(form(shutil.copy2(path, tmp_path / "moved"))) == before
    assert of(form(path), count=5) != before
    assert of(form(path), channels=2, channel=0) != of(form(path), channels=2, channel=1)
    os.utime(other := write(tmp_path / "other", -ITEMS), ns=times)
    assert of(form(other)) != before
    os.utime(path, (1, 1))
    assert of(form(path)) != before


def test_an_array_that_may_be_edited_is_read_whole(tmp_path):
    for array in (ITEMS.copy(), np.memmap(write(tmp_path / "x", ITEMS), "f8", "c")):
        assert of(array) == of(ITEMS)
        array[77_777] = 0
        assert of(array) != of(ITEMS)
