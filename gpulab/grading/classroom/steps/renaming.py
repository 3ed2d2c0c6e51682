"""Give a submission the file name that nbgrader's database has for its exercise."""

from contextlib import suppress
from pathlib import Path

from nbgrader.api import Gradebook, MissingEntry

from gpulab.grading.classroom.layout import notebook_stems


def rename_submission(notebooks: list[str], db_url: str) -> None:
    """Rename one student's file in place, and in `notebooks`. nbgrader skips any other name."""
    folder = Path(notebooks[0]).parent
    stems = notebook_stems(folder.name)
    with Gradebook(db_url) as gradebook, suppress(MissingEntry):
        known = {notebook.name for notebook in gradebook.find_assignment(folder.name).notebooks}
        for given, wanted in (stems, stems[::-1]):
            source, target = (folder / f"{stem}.ipynb" for stem in (given, wanted))
            if known == {wanted} and str(source) in notebooks and not target.exists():
                notebooks[notebooks.index(str(source))] = str(source.rename(target))
