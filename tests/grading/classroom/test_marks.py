"""The instructor's marks outlive every regrade, whether given in grades.csv or in Formgrader."""

from datetime import datetime, timedelta

import pytest

from gpulab.grading.classroom import batch
from gpulab.grading.classroom.gradebook.lateness import KeepLatePenalties
from gpulab.grading.classroom.reports.rows import LOOK_AGAIN
from tests.grading.classroom import instant, tiny
from tests.grading.classroom.tiny import NAME

OTHER = "02_other"
HARD_CODED = "def double(x):\n    return 4"


@pytest.fixture
def right(blank):
    return tiny.answered(blank)


@pytest.fixture
def half(blank):
    """Worth 5 of 7."""
    return tiny.answered(blank, double=HARD_CODED)


def source(name, text):
    return lambda solution: setattr(tiny.find(solution, name), "source", text)


def test_marks_from_both_places_outlive_a_regrade_and_show_on_the_page(term, half, blanks):
    essay = tiny.answered(blanks[OTHER], why="Latency.", warp="warp = 32")
    term.grade({"ann/a.ipynb": half, "ann/b.ipynb": essay, "bo/a.ipynb": half})
    with term.book() as book:
        book.find_grade("why", OTHER, OTHER, "ann").manual_score = 2.5
        book.find_comment("why", OTHER, OTHER, "ann").manual_comment = "Say <more>."
        book.find_grade("blocks-check", NAME, NAME, "ann").extra_credit = 0.5
        book.db.commit()
    term.type("bo", {"task:double-hidden": "1", "comment": "=Try <b>3</b>", "Room": "B12"})

    term.grade(None, "--seed", "other")
    assert [row["score"] for row in term.lines()] == ["5.5", "3.5", "6"]
    assert term.row("ann", OTHER)["notes"] == ""
    assert (term.row("bo")["comment"], term.row("bo")["Room"]) == ("'=Try <b>3</b>", "B12")
    for text in ("3.5 / 4", "Say &lt;more&gt;.", "instructor</td><td>+0.5", "<b>9</b>"):
        assert text in term.page("ann")
    assert "Marked by your instructor. The check gave 0." in term.page("bo")
    assert "</b> =Try &lt;b&gt;3" in term.page("bo")
    assert "B12" not in term.page("bo")
    with term.book() as book:
        assert [(each.id, each.score) for each in book.students] == [("ann", 9), ("bo", 6)]
    totals = (term.folder / "totals.csv").read_text("utf-8-sig").splitlines()
    assert totals == [
        "student,id,01_tiny,02_other,total,max_total",
        "ann,,5.5,3.5,9,11",
        "bo,,6,,6,11",
    ]


def test_a_typed_total_stays_and_an_adjustment_follows_the_checks(term, half):
    term.grade({f"{name}/a.ipynb": half for name in ("ann", "bo", "cy")} | {"di/a.pdf": b""})
    term.type("ann", {"score": "4,5"})
    term.type("bo", {"adjustment": "-1"})
    term.type("di", {"score": "3"})
    term.save([*term.lines(), term.row("cy") | {"student": "ed", "score": "6"}])
    term.mend(source("double-hidden", "assert double(2) == 4"))
    term.grade()
    assert term.scores() == {"ann": "4.5", "bo": "6", "cy": "7", "di": "3", "ed": "6"}
    assert [row["student"] for row in term.lines() if LOOK_AGAIN in row["notes"]] == ["ann"]

    term.type("ann", {"score": ""})
    term.grade()
    assert (term.row("ann")["score"], term.row("ann")["notes"]) == ("7", "")


def test_edits_during_a_run_and_to_an_old_copy_are_kept_and_undo_nothing(term, half, monkeypatch):
    def edit_meanwhile(jobs, workers):
        for result in instant.mark_all(jobs, workers):
            term.type("bo", {"comment": "Typed meanwhile."})
            with term.book() as book:
                book.find_grade("blocks-check", NAME, NAME, "bo").manual_score = 1
                book.db.commit()
            yield result

    term.grade({"ann/a.ipynb": half, "bo/a.ipynb": half})
    ann, bo = term.lines()
    term.mend(source("double-hidden", "assert double(2) == 4"))
    monkeypatch.setattr(batch, "mark_all", edit_meanwhile)
    term.grade()
    assert (term.row("bo")["score"], term.row("bo")["comment"]) == ("4", "Typed meanwhile.")

    term.save([bo, ann | {"task:double-shown": "0,5"}], "cp1252", delimiter=";")
    term.grade()
    assert term.scores() == {"ann": "6.5", "bo": "4"}
    assert term.row("bo")["comment"] == "Typed meanwhile."


