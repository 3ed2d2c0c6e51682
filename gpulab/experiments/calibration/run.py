"""A whole calibration, step by step."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace

from gpulab.devices.current import use
from gpulab.experiments.calibration.bench import Bench
from gpulab.experiments.calibration.compute import measure_compute
from gpulab.experiments.calibration.host import measure_host
from gpulab.experiments.calibration.link import measure_link
from gpulab.profiles.profile import Gpu, Profile

Progress = Callable[[str], object]


def calibrate(
    name: str | None = None, progress: Progress = lambda step: None, recordings: bool = True
) -> Profile:
    """Measure the GPU, which should be otherwise idle. Nothing is saved.

    `name` defaults to one made from the card's, such as "h200". `progress` is told of each step as
    it begins. With `recordings`, the lab experiments run too, which takes most of the time.
    """
    with use("cuda") as device:
        gpu = _describe_gpu()
        profile = _measure(Bench(device), name or short_name(gpu.name), gpu, progress)
        if not recordings:
            return profile
        from gpulab.experiments.recordings import record_all

        return replace(profile, recordings=record_all(progress))


def short_name(gpu_name: str) -> str:
    """`rtx-4090` for an NVIDIA GeForce RTX 4090, and `h100` for an NVIDIA H100 80GB HBM3."""
    words = re.findall(r"[a-z0-9]+", gpu_name.lower())
    filler = re.compile(r"nvidia|geforce|tesla|gpu|\d+gb|hbm\w*")
    return "-".join(word for word in words if not filler.fullmatch(word)) or "gpu"


def _measure(bench: Bench, name: str, gpu: Gpu, progress: Progress) -> Profile:
    progress("kernels")
    compute = measure_compute(bench, gpu)
    progress("copies")
    link = measure_link(bench, compute.kernel_seconds)
    progress("calls and files")
    host = measure_host(bench)
    return Profile(name, gpu, link, host, compute, calibrated=datetime.date.today().isoformat())


def _describe_gpu() -> Gpu:
    from cupy.cuda import runtime

    facts = runtime.getDeviceProperties(runtime.getDevice())
    return Gpu(
        name=facts["name"].decode(),
        compute_capability=(facts["major"], facts["minor"]),
        multiprocessors=facts["multiProcessorCount"],
        memory_bytes=facts["totalGlobalMem"],
        l2_bytes=facts["l2CacheSize"],
        copy_engines=max(1, facts["asyncEngineCount"]),
        threads_per_multiprocessor=facts["maxThreadsPerMultiProcessor"],
        blocks_per_multiprocessor=facts["maxBlocksPerMultiProcessor"],
        shared_bytes_per_multiprocessor=facts["sharedMemPerMultiprocessor"],
    )
