"""Finding each student's notebook among the files that an instructor is given."""

import os
import unicodedata
from datetime import datetime

import pytest

from gpulab.errors import GpuLabError
from gpulab.grading.classroom import uploads as walking
from gpulab.grading.classroom.matching import ExerciseMatcher
from gpulab.grading.classroom.platforms import in_utc, read_name
from gpulab.grading.classroom.submissions import submissions
from tests.grading.classroom import tiny
from tests.grading.classroom.tiny import zipped

LESSON = tiny.notebook(tiny.v4.new_markdown_cell("# Doubling\nA lesson."))


@pytest.fixture
def work(blank):
    return tiny.dumps(tiny.answered(blank))


@pytest.fixture(scope="module")
def matcher(blanks):
    return ExerciseMatcher(blanks, {tiny.NAME: LESSON})


@pytest.fixture(params=["folder", "zip"])
def collect(request, tmp_path, matcher):
    def run(files, only=None):
        top = tmp_path / "in"
        if request.param == "zip":
            top.write_bytes(zipped(files))
        else:
            for name, content in files.items():
                tiny.save(top / name, content)
        found, strays = submissions(walking.uploads(top), matcher, only)
        return found, [stray.name for stray in strays]

    return run


def chosen(found):
    return {(s.student.name, s.student.id): s.file for s in found}


def test_canvas(collect, work):
    found, strays = collect(
        {
            "leeann_1001_5001_01_tiny.ipynb": work,
            "leeann_1001_5090_my final_try-1.ipynb": work,
            "leeann_1002_5002_hw.ipynb": work,
            "o'neilbo_LATE_1003_5003_work.zip": zipped({"a/b/Untitled.ipynb": work}),
            "wucy_1004_text.html": b"<p>Sorry</p>",
        }
    )
    assert chosen(found) == {
        ("leeann", "1001"): "leeann_1001_5090_my final_try-1.ipynb",
        ("leeann", "1002"): "leeann_1002_5002_hw.ipynb",
        ("o'neilbo", "1003"): "o'neilbo_LATE_1003_5003_work.zip/a/b/Untitled.ipynb",
        ("wucy", "1004"): "",
    }
    assert ([s.late for s in found], strays) == ([False, False, True, False], [])
    assert "leeann_1001_5001_01_tiny.ipynb" in found[0].notes[0]


def test_canvas_with_short_ids_and_under_anonymous_grading(collect, work):
    names = ("ann_7_41_hw", "bo_LATE_12_5002_01_tiny", "anon_aB3xZ_5001_hw", "anon_aB3xZ_5004_x")
    names += ("LATE_anon_48213_5003_hw", "cy_01_tiny", "di_2030_02_10_hw")
    found, _ = collect({f"{name}.ipynb": work for name in names})
    assert [(s.student.name, s.student.id, s.late) for s in found] == [
        *(("ann", "7", False), ("anon_48213", "48213", True), ("anon_aB3xZ", "aB3xZ", False)),
        *(("bo", "12", True), ("cy", "", False), ("di_2030_02_10_hw", "", False)),
    ]


def test_loose_names_that_only_look_like_canvas_are_not_one_student(collect, work):
    found, _ = collect({f"lab_1_2030_{name}.ipynb": work for name in ("ann", "bo")})
    assert len(found) == 2


def test_brightspace(collect, work):
    files = {
        "71-44 - Ann Lee - Feb 9, 2030 905 AM - z.ipynb": work,
        "71-44 - Ann Lee - Feb 10, 2030 1159 PM - a - b.ipynb": work,
        "72-44 - Ann Lee - Feb 10, 2030 1230 AM/hw.ipynb": work,
        "73-44 - Bo Wu - Li - Feb 10, 2030 230 PM - hw.zip": zipped({"hw.ipynb": work}),
    }
    found, strays = collect(files | {"index.html": b"<html>"})
    assert [(s.student.name, s.student.id, s.handed_in) for s in found] == [
        ("Ann Lee", "71", in_utc(datetime(2030, 2, 10, 23, 59))),
        ("Ann Lee", "72", in_utc(datetime(2030, 2, 10, 0, 30))),
        ("Bo Wu - Li", "73", in_utc(datetime(2030, 2, 10, 14, 30))),
    ]
    assert strays == []


