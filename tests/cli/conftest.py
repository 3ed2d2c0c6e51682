import json
import warnings
from dataclasses import dataclass

import pytest

from gpulab.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"JSON has no {name}"))

    def refusal(self, status=1):
        """The one line that a refusal is."""
        assert (self.status, self.out) == (status, "")
        [line] = self.err.splitlines()
        assert line.startswith("Error: ")
        return line


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `gpulab` in this process, with an empty folder as both its home and its place."""
    monkeypatch.chdir(tmp_path)
    for variable in ("GPULAB_DEVICE", "GPULAB_PROFILES"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))

    def run(*args):
        capsys.readouterr()
        litter = warnings.catch_warnings(action="ignore", category=ResourceWarning)
        with pytest.raises(SystemExit) as end, litter:
            main([str(arg) for arg in args])
        return Outcome(end.value.code, *capsys.readouterr())

    return run
