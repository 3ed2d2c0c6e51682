"""Finds each file's student, from the names that a learning platform or a person gave them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, takewhile

from gpulab.grading.classroom.layout import notebook_stems
from gpulab.grading.classroom.platforms import BLACKBOARD, CANVAS, PlatformName, read_name
from gpulab.grading.classroom.uploads import TIMESTAMP_FILE, Parts, Upload

_RECORDS = (TIMESTAMP_FILE, "submission_secret.txt")
"""nbgrader's, in a student's folder."""
_BRIGHTSPACE_INDEX = "index.html"


@dataclass(frozen=True, order=True)
class Student:
    name: str
    id: str = ""
    """The platform's number, which tells namesakes apart."""
    platform: str = field(default="", compare=False)


@dataclass(frozen=True)
class StudentFile:
    """A submitted file, with the student and the attempt that its name gives."""

    upload: Upload
    student: Student | None
    late: bool = False
    handed_in: datetime | None = None
    """In UTC. Only a platform or nbgrader can tell: a file's own time is the student's to set."""
    file_id: int = 0
    routine: bool = False
    """A platform's own record, or a bare folder: it shows only that the student exists."""


def student_files(
    uploads: list[Upload], exercises: Sequence[str], known: Collection[str]
) -> list[StudentFile]:
    """`known` has the names of the folders that the class's students already have."""
    stems = [stem for exercise in exercises for stem in notebook_stems(exercise)]
    names = [_platform_name(upload.parts) for upload in uploads]
    chance = _canvas_by_chance(uploads, names)
    names = [None if name and name[0] in chance else name for name in names]
    title = _blackboard_title([name[1] for name in names if name], known)
    # A file that the instructor added beside a platform's is named as in any other folder.
    above = [name[0] for name in names if name]
    wrapper = _common(above) if above else _wrapper(uploads, stems, known)
    stamps = {upload.parts[:-1]: upload.stamp for upload in uploads if upload.stamp}
    return [
        _by_platform(upload, name[1], title)
        if name
        else _by_folder(upload, wrapper, stems, stamps.get(upload.parts[:-1]))
        for upload, name in zip(uploads, names, strict=True)
    ]


def _platform_name(parts: Parts) -> tuple[Parts, PlatformName] | None:
    """The first name in a path that a platform wrote, after the folders above it."""
    for depth, step in enumerate(parts):
        if name := read_name(step):
            return parts[:depth], name
    return None


def _by_platform(upload: Upload, name: PlatformName, title: str) -> StudentFile:
    own = name.name.removeprefix(title) if name.platform == BLACKBOARD else name.name
    student, routine = Student(own, name.id, name.platform), name.receipt or not upload.parts[-1]
    return StudentFile(upload, student, name.late, name.handed_in, name.file_id, routine)


def _canvas_by_chance(
    uploads: list[Upload], names: list[tuple[Parts, PlatformName] | None]
) -> set[Parts]:
    """Folders whose files only look like Canvas's, such as `ann/lab_2030_1_final.ipynb`.

    A folder from Canvas is the top one, or has several students, or is all that there is.
    No two of its files have the same number, as `lab_1_2030_ann` and `lab_1_2030_bo` would.
    """
    folders: dict[Parts, dict[str, PlatformName]] = defaultdict(dict)
    for upload, found in zip(uploads, names, strict=True):
        if found and found[1].platform == CANVAS:
            folders[found[0]][upload.parts[len(found[0])]] = found[1]
    whole = _common([upload.parts for upload in uploads if upload.notebook is not None])

    def by_chance(above: Parts, files: list[PlatformName]) -> bool:
        numbers = [file.file_id for file in files if file.file_id]
        students = min(len({file.id for file in files}), len({file.name for file in files}))
        repeated = len(set(numbers)) == 1 < len(numbers)
        return students == 1 and (repeated or whole[: len(above)] != above)

    return {above for above, files in folders.items() if by_chance(above, [*files.values()])}


def _blackboard_title(names: list[PlatformName], known: Collection[str]) -> str:
    """Titles and user names may both hold `_`. The title is what all the files start with.

    In a download of one student's work, that may take in some of a known student's name.
    """
    heads = [name.name for name in names if name.platform == BLACKBOARD]
    words = _common([tuple(head.split("_")[:-1]) for head in heads])
    titles = list(accumulate(f"{word}_" for word in words)) or [""]
    fits = (title for title in titles if all(head.removeprefix(title) in known for head in heads))
    return next(fits, titles[-1])


def _wrapper(uploads: list[Upload], stems: Sequence[str], known: Collection[str]) -> Parts:
    """The folders that hold the whole class, as when the class's folder was itself zipped."""
    paths = [upload.parts for upload in uploads if upload.notebook is not None]
    shared = _common([parts[:-1] for parts in paths])
    if shared and shared[-1].replace(" ", "_") in known:  # One student's late work.
        return shared[:-1]
    below = {_without_copy(parts[len(shared)]) for parts in paths} - {".ipynb_checkpoints", ""}
    one_student = len(below) < 2 or any(step.startswith(tuple(stems)) for step in below)
    return () if one_student else shared


def _without_copy(step: str) -> str:
    """A file's name without its ending, and without what a copy of it would have added."""
    stem = re.sub(r"(?i)\.(ipynb.*|zip|json|txt)$", "", step) if step[:1] != "." else step
    return re.sub(r"(?i)^copy of |((^|[ _-]+)(copy\d*|backup|old)| ?\(\d+\))+$", "", stem)


def _common(paths: list[Parts]) -> Parts:
    shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))
    return tuple(steps[0] for steps in shared)


def _by_folder(
    upload: Upload, wrapper: Parts, stems: Sequence[str], handed_in: datetime | None
) -> StudentFile:
    inside = upload.parts[: len(wrapper)] == wrapper
    first, *rest = upload.parts[len(wrapper) :] if inside else upload.parts
    routine = upload.parts[-1] in ("", *_RECORDS)
    if first.startswith(".") or not first or (not inside and first == wrapper[0]):
        return StudentFile(upload, None, routine=routine or first == ".ipynb_checkpoints")
    if rest:
        student = Student(re.sub(r"(?i)\.zip$", "", first))
        return StudentFile(upload, student, handed_in=handed_in, routine=routine)
    if upload.notebook is None and upload.fault is None:
        return StudentFile(upload, None, routine=first == _BRIGHTSPACE_INDEX)
    # A loose `ann.ipynb`, `ann_exercise_01_saxpy.ipynb` or `ann (1).ipynb` is Ann's.
    name = re.sub("|".join(map(re.escape, stems)), "", _without_copy(first)).strip(" _-")
    return StudentFile(upload, Student(name) if name else None)
