"""The parts of the JupyterHub recipe that need neither root nor JupyterHub."""

import runpy
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from traitlets.config import Config

from gpulab.units import MiB

HUB = Path(__file__).parents[3] / "hub"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The hub's recipe is for Linux.")


def test_a_learners_kernels_are_capped_together_and_the_largest_goes():
    from hub.cap_memory import enforce

    code = "import sys; held = b'1' * (int(sys.argv[1]) << 20); print(flush=True); input()"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    small, large = (psutil.Popen([sys.executable, "-c", code, n], **pipes) for n in ("40", "60"))
    with small, large:
        assert small.stdout.readline() == large.stdout.readline() == b"\n"
        assert enforce([small, large], 150 * MiB) is None
        assert enforce([small, large], 90 * MiB) is large
        assert enforce([small, large], 90 * MiB) is None
        small.communicate(b"\n")
    assert (small.returncode, large.wait()) == (0, -9)


def test_the_hub_gives_the_virtual_gpu_until_a_budget_is_set(tmp_path):
    def settings(text):
        (tmp_path / "config.py").write_text(text)
        return runpy.run_path(str(tmp_path / "config.py"), {"c": Config()})["c"]

    text = (HUB / "jupyterhub_config.py").read_text()
    assert settings(text).Spawner.environment["GPULAB_DEVICE"] == "virtual"
    shared = settings(text.replace("GPU_MEMORY = None", "GPU_MEMORY = '1GiB'")).Spawner.environment
    assert (shared["GPULAB_DEVICE"], shared["GPULAB_MEMORY_LIMIT"]) == ("cuda", "1GiB")
    assert "CUDA_VISIBLE_DEVICES" not in shared
