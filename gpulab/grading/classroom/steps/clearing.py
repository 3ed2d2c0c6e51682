"""From a solution to an exercise: what nbgrader's own steps leave to do."""

from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import ClearSolutions, NbGraderPreprocessor
from nbgrader.utils import is_grade


class ClearAnswers(ClearSolutions):
    """Keeps the broken code of a "fix it" task, whose answer is in a mark scheme.

    nbgrader blanks a solution cell that has no solution region.
    """

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        if "BEGIN MARK SCHEME" in cell.source and self.begin_solution_delimeter not in cell.source:
            return cell, resources
        return super().preprocess_cell(cell, resources, index)


class TidyUp(NbGraderPreprocessor):
    """Drops what was emptied or left by the author's last run, and lets Run All pass failures."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        for cell in nb.cells:
            cell.source = cell.source.rstrip()
            cell.metadata.pop("execution", None)
            if is_grade(cell) and cell.cell_type == "code":
                cell.metadata.tags = sorted({*cell.metadata.get("tags", []), "raises-exception"})
        nb.cells = [cell for cell in nb.cells if cell.source or "nbgrader" in cell.metadata]
        nb.metadata.pop("widgets", None)
        return nb, resources
