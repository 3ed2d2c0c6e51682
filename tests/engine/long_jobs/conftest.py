import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder and the home folder, both empty."""
    for name in ("work", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    return tmp_path / "work"


@pytest.fixture
def samples(folder):
    """Noise, saved as x.npy. In chunks of 1 KiB that is 40 chunks, the last one short."""
    x = np.random.default_rng(0).normal(size=10_112).astype("f4")
    np.save("x.npy", x)
    return x
