"""How fast `gpulab grade` marks a class, beside nbgrader's own commands with their own steps.

python -m benchmarks.grading_speed [--exercise 04_streams] [--students 100]
"""

import argparse
import copy
import os
import random
import shutil
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import nbformat
import psutil
from nbgrader.utils import is_solution

from gpulab.grading.classroom.processes import family

ROOT = Path(__file__).parents[1]
BAR_SECONDS = 15 * 60
PEER_SETTINGS = """
c.CourseDirectory.source_directory = "solutions"
c.ClearMarkScheme.enforce_metadata = False
"""


def write_class(folder, exercise, students):
    """Each student has solved each task, or left it as it was, by the toss of a loaded coin."""
    blank, solution = (
        nbformat.read(ROOT / part / exercise / f"exercise_{exercise}.ipynb", as_version=4)
        for part in ("exercises", "solutions")
    )
    answers = {cell.id: cell.source for cell in solution.cells if is_solution(cell)}
    coin = random.Random(0)
    for number in range(students):
        notebook = copy.deepcopy(blank)
        for cell in notebook.cells:
            if cell.id in answers and coin.random() < 0.8:
                cell.source = f"{answers[cell.id]}\n# Student {number}"
        place = folder / f"student{number:03}" / exercise
        place.mkdir(parents=True)
        nbformat.write(notebook, place / f"exercise_{exercise}.ipynb")


def timed(folder, *args):
    """Seconds on the clock, and of CPU for the whole family of processes."""
    path = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    environment = os.environ | {"PATH": os.pathsep.join(path)}
    start, cpu = time.perf_counter(), 0.0
    command = [sys.executable, "-m", *map(str, args)]
    process = psutil.Popen(command, cwd=folder, env=environment, stdout=DEVNULL, stderr=DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # A process that has ended is counted with its parent.
            cpu = max(cpu, sum(sum(member.cpu_times()[:4]) for member in family(process.pid)))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, cpu


def ours(folder, exercise, students):
    write_class(folder / "class", exercise, students)
    times = timed(folder, "gpulab", "grade", "class", "--course", ROOT, "--seed", 1, "--jobs", 2)
    assert len(list(folder.glob("class-grades/feedback/*.html"))) == students
    return *times, (folder / "class-grades/grades.csv").read_text("utf-8-sig")


def peer(folder, exercise, students):
    write_class(folder / "submitted", exercise, students)
    shutil.copytree(ROOT / "solutions" / exercise, folder / "solutions" / exercise)
    (folder / "nbgrader_config.py").write_text(PEER_SETTINGS)
    steps = ("generate_assignment", "autograde", "generate_feedback")
    return map(
        sum, zip(*(timed(folder, "nbgrader", step, exercise) for step in steps), strict=True)
    )


def show(name, students, seconds, cpu):
    each = f"{seconds / students:5.2f} s and {cpu / students:5.2f} CPU s each"
    print(
        f"{name:<13}{students:4} submissions: {seconds:6.1f} s, {cpu:6.1f} CPU s; {each}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exercise", default="04_streams")
    parser.add_argument("--students", type=int, default=100)
    options = parser.parse_args()
    exercise, most = options.exercise, options.students
    few = max(1, most // 4)
    print(f"Measured: {exercise}, with feedback, two at a time, on {psutil.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as scratch:
        runs = []
        for number, students in enumerate((few, most, most)):
            runs.append(ours(Path(scratch, str(number)), exercise, students))
            show("gpulab grade", students, *runs[-1][:2])
        peer_seconds, peer_cpu = peer(Path(scratch, "peer"), exercise, few)
        show("nbgrader", few, peer_seconds, peer_cpu)
    (few_seconds, few_cpu, _), (seconds, cpu, grades), (again, _, grades_again) = runs
    print(f"The slower full run took {max(seconds, again) / BAR_SECONDS:.0%} of 15 minutes.")
    growth = f"{seconds / few_seconds:.2f} times the time and {cpu / few_cpu:.2f} times the CPU"
    print(f"{most / few:g} times the submissions took {growth}.")
    print(f"nbgrader took {peer_seconds / few_seconds:.2f} times as long as gpulab grade.")
    if grades != grades_again:
        raise SystemExit("The two gradebooks differ.")
    print("The two gradebooks are the same.")


if __name__ == "__main__":
    main()
