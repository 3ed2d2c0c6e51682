"""Reads the names that Canvas, Moodle, Blackboard and Brightspace give to downloaded files."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

CANVAS, MOODLE, BLACKBOARD, BRIGHTSPACE = "Canvas", "Moodle", "Blackboard", "Brightspace"
ANONYMOUS = "Canvas, anonymous"
"""Its ids are codes, which may happen to equal another student's number."""

_NUMBER = r"[1-9]\d*"
_CANVAS_FILE = rf"(?:(?P<file>{_NUMBER})_.+|(?:text|link)\.html)"
_CANVAS = re.compile(rf"(?P<name>.+?)_(?P<late>LATE_|late_)?(?P<id>{_NUMBER})_{_CANVAS_FILE}")
_CANVAS_ANONYMOUS = re.compile(
    rf"(?P<late>LATE_|late_)?(?P<name>anon_(?P<id>[A-Za-z0-9]{{5}}))_{_CANVAS_FILE}"
)
_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_.*")
_BLACKBOARD = re.compile(
    r"(?P<name>.+)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_.+|(?P<receipt>\.txt))"
)
_BRIGHTSPACE = re.compile(
    r"(?P<id>\d+)-\d+ - (?P<name>.+?) - (?P<day>[\w.,\s]*?\d{4}),?\s"
    r"(?P<hour>\d\d?)[_:.h]?(?P<minute>\d\d)\s?(?P<half>[AP]M)?(?: - .+|\.zip)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PlatformName:
    """What the name of a downloaded file or folder says."""

    platform: str
    name: str
    """Blackboard's still starts with the assignment's title."""
    id: str = ""
    late: bool = False
    handed_in: datetime | None = None
    """In UTC, and with no zone, as nbgrader keeps it."""
    file_id: int = 0
    """Canvas numbers files as they are uploaded."""
    receipt: bool = False


def read_name(step: str) -> PlatformName | None:
    """None if no platform wrote it."""
    if found := _BRIGHTSPACE.fullmatch(step):
        return PlatformName(
            BRIGHTSPACE, found["name"], found["id"], handed_in=_brightspace_time(found)
        )
    if found := _MOODLE.fullmatch(step):
        return PlatformName(MOODLE, found["name"], found["id"])
    if found := _BLACKBOARD.fullmatch(step):
        handed_in, receipt = _local(found["time"], "%Y-%m-%d-%H-%M-%S"), bool(found["receipt"])
        return PlatformName(BLACKBOARD, found["name"], handed_in=handed_in, receipt=receipt)
    if found := _CANVAS_ANONYMOUS.fullmatch(step) or _CANVAS.fullmatch(step):
        late, file_id = bool(found["late"]), int(found["file"] or 0)
        platform = CANVAS if found.re is _CANVAS else ANONYMOUS
        return PlatformName(platform, found["name"], found["id"], late, file_id=file_id)
    return None


def in_utc(time: datetime) -> datetime:
    """A time with no zone is taken to be this machine's."""
    return time.astimezone(UTC).replace(tzinfo=None)


def _brightspace_time(found: re.Match[str]) -> datetime | None:
    """The day may stand before its month, and the month's name may be cut short anywhere."""
    month = "".join(re.findall(r"[^\W\d]", found["day"]))[:3]
    day = " ".join(re.findall(r"\d+", found["day"]))
    time = f"{month} {day} {found['hour']}:{found['minute']}{found['half'] or ''}"
    return _local(time, "%b %d %Y %I:%M%p" if found["half"] else "%b %d %Y %H:%M")


def _local(text: str, form: str) -> datetime | None:
    try:
        return in_utc(datetime.strptime(text, form))
    except (ValueError, OverflowError):  # Such as a month's name in another language.
        return None
