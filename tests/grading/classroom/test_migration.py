"""A class that gpulab 0.1.0 graded opens whole. Never make its zip again: it is the promise.

`class/` has submissions for the tiny course, and `class-grades/` is what that release made of them.
"""

import shutil
from pathlib import Path

import pytest

from tests.grading.classroom import tiny


@pytest.fixture
def old(term, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("class_0_1_0.zip"), tmp_path)
    (tmp_path / "class-grades").rename(term.folder)
    return term


def mend_and_regrade(term):
    term.mend(lambda nb: setattr(tiny.find(nb, "double-hidden"), "source", "assert double(2) == 4"))
    assert term.cli("grade", "class", "--out", "term").status == 0


def test_every_cell_and_page_is_there_without_the_submissions(old):
    before = old.lines()
    assert "remark" not in old.grade().err
    assert len(old.lines()) == len(before) == 7
    for was, now in zip(before, old.lines(), strict=True):
        assert was.items() <= now.items()
    assert "return 4  # cy" in old.page("cy")
    assert "# cy" not in old.page("ann")
    assert "Latency &lt;i&gt;." in old.page("ann")
    with old.book() as book:
        assert book.find_student("ann").score == 6
        [marks] = book.find_submission(tiny.NAME, "cy").notebooks
        assert {grade.manual_score for grade in marks.grades} == {None}


def test_hand_edits_are_told_from_automatic_marks_and_outlive_a_regrade(old):
    old.type("ann", {"task:why": "2", "score": "3"}, "02_other")
    old.type("cy", {"score": "6", "notes": "Asked in class.", "Room": "B12"})
    old.type("di_7_41_a", {"task:blocks-check": "1"})
    old.type("'=ed", {"score": "2"})
    old.type("fay", {"status": "excused"}, "")
    old.save(old.lines(), "cp1252", delimiter=";")
    edited = old.sheet.read_bytes()
    old.grade()
    assert (old.folder / "earlier/1/grades.csv").read_bytes() == edited

    mend_and_regrade(old)
    assert [(row["student"], row["score"], row["remarks"]) for row in old.lines()] == [
        *(("'=ed", "2", ""), ("Zoë", "7", ""), ("ann", "7", ""), ("ann", "3", "")),
        *(("cy", "6", "notes: Asked in class."), ("di", "4", ""), ("fay", "", "status: excused")),
    ]
    assert (old.row("cy")["Room"], old.row("cy")["seed"]) == ("B12", "spring")


def test_marks_that_cannot_be_told_from_edits_are_kept(old):
    (old.folder / old.row("cy")["feedback"]).unlink()
    assert "every mark is kept as given by hand: cy." in old.grade().err
    mend_and_regrade(old)
    assert (old.row("ann")["score"], old.row("cy")["score"]) == ("7", "5")
