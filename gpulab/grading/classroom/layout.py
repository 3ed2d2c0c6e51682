"""Where a course keeps its notebooks.

An exercise is named after its folder. The notebook in it is `exercise_NAME.ipynb`, which no one
can take for the lesson, or plain `NAME.ipynb`, as gpulab 0.1.0 had it.
"""

from pathlib import Path

SOLUTIONS, EXERCISES = "solutions", "exercises"
DATABASE, SUBMITTED, AUTOGRADED = "gradebook.db", "submitted", "autograded"
"""nbgrader's own names."""
OLD_STATE = ".state"
"""Where gpulab 0.1.0 kept a class's results, before there was a database."""


def notebook_stems(exercise: str) -> tuple[str, str]:
    """The names that an exercise's notebook may have, the usual one first."""
    return f"exercise_{exercise}", exercise


def notebook_in(folder: Path) -> Path:
    """The notebook in an exercise's folder, under whichever name it has."""
    usual, plain = (folder / f"{stem}.ipynb" for stem in notebook_stems(folder.name))
    return plain if plain.exists() and not usual.exists() else usual
