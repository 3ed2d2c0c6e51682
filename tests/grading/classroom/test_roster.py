"""From a platform's gradebook export to the file that it imports. All students are made up."""

import pytest

from gpulab.errors import GpuLabError
from gpulab.grading.classroom.lms.roster import read_roster
from gpulab.grading.classroom.lms.upload import make_upload
from gpulab.grading.classroom.platforms import read_name
from tests.grading.classroom import tiny
from tests.grading.classroom.made_up import check, row

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 1: First (501),Quiz (502),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,20.00,5.00,(read only)
"Lee, Ann",7,007,alee,A,,4.00,80.00
"Lee, Ann",8,008,alee2,A,3.00,,
"Ñu, Zoë",9,009,znu,B,,,
"=Wu, Bo",10,010,bwu,B,EX,,
"Student, Test",11,,f00,A,,,
"""
CANVAS_ROWS = [
    row("leeann", 7.5, "7", "Canvas"),
    row("leeann", 9, "7", "Canvas", "02_second"),
    row("Zoe Nu", 10),
    row("wubo", 1, "10", "Canvas"),
    row("leeann", 2, "99", "Canvas"),
    row("studenttest", 2, "11", "Canvas"),
]
CANVAS_UPLOAD = """\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 1: First (501),02_second
    Points Possible,,,,,20,10
