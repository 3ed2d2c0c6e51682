"""Finds each file's student, from the names that a learning platform or a person gave them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from gpulab.grading.classroom.layout import notebook_stems
from gpulab.grading.classroom.uploads import Parts, Upload

_CANVAS = re.compile(
    r"(?P<name>.+?)_(?:(?P<late>LATE|late)_)?(?P<id>\d{3,})_(?:(?P<order>\d{3,})_.+|(text|link)\.html)"
)
_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_.*")
_BLACKBOARD = re.compile(
    r"(?P<head>.+)_attempt_(?P<order>\d{4}(?:-\d\d){5})(?:_.+|(?P<receipt>\.txt))"
)
_NBGRADER_RECORDS = ("timestamp.txt", "submission_secret.txt")


@dataclass(frozen=True, order=True)
class Student:
    name: str
    id: str = ""
    """The platform's number, which tells namesakes apart."""


@dataclass(frozen=True)
class StudentFile:
    """A submitted file, with the student and the attempt that its name gives."""

    upload: Upload
    student: Student | None
    late: bool = False
    order: int = 0
    """Higher for a later attempt."""
    routine: bool = False
    """A platform's own record, or a bare folder: it shows only that the student exists."""


def student_files(uploads: list[Upload], exercises: Sequence[str]) -> list[StudentFile]:
    stems = [stem for exercise in exercises for stem in notebook_stems(exercise)]
    title = _blackboard_title(uploads)
    chance = _canvas_by_chance(uploads)
    by_platform = [
        None if _above_platform(upload.parts) in chance else _by_platform(upload, title)
        for upload in uploads
    ]
    if any(by_platform):
        # A file that the instructor added beside them, by hand, is named as in any other folder.
        wrapper = _common([_above_platform(c.upload.parts) for c in by_platform if c])
    else:
        wrapper = _wrapper(uploads, stems)
    return [
        file or _by_folder(upload, wrapper, stems)
        for file, upload in zip(by_platform, uploads, strict=True)
    ]


def _by_platform(upload: Upload, title: str) -> StudentFile | None:
    steps = upload.parts[len(_above_platform(upload.parts)) :]
    if not steps:
        return None
    bare = not steps[-1]
    if found := _MOODLE.fullmatch(steps[0]):
        return StudentFile(upload, Student(found["name"], found["id"]), routine=bare)
    if found := _BLACKBOARD.fullmatch(steps[0]):
        student, order = Student(found["head"].removeprefix(title)), found["order"].replace("-", "")
        return StudentFile(
            upload, student, order=int(order), routine=bare or bool(found["receipt"])
        )
    found = _CANVAS.fullmatch(steps[0])
    assert found
    student = Student(found["name"], found["id"])
    return StudentFile(upload, student, bool(found["late"]), int(found["order"] or 0), bare)


def _above_platform(parts: Parts) -> Parts:
    """The folders above the first name that a platform wrote; all of `parts` if there is none."""
    for depth, step in enumerate(parts):
        if any(pattern.fullmatch(step) for pattern in (_MOODLE, _BLACKBOARD, _CANVAS)):
            return parts[:depth]
    return parts


def _canvas_by_chance(uploads: list[Upload]) -> set[Parts]:
    """Students' folders with a name such as `ann/lab_2030_101_final.ipynb` in them.

    A folder from Canvas is the top one, or has several students, or is all that there is.
    """
    ids: dict[Parts, set[str]] = defaultdict(set)
    for upload in uploads:
        above = _above_platform(upload.parts)
        step = "".join(upload.parts[len(above) :][:1])
        found = _CANVAS.fullmatch(step)
        if above and found and not (_MOODLE.fullmatch(step) or _BLACKBOARD.fullmatch(step)):
            ids[above].add(found["id"])
    whole = _common([upload.parts for upload in uploads if upload.notebook is not None])
    return {above for above in ids if len(ids[above]) == 1 and whole[: len(above)] != above}


def _blackboard_title(uploads: list[Upload]) -> str:
    """Titles and user names may both hold `_`. The title is what all the files start with."""
    found = (_BLACKBOARD.fullmatch(step) for upload in uploads for step in upload.parts)
    words = _common([tuple(match["head"].split("_")[:-1]) for match in found if match])
    return "".join(f"{word}_" for word in words)


def _wrapper(uploads: list[Upload], stems: Sequence[str]) -> Parts:
    """The folders that hold the whole class, as when the class's folder was itself zipped."""
    paths = [upload.parts for upload in uploads if upload.notebook is not None]
    shared = _common([parts[:-1] for parts in paths])
    below = {parts[len(shared)] for parts in paths} - {".ipynb_checkpoints"}
    one_student = len(below) < 2 or any(step.startswith(tuple(stems)) for step in below)
    return () if one_student else shared


def _common(paths: list[Parts]) -> Parts:
    shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))
    return tuple(steps[0] for steps in shared)


def _by_folder(upload: Upload, wrapper: Parts, stems: Sequence[str]) -> StudentFile:
    inside = upload.parts[: len(wrapper)] == wrapper
    first, *rest = upload.parts[len(wrapper) :] if inside else upload.parts
    routine = upload.parts[-1] in ("", *_NBGRADER_RECORDS)
    if first.startswith(".") or not first or (not inside and first == wrapper[0]):
        return StudentFile(upload, None, routine=routine or first == ".ipynb_checkpoints")
    if rest:
        return StudentFile(upload, Student(re.sub(r"(?i)\.zip$", "", first)), routine=routine)
    if upload.notebook is None and upload.fault is None:
        return StudentFile(upload, None)
    # A loose `ann.ipynb`, `ann_exercise_01_saxpy.ipynb` or `ann (1).ipynb` is Ann's.
    stem = re.sub(r"(?i) ?(\(\d+\))?\.(ipynb.*|zip|json|txt)$", "", first)
    name = re.sub("|".join(map(re.escape, stems)), "", stem).strip(" _-")
    return StudentFile(upload, Student(name) if name else None)
