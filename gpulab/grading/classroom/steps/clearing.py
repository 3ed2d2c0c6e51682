"""From a solution to an exercise: what nbgrader's own steps leave to do."""

import re
from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import ClearSolutions, NbGraderPreprocessor
from nbgrader.utils import is_grade, is_solution


class ClearAnswers(ClearSolutions):
    """Leaves the broken code of a "fix it" task as it is, with no stub after it.

    Such a cell has the broken code, then a solution region at the left margin that redefines it.
    """

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> tuple[Any, Any]:
        begin, end = map(re.escape, (self.begin_solution_delimeter, self.end_solution_delimeter))
        mended = re.search(rf"^#[^\n]*{begin}.*?{end}[^\n]*\n?", cell.source, re.M | re.S)
        before = cell.source[: mended.start()] if mended else ""
        if mended and is_solution(cell) and re.search(r"^[^#\s]", before, re.M):
            cell.source = before + cell.source[mended.end() :]
            if self.begin_solution_delimeter not in cell.source:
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
