import numpy as np
import pytest

from gpulab import GpuLabError
from gpulab.units import format_rate, format_seconds, format_size, parse_size


@pytest.mark.parametrize(
    ("typed", "nbytes"),
    [
        ("4MiB", 4 << 20),
        ("4 mib", 4 << 20),
        ("4 mb", 4_000_000),
        ("4M", 4_000_000),
        ("0.5 GiB", 1 << 29),
        ("8.2 MB", 8_200_000),
        ("1e6", 1_000_000),
        (" 8_000 bytes ", 8000),
        (1e6, 1_000_000),
        (np.int64(199), 199),
        (0, 0),
    ],
)
def test_sizes_as_people_type_them(typed, nbytes):
    assert parse_size(typed) == nbytes


@pytest.mark.parametrize("typed", ["", "MiB", "4 XB", "1,5M", "-1", -1, np.nan, np.inf, True, None])
def test_what_is_no_size(typed):
    with pytest.raises(GpuLabError, match=r"chunk_size is .* such as '4MiB'"):
        parse_size(typed, "chunk_size")


def test_figures_as_people_read_them():
    assert [*map(format_size, (199, 4 << 20, 3 << 29))] == ["199 B", "4 MiB", "1.5 GiB"]
    times = [*map(format_seconds, (850e-6, 0.0123, 0.9999, 1234))]
    assert times == ["850 µs", "12.3 ms", "1 s", "1,234 s"]
    assert [*map(format_rate, (45.2e9, 4238e9))] == ["45.2 GB/s", "4,238 GB/s"]
