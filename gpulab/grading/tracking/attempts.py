"""The file beside an exercise that records how each run of a check ended."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.saving import write_whole

PROGRESS_FILE = ".gpulab-progress.json"
VERSION = 1

_MOST_KEPT = 20
"""For each test. An answer that is changed back finds its earlier result."""


@dataclass(frozen=True)
class Attempt:
    test: str
    fingerprint: str
    passed: bool
    time: float
    """Seconds since 1970."""


def read_attempts(folder: Path) -> list[Attempt]:
    """The attempts, oldest first. A damaged file holds none: running the checks mends it."""
    try:
        saved = json.loads((folder / PROGRESS_FILE).read_bytes())
        if saved["version"] > VERSION:
            raise GpuLabError(
                f"{folder / PROGRESS_FILE} is from a newer gpulab. Update gpulab, or delete that "
                "file and run the checks again."
            )
        return [
            Attempt(each["test"], each["fingerprint"], each["passed"] is True, float(each["time"]))
            for each in saved["attempts"]
        ]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []


def add_attempt(folder: Path, attempt: Attempt) -> None:
    earlier = [each for each in read_attempts(folder) if each.fingerprint != attempt.fingerprint]
    others = [each for each in earlier if each.test != attempt.test]
    same = [*(each for each in earlier if each.test == attempt.test), attempt][-_MOST_KEPT:]
    saved = {"version": VERSION, "attempts": [asdict(each) for each in others + same]}
    write_whole(folder / PROGRESS_FILE, json.dumps(saved, indent=1).encode())
