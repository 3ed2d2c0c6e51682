"""The pages on files and on the command line are true."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from gpulab.cli import gpulab as commands

DOCS = Path(__file__).parents[2] / "docs"


def samples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return "".join(found)


def test_the_shell_samples_run(cli):
    for program, *args in map(shlex.split, samples("cli.md", "sh").splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *args], check=True)
        else:
            assert (program, cli(*args).status) == ("gpulab", 0), args


def test_the_python_samples_run(cli, device):
    Path("sample.py").write_text(samples("files.md", "python"))
    runpy.run_path("sample.py")
    assert Path("ocean.npy").exists()


def test_every_flag_is_described():
    page = (DOCS / "cli.md").read_text("utf-8")
    for name in ("lab", "progress", "run", "doctor", "calibrate"):
        flags = {flag for option in commands.commands[name].params for flag in option.opts}
        assert not [flag for flag in flags if flag.startswith("--") and f"`{flag}`" not in page]