@pytest.mark.parametrize(
    "time",
    [
        "Sept 9, 2030 105 PM",
        "9 September, 2030 1_05\u202fPM",
        "Sep. 9, 2030 1305",
        "9 Sep 2030 1305",
    ],
)
def test_brightspaces_ways_to_write_a_time(time):
    name = read_name(f"71-44 - Ann Lee - {time} - hw.ipynb")
    assert (name.name, name.handed_in) == ("Ann Lee", in_utc(datetime(2030, 9, 9, 13, 5)))


def test_a_name_that_only_looks_like_canvas_stays_with_its_folder(collect, work):
    found, _ = collect({f"{name}/lab_2030_101_final.ipynb": work for name in ("ann", "bo")})
    assert list(chosen(found)) == [("ann", ""), ("bo", "")]


@pytest.mark.parametrize(("stored", "name"), [("Zoë".encode(), "Zoë"), (b"Zo\x89e", "Zo\\x89e")])
def test_a_zip_that_does_not_say_how_names_are_stored_loses_no_student(
    stored, name, work, matcher, tmp_path
):
    top = tmp_path / "in.zip"
    top.write_bytes(zipped({"????/hw.ipynb": work}).replace(b"????/hw", stored + b"/hw"))
    assert list(chosen(submissions(walking.uploads(top), matcher, None)[0])) == [(name, "")]


def test_moodle(collect, work):
    found, strays = collect(
        {
            unicodedata.normalize("NFD", "week/Zoë Ñu_77_assignsubmission_file_/x.ipynb"): work,
            "week/Ann_B Lee_78_assignsubmission_file_hw 1.ipynb": work,
            "week/Ann_B Lee_78_assignsubmission_onlinetext/onlinetext.html": b"Hello",
            "__MACOSX/week/._Ann_B Lee_78_assignsubmission_file_hw 1.ipynb": b"\0\5",
            "week/by email.ipynb": work,
            "week/marks.xlsx": b"PK",
        }
    )
    assert list(chosen(found)) == [("Ann_B Lee", "78"), ("Zoë Ñu", "77"), ("by email", "")]
    assert all(s.exercise == tiny.NAME and s.notebook for s in found)
    assert "onlinetext.html, as it is not a notebook" in found[0].notes[0]
    assert strays == ["week/marks.xlsx"]


def test_blackboard(collect, work):
    found, _ = collect(
        {
            "Lab_1 GPUs_ann_lee_attempt_2030-02-01-09-00-00_z.ipynb": work,
            "Lab_1 GPUs_ann_lee_attempt_2030-02-03-08-00-00_a.ipynb": work,
            "Lab_1 GPUs_ann_lee_attempt_2030-02-03-08-00-00.txt": b"Name: Ann Lee",
            "Lab_1 GPUs_bo_lee_attempt_2030-02-01-09-00-00.txt": b"Name: Bo Lee",
        }
    )
    assert chosen(found) == {
        ("ann_lee", ""): "Lab_1 GPUs_ann_lee_attempt_2030-02-03-08-00-00_a.ipynb",
        ("bo_lee", ""): "",
    }
    assert found[1].notes == ["Nothing was handed in."]


def test_one_students_late_work_from_blackboard_keeps_their_whole_name(matcher, work, tmp_path):
    tiny.save(tmp_path / "Lab_1_ann_lee_attempt_2030-02-01-09-00-00_z.ipynb", work)
    [found], _ = submissions(walking.uploads(tmp_path), matcher, None, known={"ann_lee", "lee"})
    assert found.student.name == "ann_lee"
    assert found.handed_in == in_utc(datetime(2030, 2, 1, 9))


