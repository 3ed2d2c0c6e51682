"""The class page."""

import html.parser

from gpulab.grading.classroom.feedback import markdown_as_text
from gpulab.grading.classroom.reports.overview import class_page, summarise
from gpulab.grading.diagnoses import DIAGNOSES, NOT_ATTEMPTED
from tests.grading.classroom.made_up import check, row
from tests.grading.notebooks import ROOT

GUARD, BARRIER = DIAGNOSES["no_guard"], DIAGNOSES["missing_barrier"]
MARKUP = "<script>alert(1)</script>"
ROWS = [
    row("ann", 10, cells=[check("Add", 5), check("Turn", 5, BARRIER)]),
    row("bo", 0, cells=[check("Add", 0, GUARD), check("Turn", 0, GUARD)]),
    row(MARKUP, 0.5, cells=[check("Add", 0, GUARD), check("Turn", 0.5, BARRIER)]),
    row("cy", 9.5, cells=[check("Add", 0, NOT_ATTEMPTED), check("Turn", None)]),
    row("di", None, status="wrong file"),
    row("ann", 4, exercise="02_second"),
]


def test_the_spread_and_pass_rates_count_only_what_is_marked():
    summary = summarise("01_first", 10, ROWS)
    assert {start: count for start, count in summary.spread if count} == {"0": 2, "9": 1, "10": 1}
    assert [(t.title, t.passed, t.marked) for t in summary.tasks] == [("Add", 1, 4), ("Turn", 1, 3)]
    assert summary.median == 5


def test_mistakes_are_grouped_by_diagnosis_with_their_students_and_sections():
    mistakes = summarise("01_first", 10, ROWS).mistakes
    assert [(m.title, [r.student.name for r in m.rows], m.sections) for m in mistakes] == [
        (GUARD.title, ["bo", MARKUP], [(GUARD.lesson, GUARD.section)]),
        (BARRIER.title, [MARKUP], [(BARRIER.lesson, BARRIER.section)]),
        (NOT_ATTEMPTED.title, ["cy"], []),
    ]


def test_the_page_links_to_lessons_lists_who_waits_and_keeps_names_as_text(tmp_path):
    tags, text = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(class_page(tmp_path, ROWS, ROOT / "notebooks"))
    assert "script" not in dict(tags)
    assert MARKUP in text
    links = {(tmp_path / found["href"]).resolve() for tag, found in tags if tag == "a"}
    assert ROOT / "notebooks" / f"{GUARD.lesson}.ipynb" in links
    waiting = text[text.index("Waiting for you") : text.index("Totals")]
    assert [name for name in ("ann", "bo", "cy", "di") if name in waiting] == ["cy", "di"]
    assert "14" in text[text.index("Totals") :]


def test_formgrader_shows_a_students_tags_as_text():
    shown = markdown_as_text(f"**Because** <img src=x onerror=alert(1)>\n\n{MARKUP}")
    assert "<strong>Because</strong> &lt;img" in shown
    assert "<script" not in shown
    assert "<summary>Hint</summary>" in markdown_as_text("<details><summary>Hint</summary>")
