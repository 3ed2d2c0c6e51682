"""Run a submission so that a cell which never ends, or kills its kernel, costs only itself."""

import ast
import os
import subprocess
import tempfile
import time

from nbclient.exceptions import DeadKernelError
from nbconvert.exporters import ResourcesDict
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import Execute
from traitlets import Integer, Unicode, default

from gpulab.grading import SEED_VARIABLE
from gpulab.grading.classroom.processes import CellLimits, kill_family, watched
from gpulab.grading.classroom.steps import kernel
from gpulab.grading.classroom.steps.diagnosing import diagnose
from gpulab.grading.classroom.steps.outputs import Message, OutputQuota, plain
from gpulab.grading.classroom.steps.titles import cell_name
from gpulab.grading.definitions import parse_cell
from gpulab.grading.diagnoses import MIME_TYPE
from gpulab.grading.saved_notebook import Role, role_in

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_ANNOUNCE = '__import__("gpulab.grading.isolation.autograding", fromlist="_").next_cell({!r})'


class ExecuteWithinLimits(Execute):
    """Runs a notebook's cells within limits. After one is stopped, a new kernel carries on."""

    cell_seconds = Integer(CellLimits.cell_seconds, help="The most for one cell.").tag(config=True)
    memory_bytes = Integer(CellLimits.memory_bytes, help="The most for the kernel.").tag(
        config=True
    )
    seed = Unicode(help="Chooses the hidden checks' inputs.").tag(config=True)

    @default("seed")
    def _seed_default(self) -> str:
        if not (seed := os.environ.get(SEED_VARIABLE, "")):
            self.log.warning("Set %s: the default hidden inputs are public.", SEED_VARIABLE)
        return seed

    def preprocess(
        self, nb: NotebookNode, resources: ResourcesDict
    ) -> tuple[NotebookNode, ResourcesDict]:
        self.nb, self.resources = nb, resources
        # The watcher keeps time. nbclient's own clocks would only interrupt, or give up.
        self.timeout, self.iopub_timeout = None, 2 * self.cell_seconds
        self.record_timing, self.shutdown_kernel, self.startup_timeout = False, "immediate", 180
        self._limits = CellLimits(self.cell_seconds, self.memory_bytes)
        self._deadline = time.monotonic() + self._limits.notebook_seconds
        exercise = resources["nbgrader"]["assignment"]
        self._seed = kernel.exercise_seed(self.seed, exercise) if self.seed else None
        self._stopped: dict[int, str] = {}
        self._flooded: set[int] = set()
        self._diagnoses: dict[int, str] = {}
        self._reached = 0
        self._code = [index for index, cell in enumerate(nb.cells) if cell.cell_type == "code"]
        self._to_run = {index: nb.cells[index].source for index in self._code}
        while self._in_time() and any(index >= self._reached for index in self._code):
            self._run_one_kernel()
        self._record_faults()
        diagnose(nb, self._diagnoses)
        return nb, resources

    def _in_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _run_one_kernel(self) -> None:
        self.reset_execution_trackers()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            self.km = kernel.manager(home)
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            with self.setup_kernel(env=kernel.environment(home, self._seed), **quiet):
                pid = kernel.pid(self.km)
                for index in list(self._to_run):
                    if not (self._in_time() and self._run(index, pid)):
                        break
                kill_family(pid)

    def _run(self, index: int, pid: int) -> bool:
        """Whether the kernel outlived the cell. A cell that runs again keeps its first result."""
        first = self.nb.cells[index] if index < self._reached else None
        cell = self.nb.cells[index] if first is None else v4.new_code_cell(self._to_run[index])
        self._quota, self._exited = OutputQuota(), False
        assert self.kc
        self.kc.execute(_ANNOUNCE.format(self._role(index)), silent=True, stop_on_error=False)
        with watched(pid, self._limits) as reasons:
            try:
                self.execute_cell(cell, index)
            except DeadKernelError:
                self._exited = True
        self.nb.cells[index] = first or cell
        if died := bool(reasons) or self._exited:
            self._stop(index, reasons[0] if reasons else "killed its kernel")
        if first is None:
            self._finish(cell, index)
        return not died

    def _role(self, index: int) -> Role | None:
        return role_in(self.nb.cells[index].metadata.get("nbgrader", {}))

    def _stop(self, index: int, why: str) -> None:
        """Its definitions get a new try: a check's helpers, or an answer above a long run."""
        definitions = _definitions(self.nb.cells[index].source)
        if definitions and index not in self._stopped:
            self._to_run[index] = definitions
        else:
            del self._to_run[index]
        self._stopped.setdefault(index, why)

    def _finish(self, cell: NotebookNode, index: int) -> None:
        self._reached = index + 1
        cell.outputs = [plain(output, self._seed) for output in cell.outputs]
        if self._quota.exceeded:
            self._flooded.add(index)
            cell.outputs.append(v4.new_output("stream", text="\n[The rest is not shown.]"))
        if index in self._stopped:
            _fail(cell, f"This cell {self._stopped[index]}, and was stopped.")

    def _record_faults(self) -> None:
        notes = self.nb.metadata.setdefault("notes", [])
        faults = [f"{self._name(index)} {why}." for index, why in sorted(self._stopped.items())]
        if late := [index for index in self._code if index >= self._reached]:
            limit = f"The notebook ran for more than {self._limits.notebook_seconds} s"
            faults.append(f"{limit}, so its last {len(late)} code cells were not run.")
            for index in late:
                _fail(self.nb.cells[index], f"{limit}, so this cell was not run.")
        notes += faults + [f"{self._name(i)} printed too much." for i in sorted(self._flooded)]
        self.nb.metadata["stopped"] = bool(faults)

    def _name(self, index: int) -> str:
        title = cell_name(self.nb, index)
        return title[0].upper() + title[1:]

    def output(
        self, outs: list[NotebookNode], msg: Message, display_id: str | None, cell_index: int
    ) -> NotebookNode | None:
        if key := msg["content"].get("data", {}).get(MIME_TYPE):
            self._diagnoses.setdefault(cell_index, str(key))
        elif self._quota.admit(msg["msg_type"], msg["content"]):
            return super().output(outs, msg, None, cell_index)
        return None

    def handle_comm_msg(self, outs: list[NotebookNode], msg: Message, cell_index: int) -> None:
        """Widgets are not kept: feedback cannot show them, and their state has no bound."""

    def on_cell_executed(self, *, execute_reply: Message, **others: object) -> None:
        super().on_cell_executed(execute_reply=execute_reply, **others)
        # `exit()` answers first and ends the kernel later, which would blame the next cell.
        payloads = execute_reply["content"].get("payload", [])
        self._exited = any(payload.get("source") == "ask_exit" for payload in payloads)


def _definitions(source: str) -> str:
    """The cell's functions, classes and imports, and the assignments that stand above them."""
    statements = parse_cell(source).body
    last = max((each.lineno for each in statements if isinstance(each, ast.FunctionDef)), default=0)
    return "\n".join(
        ast.unparse(each)
        for each in statements
        if isinstance(each, _DEFINITIONS) or (isinstance(each, ast.Assign) and each.lineno < last)
    )


def _fail(cell: NotebookNode, why: str) -> None:
    # nbgrader scores a cell by the first error or result that it finds.
    cell.outputs = [output for output in cell.outputs if output.output_type != "execute_result"]
    cell.outputs.append(v4.new_output("error", ename="Stopped", evalue=why, traceback=[why]))