@pytest.mark.parametrize("wrapper", ["", "class/week 1/"])
def test_a_folder_for_each_student(collect, work, blank, wrapper):
    files = {
        "ann/01_tiny/01_tiny.ipynb": work,
        "ann/01_tiny/.ipynb_checkpoints/01_tiny-checkpoint.ipynb": work,
        "ann/01_tiny/timestamp.txt": b"2030-01-01",
        "ann/.DS_Store": b"",
        "bo/01_tiny.ipynb": work,
        "bo/01_tiny_corrected.ipynb": tiny.dumps(blank),
        "cy/.ipynb_checkpoints/x-checkpoint.ipynb": work,
        "di/homework": work,
        "ed.zip": zipped({"hw.ipynb.txt": work}),
        "fay_01_tiny.ipynb": work,
        "gus/hw (2).ipynb": work,
        "gus/hw.ipynb": work,
    }
    found, strays = collect({wrapper + name: content for name, content in files.items()})
    assert [s.file.removeprefix(wrapper) for s in found] == [
        *("ann/01_tiny/01_tiny.ipynb", "bo/01_tiny.ipynb"),
        *("cy/.ipynb_checkpoints/x-checkpoint.ipynb", "di/homework", "ed.zip/hw.ipynb.txt"),
        *("fay_01_tiny.ipynb", "gus/hw (2).ipynb"),
    ]
    assert [s.student.name for s in found] == ["ann", "bo", "cy", "di", "ed", "fay", "gus"]
    assert ([len(s.notes) for s in found], strays) == ([0, 1, 1, 0, 0, 0, 1], [])


@pytest.mark.parametrize("only", [None, tiny.NAME])
def test_an_exercise_is_known_by_its_content_not_its_name(collect, work, blanks, only):
    lesson = tiny.dumps(tiny.notebook(tiny.v4.new_code_cell("print('a lesson')")))
    files = {"ann/02_other.ipynb": work, "ann/01_tiny.ipynb": tiny.dumps(blanks["02_other"])}
    found, _ = collect(files | {"ann/notes.ipynb": lesson}, only)
    assert (found[0].exercise, found[0].file) == (tiny.NAME, "ann/02_other.ipynb")
    assert len(found) == (1 if only else 2)
    assert "ann/notes.ipynb, as it is none of the exercises." in found[0].notes[-1]
    assert ("as it is exercise 02_other" in found[0].notes[0]) == bool(only)


def test_a_lesson_is_not_graded_for_its_exercise_whatever_its_name(collect, work):
    lesson, other = tiny.dumps(LESSON), tiny.dumps(tiny.notebook(tiny.v4.new_code_cell("x = 1")))
    files = {"ann/01_tiny.ipynb": lesson, "bo/hw.ipynb": lesson, "cy/01_tiny.ipynb": lesson}
    (ann, bo, cy, di), _ = collect(files | {"cy/hw.ipynb": work, "di/01_tiny.ipynb": other})
    assert (ann.status, ann.notebook, bo.status) == ("wrong file", None, "wrong file")
    assert "as it is the lesson 01_tiny" in bo.notes[0]
    assert cy.file == "cy/hw.ipynb"
    assert di.notes == ["di/01_tiny.ipynb has the exercise's name but few of its cells."]


def test_an_exercise_with_no_work_in_it_is_pointed_out(collect, blank):
    [ann], _ = collect({"ann/hw.ipynb": tiny.dumps(blank)})
    assert "as it was handed out" in ann.notes[0]


