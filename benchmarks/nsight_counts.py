"""Compares `inspect_kernel` with Nsight Compute's hardware counters. Needs a GPU and `ncu`.

python benchmarks/nsight_counts.py [--save tests/simt/pattern_counters.json]
"""

import argparse
import csv
import json
import subprocess
import sys
import warnings
from pathlib import Path

from numba import cuda

import gpulab

sys.path.insert(0, str(Path(__file__).parents[1]))

METRICS = {
    "global_load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_requests": "smsp__inst_executed_op_shared_ld.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_requests": "smsp__inst_executed_op_shared_st.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}


def launch(patterns: dict) -> None:
    """What `ncu` profiles: each pattern once, in order."""
    warnings.simplefilter("ignore")
    for kernel, grid, block, args in patterns.values():
        kernel[grid, block](*map(cuda.to_device, args))
    cuda.synchronize()


def measure(patterns: dict) -> dict[str, dict[str, int]]:
    options = ["--clock-control", "none", "--csv", "--metrics", ",".join(METRICS.values())]
    command = ["ncu", *options, sys.executable, __file__, "--launch"]
    ncu = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if ncu.returncode:
        sys.exit(f"ncu failed, with status {ncu.returncode}:\n{ncu.stdout[-2000:]}")
    rows = csv.DictReader(line for line in ncu.stdout.splitlines() if line.startswith('"'))
    values = {(int(row["ID"]), row["Metric Name"]): row["Metric Value"] for row in rows}
    return {
        pattern: {name: int(values[n, metric].replace(",", "")) for name, metric in METRICS.items()}
        for n, pattern in enumerate(patterns)
    }


def compare(patterns: dict, measured: dict[str, dict[str, int]]) -> None:
    equal = 0
    for pattern, (kernel, grid, block, args) in patterns.items():
        counts = gpulab.inspect_kernel(kernel, grid, block, *args).counts
        differences = [
            f"{name}: counted {getattr(counts, name)}, measured {value}"
            for name, value in measured[pattern].items()
            if getattr(counts, name) != value
        ]
        equal += not differences
        print(f"{pattern:32}{'; '.join(differences) or 'equal'}")
    print(f"{equal} of {len(patterns)} are equal in all {len(METRICS)} counters.")


def main() -> None:
    from tests.simt.patterns import PATTERNS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="write the measured counters to this file")
    parser.add_argument("--launch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.launch:
        launch(PATTERNS)
        return
    measured = measure(PATTERNS)
    name = cuda.get_current_device().name
    record = {
        "version": 1,
        "device": name.decode() if isinstance(name, bytes) else name,
        "method": "benchmarks/nsight_counts.py: Nsight Compute, --clock-control none",
        "metrics": METRICS,
        "kernels": measured,
    }
    if options.save:
        options.save.write_text(json.dumps(record, indent=1) + "\n")
    print(f"Measured on {record['device']}")
    compare(PATTERNS, measured)


if __name__ == "__main__":
    main()
