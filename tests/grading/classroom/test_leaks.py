"""Nothing that would give students an answer or a hidden check is released."""

import pytest
from nbformat import v4

from gpulab.errors import GpuLabError
from gpulab.grading.classroom import course as courses
from gpulab.grading.classroom import release
from gpulab.grading.classroom.steps.leaks import RefuseLeaks
from tests.grading.classroom import tiny

ANSWER = "def f(x):\n    return 2 * x"


def between(begin, end, text=ANSWER):
    return f"{begin}\n{text}\n{end}"


def examine(*sources):
    first, *others = sources
    cells = [tiny.cell(first, "answer", solution=True), *map(v4.new_code_cell, others)]
    return RefuseLeaks().preprocess(tiny.notebook(*cells), {})[0]


@pytest.mark.parametrize(
    "spelling",
    [
        "### {} SOLUTON",
        "### {}  SOLUTION",
        "###{}_SOLUTION",
        "# {} solution",
        "### {} ANSWER",
        "### SOLUTION {}",
        "<!-- {} MARKSCHEME -->",
        "<!-- {} MARKING SCHEME -->",
        "=== {} Mark Scheme ===",
        "### {} HIDDEN TEST",
        "### {} HIDDEN CHECKS",
        "### {}\N{NO-BREAK SPACE}HIDDEN TESTS",
    ],
)
def test_a_pair_of_markers_that_are_both_misspelt_is_refused(spelling):
    with pytest.raises(GpuLabError, match=r"cell 2 has `.*`, which is not spelt as a marker"):
        examine("", between(spelling.format("BEGIN"), spelling.format("END")))


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ([between("### BGIN SOLUTION", "### END SOLUTION")], "END SOLUTION with no BEGIN"),
        ([between("### BEGIN SOLUTION", "### END MARK SCHEME")], "no BEGIN MARK SCHEME"),
        ([between("### BEGIN HIDDEN TESTS", "")], "BEGIN HIDDEN TESTS with no end"),
        (["", "grading.check(test, hidden=True)"], "hidden=True outside"),
        ([ANSWER + between("\n### BEGIN MARK SCHEME", "### END MARK SCHEME", "# 2")], "whole"),
        ([between("### BEGIN MARK SCHEME", "### END MARK SCHEME") + f"\n{ANSWER}"], "whole"),
        ([between("### BEGIN SOLUTION\n### END SOLUTION", "")], "whole"),
        ([ANSWER, f"{ANSWER}  # A try.\nf(1)"], "cell 2 has a copy of the answer in cell 1"),
    ],
)
def test_a_leak_is_refused_with_its_cause(sources, cause):
    with pytest.raises(GpuLabError, match=cause):
        examine(*sources)


def test_ordinary_comments_and_headings_are_no_markers():
    comments = "# The solution\n# Start the simulation\n# end of loop\n### Hidden\n# Stop"
    assert examine(f"{comments}\n{ANSWER}", comments).cells[1].source == comments


def test_a_written_answer_loses_its_text_and_its_picture(tmp_path):
    text = "Secret. ![](attachment:a.png)" + between("\nBEGIN MARK SCHEME", "END MARK SCHEME", "1")
    cell = tiny.cell(text, "why", points=1, solution=True, markdown=True)
    cell.attachments = {"a.png": {"image/png": "Secret"}}
    tiny.save(tmp_path / "solutions/x/x.ipynb", tiny.notebook(cell))
    [released] = release.exercises(tmp_path).values()
    assert b"Secret" not in released


def test_release_writes_nothing_and_grading_goes_on(cli, tmp_path, monkeypatch):
    source = "### BEGIN SOLUTION\na = 1\n### END SOLUTION\n" + between(
        "# BEGIN SOLUTON", "# END SOLUTON"
    )
    tiny.save(
        tmp_path / "solutions/x/x.ipynb", tiny.notebook(tiny.cell(source, "a", solution=True))
    )
    assert "cell 1 has `# BEGIN SOLUTON`" in cli("release", "--course", tmp_path).refusal()
    assert not (tmp_path / "exercises").exists()

    configs = []  # Making nbgrader's database would take seconds.
    monkeypatch.setattr(courses, "convert", lambda *args: configs.append(args[-1]))
    courses.generate(tmp_path, ["x"], tmp_path / "scratch", database=True)
    assert [config.RefuseLeaks.enabled for config in configs] == [False]


@pytest.mark.parametrize("place", ["solutions/01_tiny/01_tiny.ipynb.bak", "notebooks/key.ipynb"])
def test_a_copy_of_a_solution_is_not_handed_out(cli, course, place):
    tiny.save(course / place, tiny.solution())
    refusal = cli("release", "--course", course, "--out", "handout").refusal()
    assert f"{course / place} would go to students with BEGIN SOLUTION" in refusal