@pytest.mark.parametrize(
    ("graded", "other"),
    [
        # The name, the minutes after the first was saved, and whether it has both answers.
        (("ann/hw.ipynb", 60, True), ("ann/hw-Copy1.ipynb", 0, True)),
        (("ann/hw.ipynb", 60, False), ("ann/hw (2).ipynb", 0, True)),
        (("ann/hw-Copy1.ipynb", 60, True), ("ann/hw.ipynb", 0, True)),
        (("ann/hw.ipynb", 0, True), ("ann/old/hw.ipynb", 60, False)),
        (("ann/hw.ipynb", 0, True), ("ann/hw_backup.ipynb", 1, True)),
        (("bo/a.ipynb", 0, True), ("bo/b.ipynb", 1, False)),
        (("ann.ipynb", 60, True), ("ann-Copy1.ipynb", 0, True)),
        (("ann_7_41_hw.ipynb", 0, True), ("ann_7_42_hw-Copy1.ipynb", 0, True)),
    ],
)
def test_of_two_copies_the_students_latest_is_graded(graded, other, blank, work, matcher, tmp_path):
    half = tiny.dumps(tiny.answered(blank, blocks=tiny.find(blank, "blocks").source))
    for name, minutes, whole in (graded, other):
        os.utime(tiny.save(tmp_path / name, work if whole else half), (0, 1e9 + 60 * minutes))
    [found], _ = submissions(walking.uploads(tmp_path), matcher, None, known={"bo"})
    assert found.file == graded[0]
    assert other[0] in found.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("x.ipynb", b"", "empty"),
        ("x.ipynb", b'{"cells": [{"cell_type', "cut short"),
        ("x.ipynb", b"<!DOCTYPE html><html>", "web page"),
        ("x.ipynb", b'{\n<<<<<<< HEAD\n"cells"', "merge conflict"),
        ("x.ipynb", b"[1]", "not a notebook"),
        ("x.ipynb", b'{"cells": [{"cell_type": "code", "source": 3}]}', "source is not text"),
        ("x.ipynb", b'{"cells": [{"cell_type": "Code"}]}', "cell 1 is damaged"),
        ("x.ipynb", b"[" * 100_000, "damaged"),
        ("x.zip", b"PK\3\4", "cannot be read"),
        ("x.zip", zipped({"x.ipynb": b" " * 200_001}), "larger than"),
        ("x.zip", zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({})})})}), "zips deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_one_students_row(collect, work, monkeypatch, name, content, why):
    monkeypatch.setattr(walking, "MAX_BYTES", 200_000)
    (ann, bo), _ = collect({f"ann/{name}": content, "bo/x.ipynb": work})
    assert (ann.status, ann.notebook, bo.exercise) == ("unreadable", None, tiny.NAME)
    assert why in ann.notes[0]


def test_a_zip_writes_nothing_whatever_its_names(tmp_path, work, matcher):
    names = ("../../ann/x.ipynb", f"{tmp_path}/x.ipynb", "cy\\deep\\x.ipynb", "di/")
    path = tiny.save(tmp_path / "a/b/in.zip", zipped(dict.fromkeys(names, work)))
    found, _ = submissions(walking.uploads(path), matcher, None)
    assert len(found) == 4
    assert {"ann", "cy", "di"} < {s.student.name for s in found}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [path]


def test_a_zips_accents_are_read_without_their_flag(tmp_path, work):
    content = zipped({"ZoXX/x.ipynb": work}).replace(b"ZoXX", "Zoë".encode())
    [upload] = walking.uploads(tiny.save(tmp_path / "in.zip", content))
    assert (upload.name, upload.fault) == ("Zoë/x.ipynb", None)


@pytest.mark.skipif(os.name == "nt", reason="Links need special rights on Windows.")
def test_a_link_is_not_followed_and_an_empty_folder_is_a_student(tmp_path, course, matcher):
    for name in ("ann", "bo"):
        (tmp_path / "in" / name).mkdir(parents=True)
    (tmp_path / "in/ann/x.ipynb").symlink_to(next(course.glob("solutions/01*/*.ipynb")))
    (ann, bo), _ = submissions(walking.uploads(tmp_path / "in"), matcher, None)
    assert (ann.notebook, bo.notes) == (None, ["Nothing was handed in."])
    assert "link" in ann.notes[0]


def test_what_is_neither_folder_nor_zip_is_refused(tmp_path):
    with pytest.raises(GpuLabError, match="There is no"):
        walking.uploads(tmp_path / "absent")
    with pytest.raises(GpuLabError, match="neither a folder nor a whole zip"):
        walking.uploads(tiny.save(tmp_path / "cut.zip", zipped({"a": b"1"})[:-30]))
