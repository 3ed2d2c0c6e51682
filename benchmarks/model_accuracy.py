"""How close the model comes: calibrate, then predict pipelines and measure them. Needs a GPU.

    python benchmarks/model_accuracy.py [--seed 1] [--count 60] [--json results.json]

Calibration runs none of these pipelines. Each is measured twice, untraced, as a median of 15 runs.
The first median is the truth; its distance from the second is the run-to-run noise.
"""

import argparse
import json
import random
import statistics
from dataclasses import asdict
from pathlib import Path

import numpy as np

import gpulab
from gpulab.experiments.calibration import calibrate
from gpulab.experiments.pipeline import Pipeline, PipelineSettings, predict
from gpulab.units import KiB, MiB, format_size

RUNS = 15
LARGEST_FILE_BYTES = 256 * MiB


def draw(rng: random.Random) -> PipelineSettings:
    """Chunks from 64 KiB to 64 MiB, and kernels from free to four times an H200's upload."""
    chunk_bytes = int(64 * KiB * 2 ** rng.uniform(0, 10)) // 4096 * 4096
    pinned = rng.random() < 0.75
    most_bytes = LARGEST_FILE_BYTES if pinned else LARGEST_FILE_BYTES // 2
    return PipelineSettings(
        file_bytes=min(int(chunk_bytes * 2 ** rng.uniform(2, 9)), most_bytes),
        chunk_bytes=chunk_bytes,
        streams=rng.choice([1, 2, 3, 4, 6, 8]),
        block_size=rng.choice([32, 64, 128, 256, 512, 1024]),
        kernel_rounds=rng.choice([1, 100, 500, 1000, 2000, 4000, 8000]),
        pinned=pinned,
        issue_order=rng.choice(["depth", "breadth"]),
    )


def measure_all(cases: list[PipelineSettings], device) -> list[float]:
    """The median time of each case."""
    count = LARGEST_FILE_BYTES // 4
    memory = {True: device.allocate_pinned(count, np.float32), False: np.empty(count, np.float32)}
    for data in memory.values():
        data[:] = 0
    pipelines = [Pipeline(case, device, memory[case.pinned]) for case in cases]
    times = [[] for _ in cases]
    # A host's speed drifts, so the cases take turns. Each timed run follows one that warms up.
    for _ in range(RUNS):
        for pipeline, runs in zip(pipelines, times, strict=True):
            pipeline.run()
            runs.append(pipeline.run())
    return [statistics.median(runs) for runs in times]


def describe(case: PipelineSettings) -> str:
    return (
        f"{format_size(case.file_bytes):>10} / {format_size(case.chunk_bytes):>9}, "
        f"{case.streams} streams, block {case.block_size:>4}, {case.kernel_rounds:>4} rounds, "
        f"{'pinned' if case.pinned else 'pageable':>8}, {case.issue_order:>7}"
    )


def summarise(label: str, values: list[float], truths: list[float]) -> None:
    errors = np.abs(np.divide(values, truths) - 1)
    print(
        f"{label}: median {np.median(errors):.1%}, nine in ten within "
        f"{np.quantile(errors, 0.9, method='higher'):.1%}, worst {errors.max():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--json", type=Path, help="keep the profile and every time here")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    cases = [draw(rng) for _ in range(options.count)]
    profile = calibrate(recordings=False)
    # The host's clock also sees the way to the first span, and back from the last.
    predicted = [predict(case, profile).seconds + profile.link.latency_seconds for case in cases]
    with gpulab.use("cuda") as device:
        measured, again = measure_all(cases, device), measure_all(cases, device)
    for case, guess, truth in zip(cases, predicted, measured, strict=True):
        print(f"{describe(case)}: measured {truth * 1e3:7.2f} ms, model {guess / truth - 1:+6.1%}")
    print(f"{profile.gpu.name}, {len(cases)} pipelines, seed {options.seed}")
    summarise("error of the model", predicted, measured)
    summarise("run-to-run noise", again, measured)
    if options.json:
        rows = zip(map(asdict, cases), predicted, measured, again, strict=True)
        options.json.write_text(json.dumps({"profile": asdict(profile), "runs": list(rows)}))


if __name__ == "__main__":
    main()
