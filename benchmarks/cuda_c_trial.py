"""CUDA C on the virtual GPU, against a real one: results, verdicts on bugs, and times.

    python -m benchmarks.cuda_c_trial record  # needs a GPU, and rewrites the recordings
    python -m benchmarks.cuda_c_trial results
    GPULAB_COMPILER=clang python -m benchmarks.cuda_c_trial bugs --only shared

The other comparisons are `random` and `times`.
"""

import argparse
import functools
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import gpulab
from benchmarks import cuda_c_random, cuda_c_sanitizer, kernel_accuracy
from benchmarks.cuda_c_course import CASES, bugs
from benchmarks.cuda_c_course.case import Case
from benchmarks.kernel_accuracy import Comparison, for_each, summarise

FOLDER = Path(bugs.__file__).parent
VERSION = 1
SEEDS = 200
WORDS = {
    bugs.ASSERTION: r"[Aa]ssert",
    bugs.MISALIGNED: r"misaligned|not aligned|multiple of",
    bugs.UNINITIALISED: r"no thread of its block has written",
    bugs.BOUNDS: r"out of bounds|outside|past the end|before the start",
    bugs.BARRIER: r"barrier|syncthreads",
}


class MismatchError(Exception):
    """The virtual GPU did not do what the real one did."""


@functools.cache
def recorded() -> dict:
    return json.loads((FOLDER / "h100.json").read_text())


def check_result(name: str) -> str:
    """Run a right kernel on the current device, and compare with the recorded result."""
    result = CASES[name].run()
    with np.load(FOLDER / "h100.npz") as results:
        expected = results[name]
    if result.shape != expected.shape:
        raise MismatchError(f"{result} is not {expected}")
    if wrong := np.argwhere(~CASES[name].job.agree(result, expected)).tolist():
        at = tuple(wrong[0])
        raise MismatchError(f"{len(wrong)} items differ: {at} is {result[at]}, not {expected[at]}")
    return "the same bits" if np.array_equal(result, expected) else "the same to rounding"


def check_bug(name: str) -> str:
    """Run a planted bug, and require an error of its kind at one of its lines."""
    bug, verdict = bugs.BUGS[name], recorded()["sanitizer"].get(name)
    theirs = "not run" if verdict is None else ", ".join(verdict) or "nothing"
    if name in bugs.FLAGGED:
        size = bug.case.job.small_size
        launch = bug.case.compile(), *bug.case.geometry(size), *bug.case.prepare(size)[0]
        lines = {flag.line.number for flag in gpulab.inspect_kernel(*launch).flags}
        if lines.isdisjoint(bug.lines):
            raise MismatchError(f"no flag at {bug.lines}; compute-sanitizer: {theirs}")
        return f"only a flag at line {min(lines)}; compute-sanitizer: {theirs}"
    try:
        bug.case.run()
    except (gpulab.KernelError, gpulab.RaceError) as error:
        kinds = (kind for kind, words in WORDS.items() if re.search(words, str(error)))
        kind = bugs.RACE if isinstance(error, gpulab.RaceError) else next(kinds, None)
        if kind not in bug.kinds or not error.line or error.line.number not in bug.lines:
            raise MismatchError(f"not {bug.kinds} at {bug.lines}, but: {error}") from error
        return f"{kind} at line {error.line.number}; compute-sanitizer: {theirs}"
    raise MismatchError(f"no error; compute-sanitizer: {theirs}")


def check_random(seed: str) -> str:
    if cuda_c_random.digest(int(seed)) != recorded()["random"][int(seed)]:
        raise MismatchError("the result differs")
    return "the same bits"


def kernel_seconds(case: Case, repeats: int, dry_run: bool) -> float:
    _, launch = case.prepare(case.job.size)
    with gpulab.trace(dry_run=dry_run) as timeline:
        for _ in range(repeats):
            launch()
    return kernel_accuracy.kernel_seconds(timeline)


def tally(names: list[str], check: Callable[[str], str]) -> int:
    """Print what `check` says of each name, and how many pass. Returns the failures."""
    failures = for_each({name: name for name in names}, check)
    print(f"{len(names) - failures} of {len(names)} pass")
    return failures


def compare_times(names: list[str]) -> int:
    rows: list[Comparison] = []

    def predict(name: str) -> str:
        predicted = kernel_seconds(CASES[name], repeats=1, dry_run=True)
        rows.append(Comparison(name, CASES[name].job, predicted, recorded()["seconds"][name]))
        return str(rows[-1])

    print(f"{'kernel':<28}{'predicted µs':>14}{'measured µs':>14}{'factor':>9}")
    failures = tally(names, predict)
    if rows:
        summarise(rows)
    return failures


def record() -> None:
    with gpulab.use("cuda") as device:
        timed = {name: case for name, case in CASES.items() if case.job.size}
        figures = {
            "version": VERSION,
            "card": device.name,
            "seconds": {name: kernel_seconds(case, 12, False) for name, case in timed.items()},
            "sanitizer_card": device.name,
            "sanitizer": cuda_c_sanitizer.record(),
            "random_card": device.name,
            "random": [cuda_c_random.digest(seed) for seed in range(SEEDS)],
        }
        results = {name: case.run() for name, case in CASES.items()}
    np.savez_compressed(FOLDER / "h100.npz", **results)
    (FOLDER / "h100.json").write_text(json.dumps(figures, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["record", "results", "bugs", "random", "times"])
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression")
    options = parser.parse_args()
    if options.command == "record":
        return record()
    names, compare = {
        "results": (CASES, functools.partial(tally, check=check_result)),
        "bugs": (bugs.BUGS, functools.partial(tally, check=check_bug)),
        "random": (map(str, range(SEEDS)), functools.partial(tally, check=check_random)),
        "times": (recorded()["seconds"], compare_times),
    }[options.command]
    if not (chosen := [name for name in names if re.search(options.only, name)]):
        parser.error(f"no case of {options.command} matches --only {options.only!r}")
    card = {"bugs": "sanitizer_card", "random": "random_card"}.get(options.command, "card")
    with gpulab.use("virtual:h100"):
        print(f"Against an {recorded()[card]}")
        sys.exit(bool(compare(chosen)))


if __name__ == "__main__":
    main()