def test_what_cannot_be_a_mark_is_named_and_kept(term, right):
    term.grade({"ann/a.ipynb": right})
    term.type("ann", {"score": "EX", "status": "excused", "task:blocks-check": "40"})
    said = term.grade()
    assert "ann: score “EX” is kept only as a remark, as it is not a number" in said.err
    assert "the check is worth 4" in said.err
    row = term.row("ann")
    assert (row["score"], row["status"]) == ("7", "graded")
    assert row["remarks"] == "status: excused; task:blocks-check: 40; score: EX"

    term.sheet.write_text("marks")
    assert "has no columns student and exercise" in term.grade().err
    assert (term.folder / "earlier/2/grades.csv").read_text() == "marks"
    assert term.row("ann") == row


def test_late_penalties_follow_dates_and_extensions_unless_set_by_hand(term, right):
    def handed_in(number, name, time):
        return {f"{number}-9 - {name} - Feb {time} - hw.ipynb": right}

    files = handed_in(1, "ann", "10, 2030 1159 PM") | handed_in(2, "bo", "11, 2030 1201 AM")
    files |= handed_in(3, "cy", "13, 2030 900 AM") | handed_in(4, "di", "13, 2030 900 AM")
    files |= handed_in(5, "ed", "28, 2030 900 AM") | {"fay_LATE_6_70_hw.ipynb": right}
    term.grade(files, "--due", "2030-02-10", "--late-penalty", "10")
    assert [*term.scores().values()] == ["7", "6.3", "4.9", "4.9", "0", "6.3"]

    term.type("bo", {"late_penalty": "0"})
    term.type("cy", {"extension_days": "2"})
    term.type("ed", {"score": "3"})
    with term.book() as book:
        book.find_submission_notebook(NAME, NAME, "di_4").late_submission_penalty = 1
        book.grant_extension(NAME, "fay_6", days=1)
    term.grade(files, "--seed", "other")
    assert [*term.scores().values()] == ["7", "7", "6.3", "6", "3", "7"]
    assert "Extension</td><td>2 days" in term.page("cy")
    assert "Late penalty (1 day late)</td><td>-0.7" in term.page("cy")

    with term.book() as book:
        for student, penalty in (("cy_3", 0.7), ("di_4", 1)):  # As Formgrader's Autograde does.
            names = {"student": student, "assignment": NAME, "notebook": NAME}
            resources = {"nbgrader": names | {"db_url": str(book.engine.url)}}
            KeepLatePenalties().preprocess(right, resources)
            assert book.find_submission(NAME, student).late_submission_penalty == penalty
        assert book.find_submission(NAME, "cy_3").extension == timedelta(days=2)
        book.update_or_create_assignment(NAME, duedate=datetime(2030, 2, 20))
    term.type("di", {"late_penalty": ""})
    term.grade()
    assert [term.row(name)["score"] for name in ("cy", "di")] == ["7", "7"]


def test_late_work_joins_the_class_and_an_older_download_does_not_undo_it(term, right, half):
    first = {"ann/a.ipynb": half, "bo/a.ipynb": half, "cy/a.pdf": b""}
    term.grade(first, name="first.zip")
    term.type("ann", {"task:blocks-check": "3"})
    term.grade({"ann/new.ipynb": right, "cy/a.ipynb": right}, name="late.zip")
    said = term.grade(first, name="first.zip")
    assert "ann: ann/a.ipynb is older than ann/new.ipynb, which stays." in said.err
    assert term.scores() == {"ann": "6", "bo": "5", "cy": "7"}
    assert term.row("ann")["notes"] == LOOK_AGAIN


def test_a_student_is_followed_from_week_to_week(term, right, blanks):
    def week(work, *names):
        term.grade({f"{name}hw.ipynb": work for name in names})

    moodle = "{}_assignsubmission_file/".format
    week(right, moodle("Ann Lee_11"), moodle("Bo Wu_12"), moodle("Bo Wu_13"), "cyold_7_1_", "Di/")
    week(blanks[OTHER], moodle("Ann Lee_21"), moodle("Bo Wu_22"), "cynew_7_2_", moodle("Di_24"))
    with term.book() as book:
        handed_in = {each.id: len(each.submissions) for each in book.students}
    namesakes = {"Bo_Wu_12": 1, "Bo_Wu_13": 1, "Bo_Wu_22": 1}
    assert handed_in == {"Ann_Lee_11": 2, "cyold_7": 2, "Di": 2} | namesakes


def test_names_that_make_the_same_folder_stay_two_students(term, right, half):
    files = {"Ann Lee/a.ipynb": right, "Ann_Lee/a.ipynb": half, "ann lee/a.ipynb": half}
    for _ in range(2):
        term.grade(files)
        assert term.scores() == {"Ann Lee": "7", "Ann_Lee": "5", "ann lee": "5"}


