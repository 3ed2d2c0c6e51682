"""How each platform lays out the gradebook that it exports and imports."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from gpulab.grading.classroom.platforms import BLACKBOARD, BRIGHTSPACE, CANVAS, MOODLE


@dataclass(frozen=True)
class Format:
    platform: str
    recognises: Callable[[set[str]], object]
    """Whether a row is its header, given the row's names in lower case and without spaces."""
    keys: tuple[str, ...]
    """The columns by which the platform knows a student. They go back unchanged."""
    first_columns: tuple[str, ...]
    """Those that an import starts with, if the export had them."""
    item: re.Pattern[str]
    """The heading of a column of grades, with its `title` and perhaps its `points`."""
    new_item: str = "{title}"
    last_column: str = ""
    number_column: str = ""
    """The one that holds the number in a downloaded file's name."""


CANVAS_GRADEBOOK = Format(
    CANVAS,
    lambda names: "id" in names and names & {"section", "sisloginid", "sisuserid"},
    ("ID", "SIS User ID", "SIS Login ID"),
    (
        *("Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID"),
        *("Integration ID", "Root Account", "Section"),
    ),
    re.compile(r"(?P<title>.+?)\s*\(\d+\)"),
    number_column="ID",
)
BRIGHTSPACE_GRADEBOOK = Format(
    BRIGHTSPACE,
    lambda names: "orgdefinedid" in names or names >= {"username", "endoflineindicator"},
    ("OrgDefinedId", "Username"),
    ("OrgDefinedId", "Username"),
    re.compile(r"(?i)(?P<title>.+?) Points Grade(?:.*?Max ?Points:(?P<points>[\d.,]+))?.*"),
    new_item="{title} Points Grade <Numeric MaxPoints:{points}>",
    last_column="End-of-Line Indicator",
)
MOODLE_WORKSHEET = Format(
    MOODLE,
    lambda names: names >= {"identifier", "grade"},
    ("Identifier", "Email address"),
    (
        *("Identifier", "Full name", "ID number", "Email address", "Status", "Group", "Marker"),
        *("Maximum Grade", "Grade can be changed", "Last modified (submission)"),
    ),
    re.compile(r"(?i)(?P<title>Grade)"),
    last_column="Last modified (grade)",
    number_column="Identifier",
)
MOODLE_GRADEBOOK = Format(
    MOODLE,
    lambda names: "firstname" in names and names & {"emailaddress", "idnumber"},
    ("ID number", "Email address", "Username"),
    ("First name", "Last name", "Surname", "Username", "ID number", "Email address"),
    re.compile(r"(?i)(?:[^:]+: )?(?P<title>.+?) \(Real\)"),
    last_column="Last downloaded from this course",
)
BLACKBOARD_GRADEBOOK = Format(
    BLACKBOARD,
    lambda names: names >= {"username", "lastname"},
    ("Username", "Student ID"),
    ("Last Name", "First Name", "Username", "Student ID"),
    re.compile(r"(?i)(?P<title>.+?)\s*(?:\[Total Pts: (?P<points>[\d.,]+)?[^]]*\])?\s*\|\d+"),
)

FORMATS = (
    *(CANVAS_GRADEBOOK, BRIGHTSPACE_GRADEBOOK, MOODLE_WORKSHEET),
    *(MOODLE_GRADEBOOK, BLACKBOARD_GRADEBOOK),
)
"""A header is of the first that recognises it."""
