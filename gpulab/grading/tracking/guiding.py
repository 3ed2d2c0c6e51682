"""What a check does in a learner's notebook: it names cells to run, and records its result."""

import os
import time
from dataclasses import dataclass

from gpulab.errors import GpuLabError
from gpulab.grading.definitions import dependencies, fingerprint
from gpulab.grading.display import show_to_learner
from gpulab.grading.failure import CheckError, NotRunError
from gpulab.grading.saved_notebook import SavedNotebook, notebooks_in
from gpulab.grading.tracking.attempts import Attempt, add_attempt, read_attempts
from gpulab.grading.tracking.session import NotebookSession, current_session
from gpulab.grading.tracking.status import CheckStatus
from gpulab.grading.tracking.table import DISPLAY_ID, progress


@dataclass(frozen=True)
class RunningCheck:
    """A check that a learner is running in an exercise notebook."""

    test: str
    session: NotebookSession
    notebook: SavedNotebook

    @classmethod
    def of(cls, test: str) -> "RunningCheck | None":
        """None outside a notebook, under nbgrader, or if no saved exercise checks `test`."""
        session = current_session()
        if session is None or "NBGRADER_EXECUTION" in os.environ:
            return None
        notebooks = [each for each in notebooks_in(session.folder) if each.cells_up_to(test)]
        if not notebooks:
            return None
        running = max(notebooks, key=lambda each: (session.runs(each.path), each.saved_at))
        return cls(test, session, running)

    def missing_step(self) -> str | None:
        """What the learner must do first, if the check uses a name that is not defined."""
        test, session, notebook = self.test, self.session, self.notebook
        needed = dependencies(test, session.lookup(notebook, test))
        missing = [use for use in needed if not session.has(*use)]
        defining = [notebook.cell_defining(*use, test) for use in missing]
        if labels := [cell.label for cell in notebook.cells if cell in defining]:
            return (
                f"Run {', then '.join(labels)}, and then this cell again. If a cell ends in an "
                "error, mend that first. After a restart, every cell has to be run again: "
                "Run > Run All Above Selected Cell does that."
            )
        # A name that only the learner's code uses is a slip, which running that code will show.
        wanted = [name for name, for_checks in missing if for_checks]
        if wanted and (answer := notebook.answer_cell(test)):
            return (
                f"This check needs `{wanted[0]}`, which {answer.label} should define. Keep that "
                "name, run that cell, mend any error that it shows, and then run this cell again."
            )
        return None

    def fail(self, failure: CheckError) -> None:
        """Show the failure, and record it if the check got as far as running."""
        if self._is_repeat():
            failure.note = "The answer is as it was last time. If you edited it, run its cell."
        show_to_learner(failure)
        if not isinstance(failure, NotRunError):
            self.record(passed=False)

    def _is_repeat(self) -> bool:
        """Whether the last run of this check had the same code, as when an edit was not run."""
        try:
            earlier = [
                each for each in read_attempts(self.session.folder) if each.test == self.test
            ]
        except (OSError, GpuLabError):  # `record` tells the learner.
            return False
        return bool(earlier) and earlier[-1].fingerprint == self._fingerprint()

    def _fingerprint(self) -> str:
        return fingerprint(self.test, self.session.definition)

    def record(self, passed: bool) -> None:
        """Keep the result beside the notebook, and redraw any table of progress."""
        from IPython.display import update_display

        folder = self.session.folder
        try:
            add_attempt(folder, Attempt(self.test, self._fingerprint(), passed, time.time()))
        except OSError as error:
            print(f"Your progress is not kept: {folder} cannot be written ({error.strerror}).")
            return
        except GpuLabError as error:
            print(f"Your progress is not kept: {error}")
            return
        now, title = progress(), self.notebook.cells_up_to(self.test)[-1].task
        update_display(now.bundle(), raw=True, display_id=DISPLAY_ID)
        tasks = (task for exercise in now.exercises for task in exercise.tasks)
        if passed and any(
            (task.title, task.status) == (title, CheckStatus.PASSED) for task in tasks
        ):
            print(f"This task is done. {now.summary()}")
