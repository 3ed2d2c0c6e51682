"""A learner's own copy of the lessons and exercises, kept up to date without losing an edit."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpulab.errors import GpuLabError
from gpulab.saving import write_whole

PARTS = ("notebooks", "exercises")
LEDGER = ".gpulab-course.json"
"""The hash of each file as it was last delivered: a file that differs from it has been edited."""
LEDGER_VERSION = 1

_PACKAGE = Path(__file__).parents[1]


def is_checkout() -> bool:
    return not (_PACKAGE / "course").is_dir()


def origin() -> Path:
    """The folder that holds the parts: in the package for a wheel, beside it for a checkout."""
    folder = _PACKAGE.parent if is_checkout() else _PACKAGE / "course"
    if not (folder / PARTS[0]).is_dir():
        raise GpuLabError(f"There are no lessons in {folder}. Install gpulab again.")
    return folder


def deliver(origin: Path, home: Path) -> list[str]:
    """Bring `home` up to date. Returns what a learner should be told."""
    try:
        delivered, news = _read_ledger(home), []
        for name, content in _files(origin):
            if (old := _former_name(name)) and (message := _rename(home, old, name, delivered)):
                news.append(message)
            if message := _deliver_file(home / name, content, delivered.get(name)):
                news.append(message)
            delivered[name] = _digest(content)
        ledger = {"version": LEDGER_VERSION, "files": delivered}
        write_whole(home / LEDGER, json.dumps(ledger, indent=1).encode())
    except OSError as error:
        raise GpuLabError(
            f"The course cannot be copied to {home} ({error.strerror}: {error.filename}). "
            "Choose another place with --folder."
        ) from error
    return news


def left_behind(home: Path) -> list[str]:
    """What to say of work under a former name in a checkout, whose files are git's to move."""
    names = (path.relative_to(home).as_posix() for path in sorted(home.glob("exercises/*/*.ipynb")))
    return [
        _two_copies(old, name)
        for name in names
        if (old := _former_name(name)) and (home / old).is_file()
    ]


def _former_name(name: str) -> str | None:
    """In gpulab 0.1.0, an exercise had the same file name as its lesson."""
    found = re.fullmatch(r"(exercises/([^/]+)/)exercise_\2\.ipynb", name)
    return found and f"{found[1]}{found[2]}.ipynb"


def _rename(home: Path, old: str, new: str, delivered: dict[str, str]) -> str | None:
    """Move a learner's file to its new name, with its entry in the ledger."""
    if not (home / old).is_file():
        return None
    if os.path.lexists(home / new) and not _holds(home / new, delivered.get(new)):
        return _two_copies(old, new)
    (home / old).replace(home / new)
    delivered[new] = delivered.pop(old, "")
    return (
        f"Renamed your exercise {Path(old).name} to {Path(new).name}, to tell it from the lesson."
    )


def _two_copies(old: str, new: str) -> str:
    return (
        f"Your earlier work is in {old}, and the lessons now open {Path(new).name} beside it. "
        "Either can be handed in. Copy over the answers that you want, and delete the old one."
    )


def _deliver_file(target: Path, content: bytes, last_digest: str | None) -> str | None:
    if not os.path.lexists(target):
        write_whole(target, content)
        return None
    if last_digest == _digest(content) or _holds(target, _digest(content)):
        return None
    if _holds(target, last_digest):
        write_whole(target, content)
        return f"Updated {target.name}, which you had not changed."
    marks = (f"_corrected_{n}" if n > 1 else "_corrected" for n in itertools.count(1))
    places = (target.with_stem(target.stem + mark) for mark in marks)
    beside = next(p for p in places if not os.path.lexists(p) or _holds(p, _digest(content)))
    write_whole(beside, content)
    return f"Kept your {target.name}; the corrected one is beside it, as {beside.name}."


def _files(origin: Path) -> Iterator[tuple[str, bytes]]:
    for part in (*PARTS, "docs"):  # The lessons link to the docs.
        for path in sorted((origin / part).rglob("*")):
            name = path.relative_to(origin)
            litter = any(step.startswith((".", "__pycache__")) for step in name.parts)
            if path.is_file() and not litter:
                yield name.as_posix(), path.read_bytes()


def _read_ledger(home: Path) -> dict[str, str]:
    """Without a ledger that can be trusted, every file that differs counts as edited."""
    try:
        ledger = json.loads((home / LEDGER).read_bytes())
        return dict(ledger["files"]) if ledger["version"] == LEDGER_VERSION else {}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _holds(path: Path, digest: str | None) -> bool:
    return path.is_file() and _digest(path.read_bytes()) == digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
