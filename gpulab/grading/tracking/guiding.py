"""What a check does in a learner's notebook: it names cells to run, and records its result."""

import os
import time
from dataclasses import dataclass

from gpulab.errors import GpuLabError
from gpulab.grading.tracking.attempts import Attempt, add_attempt
from gpulab.grading.tracking.definitions import dependencies, fingerprint
from gpulab.grading.tracking.notebook import SavedNotebook, notebooks_in
from gpulab.grading.tracking.session import Session, current_session
from gpulab.grading.tracking.status import Status
from gpulab.grading.tracking.table import DISPLAY_ID, progress


@dataclass(frozen=True)
class RunningCheck:
    """A check that a learner is running in an exercise notebook."""

    test: str
    session: Session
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
        needed = dependencies(
            test, lambda name: session.definition(name) or notebook.definition(name, test)
        )
        missing = [name for name in needed if not session.has(name)]
        defining = {name: notebook.cell_defining(name, test) for name in missing}
        if labels := [cell.label for cell in notebook.cells if cell in defining.values()]:
            return (
                f"Run {', then '.join(labels)}, and then this cell again. If a cell ends in an "
                "error, mend that first. After a restart, every cell has to be run again: "
                "Run > Run All Above Selected Cell does that."
            )
        # A name that only the learner's code uses is a slip, which running that code will show.
        wanted = [name for name in missing if notebook.checks_use(name, test)]
        if wanted and (answer := notebook.answer_cell(test)):
            return (
                f"This check needs `{wanted[0]}`, which {answer.label} should define. Keep that "
                "name, run that cell, mend any error that it shows, and then run this cell again."
            )
        return None

    def record(self, passed: bool) -> None:
        """Keep the result beside the notebook, and redraw any table of progress."""
        from IPython.display import update_display

        folder, code = self.session.folder, fingerprint(self.test, self.session.definition)
        try:
            add_attempt(folder, Attempt(self.test, code, passed, time.time()))
        except OSError as error:
            print(f"Your progress is not kept: {folder} cannot be written ({error.strerror}).")
            return
        except GpuLabError as error:
            print(f"Your progress is not kept: {error}")
            return
        now, title = progress(), self.notebook.cells_up_to(self.test)[-1].task
        update_display(now.bundle(), raw=True, display_id=DISPLAY_ID)
        tasks = (task for exercise in now.exercises for task in exercise.tasks)
        if passed and any((task.title, task.status) == (title, Status.PASSED) for task in tasks):
            print(f"This task is done. {now.summary()}")
