"""The SAXPY ladder against PyTorch and cuBLAS, in one run on one GPU.

    python benchmarks/saxpy.py [--items N] [--rounds N]

A first sweep picks the best rung and block size. That one choice then races the peers afresh, in
turns, so that neither luck in the sweep nor drift in the card favours it. PyTorch must be
installed. The exit status is 1 if the ratio is under the bar.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from typing import Any

import gpulab
from gpulab import experiments
from gpulab.experiments.bench import Bench, open_bench, require_close
from gpulab.experiments.ladder import RUNGS
from gpulab.experiments.timing import kernel_sample, peak_rate
from gpulab.units import format_rate

BAR = 0.99
A = 0.5


def contestants(bench: Bench, best: dict[str, Any], x: Any, y: Any) -> dict[str, Callable[[], Any]]:
    """Ours and the peers, each as a function that queues y = A * x + y."""
    import torch
    from cupy import cublas

    rung, block_size = RUNGS[best["variant"]], best["block_size"]
    x_torch, y_torch = (torch.as_tensor(array, device="cuda") for array in (x, y))
    return {
        "gpulab": lambda: rung.launch(bench, block_size, A, x, y, y),
        "PyTorch": lambda: y_torch.add_(x_torch, alpha=A),
        "cuBLAS": lambda: cublas.axpy(A, x, y),
    }


def race(bench: Bench, best: dict[str, Any], items: int, rounds: int) -> dict[str, list[float]]:
    """Check each contestant, then time them in turns. Returns their rates."""
    x, y = bench.random(items, 1), bench.random(items, 2)
    field = contestants(bench, best, x, y)
    some = slice(None, None, -101)
    for name, run in field.items():
        expected = A * x[some].get() + y[some].get()
        run()
        require_close(name, y[some].get(), expected)
    rates: dict[str, list[float]] = {name: [] for name in field}
    for _ in range(rounds):
        for name, run in field.items():
            rates[name].append(12 * items / kernel_sample(bench, run))
    return rates


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, default=1 << 28)
    parser.add_argument("--rounds", type=int, default=51)
    options = parser.parse_args()

    with gpulab.use("cuda") as device:
        # Padding would change the job: the peers take any length.
        unpadded = [name for name, rung in RUNGS.items() if not rung.padded]
        ladder = experiments.saxpy(variant=unpadded, items=options.items).sorted_by("seconds")
        print(f"SAXPY of {options.items:,} float32, measured on {device.source}")
        for variant in unpadded:
            row = ladder.where(variant=variant).rows[0]
            print(f"  {variant:16} {format_rate(row['rate']):>11}  blocks of {row['block_size']}")
        best = ladder.rows[0]
        with open_bench() as bench:
            rates, peak = race(bench, best, options.items, options.rounds), peak_rate(bench)

    print(f"{best['variant']} in blocks of {best['block_size']}, {options.rounds} rounds in turns")
    for name, samples in rates.items():
        low, median, high = statistics.quantiles(samples, n=4)
        spread, share = (high - low) / median, median / peak
        print(f"  {name:16} {format_rate(median):>11}  spread {spread:.1%}, {share:.1%} of peak")
    ours, *peers = (statistics.median(samples) for samples in rates.values())
    print(f"Ratio to the faster peer: {ours / max(peers):.4f} (the bar is {BAR})")
    return int(ours / max(peers) < BAR)


if __name__ == "__main__":
    sys.exit(main())
