"""Reads the files in a folder or a zip. A zip is read in place, so it can write nothing."""

import io
import os
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from nbformat import NotebookNode
from nbgrader.utils import parse_utc

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.steps.reading import read_notebook
from gpulab.grading.tracking.attempts import PROGRESS_FILE
from gpulab.units import MiB, format_size

TIMESTAMP_FILE = "timestamp.txt"
MAX_BYTES = 100 * MiB
MAX_FILES = 5000
"""In a student's zip, with all the zips inside it."""
_MAX_DEPTH = 3
_LITTER = {
    *("__MACOSX", "__pycache__", ".DS_Store", "Thumbs.db", "desktop.ini"),
    *(".git", ".venv", PROGRESS_FILE),
}
# What zipfile lets through for a damaged or encrypted archive.
_FAULTS = (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Upload:
    """A file that was handed in, read as a notebook if it is one."""

    parts: Parts
    """Its path from the top, in which a zip counts as a folder."""
    modified: float = 0
    notebook: NotebookNode | None = None
    fault: str | None = None
    """Why something that might have been a notebook cannot be read."""
    stamp: datetime | None = None
    """When the files beside it were handed in, if it is nbgrader's record of that."""

    @property
    def name(self) -> str:
        return "/".join(self.parts)


def uploads(top: Path) -> list[Upload]:
    if top.is_dir():
        return list(_folder(top, ()))
    if not top.exists():
        raise GpuLabError(f"There is no {top}. Name the folder or zip that has the submissions.")
    try:
        with zipfile.ZipFile(top) as archive:
            return list(_archive(archive, (), 1))
    except _FAULTS as error:
        raise GpuLabError(
            f"{top} is neither a folder nor a whole zip ({error}). Download it again, or put the "
            "submissions in a folder."
        ) from error


def _folder(folder: Path, above: Parts) -> Iterator[Upload]:
    for path in sorted(folder.iterdir()):
        parts = (*above, _text(os.fsencode(path.name)))
        if _is_litter(parts):
            continue
        try:
            if path.is_symlink():  # It could point at a solution, or at a classmate's work.
                yield Upload(parts, fault="it is a link, and links are not followed")
            elif path.is_dir():
                yield from list(_folder(path, parts)) or [Upload((*parts, ""))]
            else:
                yield from _file(parts, path.stat().st_mtime, partial(io.FileIO, path), 0)
        except OSError as error:
            yield Upload(parts, fault=f"it cannot be read ({error.strerror})")


def _archive(archive: zipfile.ZipFile, above: Parts, depth: int) -> Iterator[Upload]:
    for member in archive.infolist():
        # Many programs write UTF-8 names without the flag that says so, which zipfile goes by.
        stored = member.filename.encode("utf-8" if member.flag_bits & 0x800 else "cp437", "replace")
        steps = _text(stored.replace(b"\\", b"/")).split("/")
        parts = (*above, *(step for step in steps if step not in ("", ".", "..")))
        if parts == above or _is_litter(parts):
            continue
        if not steps[-1]:
            yield Upload((*parts, ""))
        else:
            modified = time.mktime((*member.date_time, 0, 0, -1))
            yield from _file(parts, modified, partial(archive.open, member), depth)


def _file(
    parts: Parts, modified: float, open_: Callable[[], IO[bytes]], depth: int
) -> list[Upload]:
    name = parts[-1].lower()
    try:
        if name.endswith(".zip"):
            return _nested(parts, open_, depth + 1)
        if name == TIMESTAMP_FILE:
            return [Upload(parts, modified, stamp=parse_utc(_read(open_).decode().strip()))]
        # Browsers add `.txt` or `.json` to a notebook, and students drop its ending.
        if ".ipynb" in name or _starts_as_a_notebook(open_):
            return [Upload(parts, modified, read_notebook(_read(open_)))]
        return [Upload(parts, modified)]
    except GpuLabError as error:
        return [Upload(parts, modified, fault=str(error))]
    except _FAULTS as error:
        return [Upload(parts, modified, fault=f"it cannot be read ({error})")]


def _nested(parts: Parts, open_: Callable[[], IO[bytes]], depth: int) -> list[Upload]:
    if depth > _MAX_DEPTH:
        raise GpuLabError("it is too many zips deep")
    with (
        open_() if depth == 1 else io.BytesIO(_read(open_)) as file,
        zipfile.ZipFile(file) as inner,
    ):
        found = []
        for upload in _archive(inner, parts, depth):
            found.append(upload)
            if len(found) > MAX_FILES:
                raise GpuLabError(f"it holds more than {MAX_FILES} files")
        return found or [Upload(parts)]


def _starts_as_a_notebook(open_: Callable[[], IO[bytes]]) -> bool:
    with open_() as file:
        start = file.read(200).decode("utf-8-sig", "replace")
    return start.lstrip().startswith("{") and ('"cells"' in start or '"nbformat"' in start)


def _read(open_: Callable[[], IO[bytes]]) -> bytes:
    with open_() as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise GpuLabError(f"it is larger than {format_size(MAX_BYTES)}")
    return content


def _is_litter(parts: Parts) -> bool:
    return parts[-1].startswith("._") or not _LITTER.isdisjoint(parts)


def _text(name: bytes) -> str:
    """macOS stores an accent apart from its letter, so names are brought to one form."""
    return unicodedata.normalize("NFC", name.decode(errors="backslashreplace"))
