"""What following `report.explain()` gains: eight faulty kernels, each with its advice applied.

    python -m benchmarks.kernel_advice  # with no GPU, the predictions alone

"Promised" is the gain that the advice states. "Predicted" and "measured" compare the two kernels.
"""

import sys
from dataclasses import replace

import gpulab
from benchmarks.classroom_kernels import cases
from benchmarks.classroom_kernels.case import Case, at_most, per_item
from benchmarks.kernel_accuracy import measure
from gpulab.devices.current import current
from gpulab.schedule.kernel_advice import advise
from gpulab.simt import Report

_CASES = {case.name: case for case in cases("open")}
_SAXPY = _CASES["saxpy_one_item"]
_SHORT_SAXPY = replace(_SAXPY, job=replace(_SAXPY.job, size=2**18))

PAIRS: dict[str, tuple[Case, Case]] = {
    "uncoalesced access": (_CASES["jacobi_down_columns"], _CASES["jacobi_along_rows"]),
    "bank conflicts": (_CASES["transpose_tiled"], _CASES["transpose_padded"]),
    "divergence": (_CASES["branch_by_lane"], _CASES["branch_by_warp"]),
    "atomic contention": (_CASES["sum_atomic"], _CASES["sum_shuffle"]),
    "accidental float64": (_CASES["mandelbrot_float64"], _CASES["mandelbrot_float32"]),
    "too few blocks": (
        _CASES["saxpy_few_blocks"],
        replace(_CASES["saxpy_few_blocks"], geometry=at_most(1056)),
    ),
    "low occupancy": (replace(_SAXPY, geometry=per_item(32)), _SAXPY),
    "idle threads": (replace(_SHORT_SAXPY, geometry=lambda items: (items, 256)), _SHORT_SAXPY),
}
"""By diagnosis: a kernel that has the fault, and one that follows the advice."""


def inspect(pair: tuple[Case, Case]) -> list[Report]:
    """The reports of both at full size, from a sample of their blocks."""
    job = pair[0].job
    arguments = job.arguments(job.size)
    with gpulab.trace(dry_run=True):
        return [
            gpulab.inspect_kernel(case.kernel, *case.geometry(job.size), *arguments)
            for case in pair
        ]


def main() -> None:
    device, failures = current(), 0
    on_gpu = device.kind == "cuda"
    print(f"Predicted for {device.profile.name}" + f", measured on {device.name}" * on_gpu)
    print(f"{'fault':<20}{'promised':>10}{'predicted':>10}{'measured':>10}  advice afterwards")
    for cause, pair in PAIRS.items():
        faulty, mended = inspect(pair)
        before, after = (advise(report.work, report.profile) for report in (faulty, mended))
        first, second = (advice.fault.cause if advice else "none" for advice in (before, after))
        measured = f"{measure(pair[0]) / measure(pair[1]):.2f}" if on_gpu else "-"
        print(
            f"{cause:<20}{before.gain if before else 1:10.2f}"
            f"{faulty.seconds / mended.seconds:10.2f}{measured:>10}  {second}"
            + f" (WRONG: the faulty kernel got {first})"
            * (first != cause),
            flush=True,
        )
        failures += first != cause or second == cause
    if failures:
        sys.exit(f"{failures} of the diagnoses were wrong.")


if __name__ == "__main__":
    main()
