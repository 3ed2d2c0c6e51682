"""How close the model comes on Numba kernels as learners write them. Needs a GPU.

    python benchmarks/kernel_accuracy.py

Each kernel is traced on the GPU, and in a dry run on a virtual GPU with that card's
profile. Run `gpulab calibrate` first if gpulab ships no profile of the card.
"""

import statistics

from sample_kernels import cases

import gpulab


def main() -> None:
    with gpulab.use("cuda") as device:
        print(f"measured on {device.name}, predicted for {device.profile.name}")
        ratios = []
        for label, kernel, grid, block, args in cases():
            kernel[grid, block](*args)
            with gpulab.trace() as measured:
                for _ in range(5):
                    kernel[grid, block](*args)
            with gpulab.trace(dry_run=True) as predicted:
                kernel[grid, block](*args)
            seconds = statistics.median(span.seconds for span in measured.spans)
            ratios.append(predicted.seconds / seconds)
            print(f"{label:<36} measured {seconds * 1e6:6.0f} us, model x {ratios[-1]:.2f}")
    error = statistics.median(abs(ratio - 1) for ratio in ratios)
    print(f"median error {error:.0%}; ratios from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
