"""The memory and CPU time that each lesson and exercise takes of a hub, on the virtual GPU.

python -m benchmarks.hub_seats
"""

import os
import tempfile
import threading
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

from gpulab.units import format_size
from hub.cap_memory import held_bytes

ROOT = Path(__file__).parents[1]
AS_ON_THE_HUB = {"GPULAB_DEVICE": "virtual", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run(path, folder):
    """The kernel's memory at its peak and at the end, as the hub's cap counts it, and its CPU."""
    client = NotebookClient(nbformat.read(path, as_version=4))
    with client.setup_kernel(cwd=folder, env=os.environ | AS_ON_THE_HUB):
        kernel, samples, done = psutil.Process(client.km.provisioner.pid), [], threading.Event()

        def sample():
            while not done.wait(0.02):
                samples.append(held_bytes(kernel))

        threading.Thread(target=sample, daemon=True).start()
        for index, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, index)
        done.set()
        return max(samples), held_bytes(kernel), sum(kernel.cpu_times()[:4])


def main():
    print(f"{'Measured':<32}{'peak':>11}{'at the end':>12}{'CPU':>8}")
    for path in sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("solutions/[!.]*/*.ipynb")]):
        with tempfile.TemporaryDirectory() as folder:
            peak, end, cpu = run(path, folder)
        name = f"{path.relative_to(ROOT).parts[0]}/{path.stem}"
        print(f"{name:<32}{format_size(peak):>11}{format_size(end):>12}{cpu:6.1f} s", flush=True)


if __name__ == "__main__":
    main()
