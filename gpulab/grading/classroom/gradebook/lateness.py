"""Late penalties: a share of the points for each day, unless a person has set one."""

import math
from datetime import timedelta

from nbconvert.exporters import ResourcesDict
from nbformat import NotebookNode
from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties

from gpulab.grading.classroom.gradebook.store import ClassBook, Entry, earned

DAY = timedelta(days=1)


def days_late(marks: api.SubmittedNotebook, flagged: bool) -> int:
    """Days or parts of one, after any extension. A flag with no time counts as the first day."""
    submission = marks.assignment
    if submission.timestamp and (due := submission.assignment.duedate):
        overdue = submission.timestamp - due
    else:
        overdue = DAY if flagged else timedelta()
    return max(0, math.ceil((overdue - (submission.extension or timedelta())) / DAY))


def penalty_by_hand(entry: Entry, marks: api.SubmittedNotebook) -> float | None:
    penalty = marks.late_submission_penalty
    return None if penalty == entry.record.automatic_penalty else penalty


def full_penalty(entry: Entry, marks: api.SubmittedNotebook) -> float:
    """What lateness costs someone who has the points to lose."""
    percent = entry.book.recall("class", "late_percent")
    if percent is None or penalty_by_hand(entry, marks) is not None:
        return marks.late_submission_penalty or 0
    days = days_late(marks, entry.record.late)
    return round(marks.notebook.max_score * percent / 100 * days, 4)


def settle(entry: Entry) -> None:
    """Work the penalty out again, since dates, extensions and marks all change it."""
    if (marks := entry.marks) is None or penalty_by_hand(entry, marks) is not None:
        return
    penalty = min(full_penalty(entry, marks), max(earned(marks), 0)) or None
    if (penalty, penalty) != (marks.late_submission_penalty, entry.record.automatic_penalty):
        marks.late_submission_penalty = penalty
        entry.update(automatic_penalty=penalty)


class KeepLatePenalties(AssignLatePenalties):
    """nbgrader's step, which would wipe both a person's penalty and that of `--late-penalty`."""

    def preprocess(
        self, nb: NotebookNode, resources: ResourcesDict
    ) -> tuple[NotebookNode, ResourcesDict]:
        names = resources["nbgrader"]
        with ClassBook(names["db_url"]) as book:
            entry = Entry(book, names["student"], names["assignment"])
            if (marks := entry.marks) and penalty_by_hand(entry, marks) is None:
                super().preprocess(nb, resources)
                book.db.expire_all()
                entry.update(automatic_penalty=marks.late_submission_penalty)
                settle(entry)
                book.db.commit()
        return nb, resources
