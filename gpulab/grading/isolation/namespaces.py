"""The two namespaces of an exercise: the student's, and that of its set-up and check cells."""

import builtins
import copy
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType

from gpulab.grading.definitions import Definition, locked_definitions_in
from gpulab.grading.saved_notebook import Role

_RUNS_AN_ANSWER = re.compile(r"\.(?:call|launch)\(\s*(\w+)")


class Namespaces:
    """Locked cells run in a module of their own, which borrows from the student what it lacks.

    The student gets what a set-up cell defines, and may rebind it without changing any check.
    """

    def __init__(self, student: dict[str, object]) -> None:
        self.student = student
        self.module = ModuleType("__main__")
        self.checks = vars(self.module)
        self.owned: dict[str, Definition | None] = {}
        """The names that locked cells define, each with its code if that is known."""
        self.given: dict[str, object] = {}
        """What the student was given by those cells."""
        self._answers: set[str] = set()

    @contextmanager
    def locked_cell(self, source: str, role: Role) -> Iterator[dict[str, object]]:
        """Gives the globals to run the cell in."""
        self._answers.update(_RUNS_AN_ANSWER.findall(source))
        self.borrow()
        is_plain = role == "check" and "grading.check(" not in source
        displaced = self._borrow_variables() if is_plain else {}
        before, defined = dict(self.checks), locked_definitions_in(source)
        self.owned |= defined
        try:
            yield self.checks
        finally:
            for name, value in list(self.checks.items()):
                if name in defined or name not in before or before[name] is not value:
                    self.owned.setdefault(name, None)
                    displaced.pop(name, None)
                    self._give(name, value, role, is_plain)
            self.checks |= displaced

    def borrow(self) -> None:
        """Bring the student's names over. Python's built-ins stay, unless one names an answer."""
        for name in self.checks.keys() - self.owned.keys():
            if not name.startswith("__"):
                del self.checks[name]
        for name, value in self.student.items():
            if name not in self.owned and (name in self._answers or not _is_pythons(name)):
                self.checks[name] = value

    def _borrow_variables(self) -> dict[str, object]:
        """For a plain nbgrader test, any variable may be the answer. Returns what it displaces."""
        displaced = {}
        for name, value in self.student.items():
            if name in self.owned and name in self.checks and _is_variable(self.checks[name]):
                displaced[name], self.checks[name] = self.checks[name], value
            elif name not in self.checks and isinstance(value, FunctionType):
                self.checks[name] = value  # It has the name of a built-in.
        return displaced

    def _give(self, name: str, value: object, role: Role, is_plain: bool) -> None:
        """A check's functions are never given: an answer could call its reference."""
        if name.startswith("__") or (role == "check" and _is_pythons(name)):
            return
        is_free = name not in self.student or self.student[name] is self.given.get(name, self)
        is_shared = isinstance(value, ModuleType) or (is_plain and _is_variable(value))
        if role == "set-up" or (is_free and is_shared):
            # The student may write to a table, and the checks' own must stay as it is.
            is_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
            self.student[name] = self.given[name] = copy.copy(value) if is_array else value


def _is_pythons(name: str) -> bool:
    return name.startswith("__") or hasattr(builtins, name)


def _is_variable(value: object) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))