"Lee, Ann",7,007,alee,A,15,9
"Lee, Ann",8,008,alee2,A,3,
"Ñu, Zoë",9,009,znu,B,20,
"'=Wu, Bo",10,010,bwu,B,EX,
"""


@pytest.fixture
def export(tmp_path):
    def run(roster, rows, **columns):
        content = roster if isinstance(roster, bytes) else roster.encode()
        upload = make_upload(read_roster(tiny.save(tmp_path / "r.csv", content)), rows, columns)
        return upload.content.decode().replace("\r\n", "\n"), upload.warnings

    return run


def test_canvas(export):
    content, warnings = export(CANVAS, CANVAS_ROWS)
    assert content == CANVAS_UPLOAD
    assert warnings[0].startswith("Unmatched: leeann (99) fits no one")
    assert warnings[1:] == [
        "Missing from 01_first: Lee, Ann.",
        "Missing from 02_second: Lee, Ann; Ñu, Zoë; =Wu, Bo.",
        "Left out of the upload, as no real student: Student, Test.",
    ]


def test_an_anonymous_code_is_not_taken_for_a_students_number(export):
    name = read_name("anon_48213_5003_hw.ipynb")
    content, _ = export(
        CANVAS.replace(",8,", ",48213,"), [row(name.name, 5, name.id, name.platform)]
    )
    assert '"Lee, Ann",48213,008,alee2,A,3\n' in content


def separated(text, separator):
    return text.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


@pytest.mark.parametrize(
    "saved",
    [
        CANVAS.replace("\n", "\r\n").encode("utf-8-sig"),
        separated(CANVAS, ";").replace(".00", ",00").encode("cp1252"),
        separated(CANVAS, "\t").encode("utf-16"),
        "Grades, spring\n\n" + CANVAS.replace("\n", "\n,,,\n"),
        CANVAS.replace("Student,ID,SIS User ID", " STUDENT , id ,sis_user_id"),
        CANVAS.replace(",7,", ",7.0,") + "Average,8.5,,,,3,4,80\n",
    ],
    ids=[
        "Windows",
        "European Excel",
        "Unicode text",
        "title and gaps",
        "retyped header",
        "formulas",
    ],
)
def test_a_roster_as_people_save_it_gives_the_same_file(export, saved):
    assert export(saved, CANVAS_ROWS)[0] == CANVAS_UPLOAD


def test_a_roster_in_utf8_is_never_taken_for_a_code_page(export):
    name = "氛璃扼镀" * 4
    assert name in export(CANVAS.replace("Ñu, Zoë", name), CANVAS_ROWS)[0]


def test_moodles_gradebook(export):
    roster = (
        '"First name","Last name","ID number",Institution,"Email address","Assignment: 01 First '
        '(Real)","Course total (Real)","Last downloaded from this course"\n'
        "Ann,Lee,,X,a@example.org,-,-,1900000000\nBo,Wu,,X,b@example.org,-,-,1900000000\n"
    )
    assert export(roster, [row("Ann Lee", 7.5, "77", "Moodle")])[0] == (
        "First name,Last name,ID number,Email address,Assignment: 01 First (Real),"
        "Last downloaded from this course\n"
        "Ann,Lee,,a@example.org,7.5,1900000000\nBo,Wu,,b@example.org,-,1900000000\n"
    )


def test_moodles_worksheet_is_of_the_exercise_whose_numbers_it_has(export):
    roster = "Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Feedback comments\n"
    roster += "Participant 77,Ann Lee,,100.00,-,\nParticipant 78,Ann Lee,,100.00,-,\n"
    rows = [row("Ann Lee", 1, "31", "Moodle"), row("Ann Lee", 7.5, "78", "Moodle", "02_second")]
    assert export(roster, rows)[0] == (
        "Identifier,Full name,Maximum Grade,Grade,Last modified (grade)\n"
        "Participant 77,Ann Lee,100.00,,-\nParticipant 78,Ann Lee,100.00,75,-\n"
    )


def test_blackboard(export):
    roster = "Last Name\tFirst Name\tUsername\tStudent ID\tAvailability\t"
    roster += "Homework [Total Pts: 5 Score] |301\nLee\tAnn\talee\t1\tYes\tNeeds Grading\n"
    rows = [row("ALee", 7.5, platform="Blackboard")]
    assert export(roster.encode("utf-16"), rows, **{"01_first": "homework"})[0] == (
        '\ufeff"Last Name","First Name","Username","Student ID",'
        '"Homework [Total Pts: 5 Score] |301"\n"Lee","Ann","alee","1","3.75"\n'
    )


BRIGHTSPACE = """\
OrgDefinedId,Username,Last Name,First Name,01_first Points Grade <Numeric MaxPoints:10 Weight:5>,\
End-of-Line Indicator
#01,#alee,Lee,Ann,,#
#02,#alee2,Lee,Ann,,#
#03,#bwu,Wu,Bo,,#
"""


def test_brightspace_and_namesakes_who_are_told_apart_by_hand(export):
    rows = [
        row("Ann Lee", 3, "71", "Brightspace"),
        row("Ann Lee", 4, "72", "Brightspace", roster_id="alee2"),
        row("Ann Lee", 5, "72", "Brightspace", "02_second"),
    ]
    content, warnings = export(BRIGHTSPACE, rows)
    assert content == (
        "OrgDefinedId,Username,01_first Points Grade <Numeric MaxPoints:10 Weight:5>,"
        "02_second Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator\n"
        "#01,#alee,,,#\n#02,#alee2,4,5,#\n#03,#bwu,,,#\n"
    )
    assert warnings[0].startswith("Unmatched: Ann Lee (71) fits 2 in the roster.")


def test_a_total_is_of_every_exercise_and_waits_for_all_marks(export):
    rows = [row("alee", 3), row("alee", 4.5, exercise="02_second"), row("bwu", 6)]
    rows += [row("alee2", 5, cells=[check("Why", None)]), row("alee2", 1, exercise="02_second")]
    content, warnings = export(BRIGHTSPACE, rows, total="Labs")
    assert ",Labs Points Grade <Numeric MaxPoints:20>,End" in content
    assert content.splitlines()[1:] == ["#01,#alee,3,7.5,#", "#02,#alee2,,,#", "#03,#bwu,6,6,#"]
    assert "Left out of 01_first, until it is fully marked: Ann Lee." in warnings


def test_no_one_gets_one_of_two_scores_by_chance(export):
    content, warnings = export(BRIGHTSPACE, [row("bwu", 3), row("Bo Wu", 9)])
    assert "#03,#bwu,,#" in content
    assert "with two submissions: Bo Wu (bwu and Bo Wu)." in warnings[-1]


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        ("name,mark\nAnn,3\n", "no header row of a gradebook"),
        (tiny.zipped({"xl/workbook.xml": bytes(range(256))}), "as CSV"),
        (CANVAS.splitlines()[0], "lists no students"),
        (CANVAS.replace("007", "1.23457E+11"), "a spreadsheet has rounded"),
        (CANVAS.replace("Quiz", "First quiz 1"), 'Choose with --column "01_first=TITLE"'),
    ],
    ids=["a list", "a workbook", "empty", "rounded ids", "two columns fit"],
)
def test_a_roster_that_cannot_be_used_names_the_cause(export, roster, cause):
    with pytest.raises(GpuLabError, match=cause):
        export(roster, CANVAS_ROWS)


def test_the_command_names_who_is_missing_and_remembers_columns(term, blank, tmp_path):
    tiny.save(tmp_path / "roster.csv", CANVAS.encode())
    files = {"leeann_7_41_hw.ipynb": tiny.answered(blank), "nuzoe_9_42_hw.pdf": b""}
    said = term.grade(files, "--roster", "roster.csv", "--column", "01_tiny=Quiz")
    assert "Missing from 01_tiny: Lee, Ann; Ñu, Zoë (no notebook); =Wu, Bo." in said.err
    assert "01_tiny is in column “Quiz”, scaled from 7 to 5 points." in said.out

    term.type("leeann", {"score": "3.5"})
    term.grade(None, "--roster", "roster.csv")
    upload = term.folder / "upload-to-canvas.csv"
    assert upload.read_text("utf-8").splitlines()[2] == '"Lee, Ann",7,007,alee,A,2.5'
    term.grade()
    assert not upload.exists()
