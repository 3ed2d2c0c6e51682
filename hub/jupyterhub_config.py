"""A class on one Linux server, for the group `gpulab`. See docs/jupyterhub.md."""

import os
import sys
from pathlib import Path

import psutil

from gpulab.units import GiB

MEMORY = 2 * GiB
"""For each learner, all of their kernels together."""
GPU_MEMORY = None
"""None gives everyone the virtual GPU. A size such as "2GiB" shares the real one."""

here, programs = Path(__file__).resolve().parent, str(Path(sys.executable).parent)
c = globals()["c"]  # JupyterHub runs this file with its settings in `c`.

c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.ConfigurableHTTPProxy.command = [f"{programs}/node", f"{programs}/configurable-http-proxy"]
c.PAMAuthenticator.allowed_groups = {"gpulab"}

c.Spawner.cmd = [f"{programs}/jupyterhub-singleuser"]
# Every notebook that was ever opened keeps its kernel, and they all count against the cap.
c.Spawner.args = ["--MappingKernelManager.cull_idle_timeout=1800"]
c.Spawner.environment = {
    "PATH": os.pathsep.join([programs, "/usr/local/bin", "/usr/bin", "/bin"]),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
if GPU_MEMORY is None:
    c.Spawner.environment |= {"GPULAB_DEVICE": "virtual", "CUDA_VISIBLE_DEVICES": ""}
else:
    c.Spawner.environment |= {"GPULAB_DEVICE": "cuda", "GPULAB_MEMORY_LIMIT": GPU_MEMORY}

# JupyterHub's own `mem_limit` is only advice to its default spawner, which ignores it.
c.JupyterHub.services = [
    {"name": "cap", "command": [sys.executable, str(here / "cap_memory.py"), "gpulab", str(MEMORY)]}
]
c.JupyterHub.active_server_limit = max(1, (psutil.virtual_memory().total - 2 * GiB) // MEMORY)
