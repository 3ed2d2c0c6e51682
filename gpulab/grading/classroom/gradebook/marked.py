"""Puts the gradebook's marks, comments and late penalty into a submission's report."""

from dataclasses import replace

from nbgrader import api

from gpulab.grading.classroom.gradebook import lateness
from gpulab.grading.classroom.gradebook.store import Entry, earned, points
from gpulab.grading.classroom.report import CellFeedback, SubmissionReport
from gpulab.grading.diagnoses import BROKEN_CHECK


def marked(report: SubmissionReport, entry: Entry) -> SubmissionReport:
    """The report as the student gets it. It has a score once any of its cells has one."""
    record = entry.record
    report = replace(report, comment=record.typed.get("comment", ""))
    if (marks := entry.marks) is None:
        return report
    grades = {grade.name: grade for grade in marks.grades}
    comments = {each.name: each.manual_comment or each.auto_comment for each in marks.comments}
    report = replace(
        report,
        entries=[_cell(e, grades.get(e.name), comments.get(e.name)) for e in report.entries],
        days_late=lateness.days_late(marks, record.late),
        extension_days=marks.assignment.extension / lateness.DAY
        if marks.assignment.extension
        else 0,
        late_penalty=marks.late_submission_penalty or 0,
    )
    if not report.entries and all(points(grade) is None for grade in marks.grades):
        return report
    return replace(
        report,
        adjustment=sum(grade.extra_credit or 0 for grade in marks.grades),
        score=max(earned(marks) - report.late_penalty, 0),
        max_score=marks.notebook.max_score,
    )


def _cell(cell: CellFeedback, grade: api.Grade | None, comment: str | None) -> CellFeedback:
    cell = replace(cell, comment=comment)
    if grade is None:
        return cell
    cell = replace(cell, points=grade.cell.max_score, score=points(grade))
    if not cell.written and (grade.auto_score is None or cell.diagnosis == BROKEN_CHECK):
        # What a faulty check says would blame the student.
        blameless = replace(cell, output="", images=[], diagnosis=BROKEN_CHECK)
        return replace(blameless, score=grade.manual_score)
    return replace(cell, automatic=grade.auto_score)