def test_a_check_that_the_solution_fails_costs_no_one_and_may_be_replaced(term, right, half):
    def replace_a_check(solution):
        solution.cells[-1] = tiny.cell("assert blocks(9) == 2", "new-check", points=4)

    term.mend(source("double-hidden", "assert double(3) == 7, 'blame'"))
    said = term.grade({"ann/a.ipynb": right, "bo/a.ipynb": half})
    assert "check 2 in “Double it” is broken" in said.err
    assert (term.row("ann")["score"], term.row("ann")["task:double-hidden"]) == ("5", "")
    assert "This check is broken, which is no fault of yours." in term.page("ann")
    assert "blame" not in term.page("ann")
    assert "A check is broken" in (term.folder / "class.html").read_text("utf-8")

    term.type("bo", {"task:blocks-check": "3"})
    term.mend(replace_a_check)
    assert "broken" not in term.grade().err
    assert term.scores() == {"ann": "7", "bo": "4"}
    assert (term.row("bo")["task:new-check"], term.row("bo")["adjustment"]) == ("4", "-1")


def test_only_what_has_changed_is_graded_again(term, right, half, rows):
    def reused(*args):
        return "kept from an earlier run" in term.grade(*args).out

    files = {"ann/a.ipynb": right}
    assert not reused(files)
    first = term.row("ann")
    assert reused(files | {"bo/a.pdf": b""})
    assert term.row("ann") == first
    assert not (term.folder / "earlier").exists()
    assert not reused(files, "--seed", "other", "--timeout", "9")
    assert term.cli("grade", "term").out.count("1 kept from an earlier run") == 1
    assert not reused({"ann/a.ipynb": half})
    term.mend(source("double-hidden", "assert double(2) == 4"))
    assert not reused()
    earlier = [rows(folder)["ann"] for folder in sorted(term.folder.glob("earlier/*"))]
    assert [row["score"] for row in [*earlier, term.row("ann")]] == ["7", "7", "5", "7"]


def test_a_course_with_nbgraders_own_database_is_graded_in_place(term, right):
    term.folder, term.sheet = term.course, term.course / "grades.csv"
    tiny.save(term.course / "submitted/ann" / NAME / f"{NAME}.ipynb", right)
    tiny.save(term.course / "submitted/ann" / NAME / "timestamp.txt", b"2030-02-12 09:00:00 UTC")
    with term.book() as book:
        book.add_assignment(NAME, duedate="2030-02-10 23:59:59 UTC")
    term.grade(None, "--late-penalty", "10")
    assert term.scores() == {"ann": "5.6"}
    assert (term.course / "solutions" / NAME / f"{NAME}.ipynb").is_file()
    assert (
        "has a gradebook.db of its own"
        in term.cli("grade", "course/submitted", "--course", "course").err
    )


def test_a_damaged_database_is_named_and_left_alone(term, right):
    database = tiny.save(term.folder / "gradebook.db", b"not a database" * 100)
    assert (
        "gradebook.db cannot be used" in term.cli("grade", "term", "--course", "course").refusal()
    )
    assert database.read_bytes() == b"not a database" * 100


def test_last_weeks_exercise_sent_in_this_week_replaces_nothing(term, right, half, blanks):
    term.grade({"ann_LATE_1_11_hw.ipynb": half}, "--late-penalty", "10")
    essay = tiny.answered(blanks[OTHER], warp="warp = 32")
    week = {"ann_1_21_hw.ipynb": right, "bo_2_22_hw.ipynb": right, "bo_2_23_hw.ipynb": essay}
    week |= {"cy_3_24_hw.ipynb": essay, "di_4_25_hw.ipynb": essay}
    said = term.grade(week, "--due", "2030-02-17")  # Canvas gives every download one name.
    assert "ann_1_21_hw.ipynb is 01_tiny, sent in for another exercise" in said.err
    assert (term.row("ann")["score"], term.row("ann")["late"]) == ("4.3", "yes")
    assert (term.row("bo")["score"], term.row("bo")["notes"]) == (
        "7",
        f"It was sent in for {OTHER}.",
    )

    term.grade(week, "--exercise", NAME)
    assert term.row("ann")["score"] == "7"


def test_a_mark_is_flagged_when_its_check_is_reweighed(term, half):
    term.grade({"ann/a.ipynb": half, "bo/a.ipynb": half})
    term.type("ann", {"task:double-hidden": "2"})
    term.mend(lambda nb: tiny.find(nb, "double-hidden").metadata.nbgrader.update(points=1))
    term.grade()
    assert [(row["score"], row["notes"]) for row in term.lines()] == [("7", LOOK_AGAIN), ("5", "")]


def test_slips_that_would_pass_unseen_are_named(term, half):
    files = {"Lab_ann_attempt_2030-02-12-09-00-00_hw.ipynb": half}
    assert f"No one counts as late in {NAME}" in term.grade(files, "--late-penalty", "10").err
    early = {"student": "bo", "exercise": OTHER, "extension_days": "2"}
    term.save([term.row("ann") | {"score": "70"}, early])
    said = term.grade(None, "--due", "2030-02-13").err
    assert "No one counts" not in said
    assert "score 70 is taken, though the exercise is out of 7" in said
    assert f"the line for “bo” in “{OTHER}” is kept only in earlier/" in said
    assert "bo," in (term.folder / "earlier" / "1" / "grades.csv").read_text("utf-8")
