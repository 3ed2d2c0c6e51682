import numpy as np
import pytest

from gpulab import GpuLabWarning, load
from gpulab.engine.sources.byte_order import looks_swapped
from tests.engine.sources.samples import write

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("virtual")]

# Data of these kinds must be recognised when swapped.
ORDINARY = {
    "normal": lambda r, n: r.normal(size=n),
    "uniform": lambda r, n: r.random(n),
    "counts": lambda r, n: np.arange(n),
    "ones": lambda r, n: np.ones(n),
    "mask": lambda r, n: r.integers(0, 2, n),
    "near twenty": lambda r, n: 20 + r.normal(size=n) / 100,
    "depths in half metres": lambda r, n: -r.integers(0, 10400, n) / 2,
    "sine": lambda r, n: np.sin(np.arange(n) / 7),
    "mostly land": lambda r, n: r.normal(size=n) * (r.random(n) < 0.1),
    "fill values": lambda r, n: np.where(r.random(n) < 0.7, 9.96921e36, r.normal(size=n)),
    "gaps": lambda r, n: np.where(r.random(n) < 0.5, np.nan, r.normal(size=n)),
    "fluxes": lambda r, n: r.lognormal(size=n) * 1e-26,
    "masses": lambda r, n: r.lognormal(size=n) * 2e33,
    "widened": lambda r, n: r.normal(size=n).astype("f4"),
    "two decimals": lambda r, n: r.normal(15, 5, n).round(2),
}
# These are sound too, and as strange as we could think of.
STRANGE = {
    "zeros": lambda r, n: np.zeros(n),
    "no numbers": lambda r, n: r.choice([np.nan, np.inf, -np.inf, 0, -0.0], n),
    "every scale": lambda r, n: 10 ** r.uniform(-44, 38, n),
    "every double": lambda r, n: 10 ** r.uniform(-320, 308, n),
    "powers of two": lambda r, n: 2.0 ** r.integers(-149, 127, n),
    "powers of ten": lambda r, n: 10.0 ** r.integers(-45, 39, n),
    "halving": lambda r, n: r.random() * 0.5 ** (np.arange(n) % 160),
    "decay": lambda r, n: np.exp(-np.arange(n) * r.random()),
    "bell tails": lambda r, n: np.exp(-(np.linspace(-30, 30, n) ** 2)),
    "subnormal": lambda r, n: r.random(n) * 1e-39,
    "subnormal doubles": lambda r, n: r.random(n) * 1e-310,
    "smallest steps": lambda r, n: np.arange(n) * 1.4e-45,
    "constant": lambda r, n: np.full(n, 10 ** r.uniform(-38, 38)),
    "a few levels": lambda r, n: r.choice(10 ** r.uniform(-38, 38, r.integers(2, 30)), n),
    "short mantissas": lambda r, n: r.integers(128, 256, n) * 2.0 ** r.integers(-120, 120, n),
    "heavy tails": lambda r, n: r.standard_cauchy(n) ** 9,
    "noise bits": lambda r, n: r.integers(0, 2**32, n, "u4").view("f4"),
}


@pytest.mark.parametrize("kind", ORDINARY | STRANGE)
def test_sound_data_never_looks_swapped(kind):
    random = np.random.default_rng(1)
    for dtype in ("<f2", "<f4", ">f4", "<f8", ">f8"):
        for count in [1, 2, 3, 5, 16, 17, 20, 24, 50, 300, 4096] * 4:
            with np.errstate(all="ignore"):
                values = (ORDINARY | STRANGE)[kind](random, count).astype(dtype)
            assert not looks_swapped(values), values


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("dtype", [">f4", ">f8", "<f4", ">c8"])
def test_the_wrong_order_is_warned_of_with_the_right_dtype(tmp_path, kind, dtype):
    values = ORDINARY[kind](np.random.default_rng(2), 50_000).astype(dtype)
    path = write(tmp_path / "x.bin", values)
    with pytest.warns(GpuLabWarning, match=f'look wrong.*look right.*--dtype "{dtype}"'):
        load(path, dtype=values.dtype.newbyteorder())
    load(path, dtype=dtype)


def test_data_far_into_a_file_are_sampled(tmp_path):
    values = np.random.default_rng(3).normal(size=100_000).astype(">f4")
    values[:80_000] = 0
    with pytest.warns(GpuLabWarning, match="probably big-endian"):
        load(write(tmp_path / "x.bin", values), dtype="<f4")


def test_a_single_swapped_one_and_a_memmap(tmp_path):
    path = write(tmp_path / "x.bin", bytes.fromhex("3f800000"))
    with pytest.warns(GpuLabWarning, match=r"look right \(1\)"):
        load(path, dtype="<f4")
    with pytest.warns(GpuLabWarning, match='map it with dtype=">f4"'):
        load(np.memmap(path, "<f4", "r"))
