"""Release, grade, mark in Formgrader, late work, a mended check, regrade, export.

python -m benchmarks.class_trial FOLDER

It stops at the first thing that is wrong, and leaves the class and screenshots in the new FOLDER.
"""

import argparse
import csv
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.class_trial import made_up
from benchmarks.class_trial.formgrader import browser_page, fill, formgrader, open_submission, press
from benchmarks.class_trial.made_up import LETTERS, WEEKS, work


class Trial:
    def __init__(self, folder):
        self.folder, self.sheet = folder, folder / "spring/grades.csv"

    def run(self, command):
        print(f"$ {command}", flush=True)
        words = [sys.executable, "-m", *shlex.split(command)]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        print(done.stderr + done.stdout, flush=True)
        assert done.returncode == 0
        return done.stderr

    def download(self, name, week, times, **files):
        sent = {(c, time): files.get(c) or work(self.folder, week, c) for c, time in times.items()}
        made_up.write_download(self.folder / name, sent)

    def rows(self):
        with open(self.sheet, encoding="utf-8-sig", newline="") as file:
            return {(r["student"][-1], WEEKS.index(r["exercise"])): r for r in csv.DictReader(file)}

    def scores(self, week, letters):
        return [float(self.rows()[letter, week]["score"]) for letter in letters]

    def type(self, letter, week, **cells):
        rows = self.rows()
        rows[letter, week] |= cells
        with open(self.sheet, "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, rows[letter, week])
            writer.writeheader()
            writer.writerows(rows.values())


def release(trial, page):
    made_up.write_course(trial.folder / "my-course")
    trial.run("gpulab release --course my-course --out handout")
    with formgrader(page, trial.folder, "my-course"):
        press(page, WEEKS[0], "assign")


def first_week(trial, page):
    """Student G hands in the lesson. Everyone's written answer is marked in Formgrader."""
    lesson = (trial.folder / "handout/notebooks" / f"{WEEKS[0]}.ipynb").read_text("utf-8")
    trial.download("week1.zip", 0, dict.fromkeys(LETTERS, "Feb 10, 2030 905 PM"), G=lesson)
    trial.run(
        "gpulab grade week1.zip --course my-course --out spring --due 2030-02-10 --late-penalty 10"
    )
    assert trial.rows()["G", 0]["status"] == "wrong file"
    assert trial.scores(0, "AB") == [10, 8]

    with formgrader(page, trial.folder, "spring") as address:
        for letter in "ACDEFHIJB":
            open_submission(page, address, WEEKS[0], f"Student_{letter}")
            fill(page, "why", "2")
        assert page.title() != "ran"
        fill(page, "saxpy-any_length", "1")
        fill(page, "saxpy-comment", "Right, but for the <guard>.")
        page.locator("#saxpy-comment").scroll_into_view_if_needed()
        page.screenshot(path=trial.folder / "formgrader.png")
        page.goto(f"{address}/formgrader/manage_submissions/{WEEKS[0]}")
        press(page, "Student_B", "autograde")

    trial.download("late.zip", 0, {"G": "Feb 13, 2030 1000 AM"})
    trial.run("gpulab grade late.zip --out spring")
    assert trial.scores(0, "ABG") == [12, 11, 6.4]
    trial.type("G", 0, **{"extension_days": "2", "task:why": "1.5", "comment": "Get well soon."})


def second_week(trial):
    """A check is broken, and is mended after an adjustment."""
    times = dict.fromkeys(LETTERS, "Feb 17, 2030 1159 PM") | {"B": "Feb 18, 2030 1201 AM"}
    trial.download("week2.zip", 1, times)
    assert " is broken" in trial.run("gpulab grade week2.zip --out spring --due 2030-02-17")
    assert trial.rows()["A", 1]["task:relay-relay_overlaps"] == ""
    trial.type("D", 1, adjustment="-1")
    made_up.mend_check(trial.folder / "my-course")
    assert "roken" not in trial.run("gpulab grade spring")
    [on_time, late] = trial.scores(1, "FB")
    assert (trial.scores(1, "AD"), round(on_time - late, 2)) == ([12, 11], 1.2)


def third_week(trial):
    trial.download("week3.zip", 2, dict.fromkeys(LETTERS, "Feb 24, 2030 400 PM"))
    trial.run("gpulab grade week3.zip --out spring --due 2030-02-24")

    made_up.write_roster(trial.folder / "roster.csv")
    said = trial.run("gpulab grade spring --seed another --roster roster.csv")
    assert (trial.scores(0, "ABG"), trial.scores(1, "AD")) == ([12, 11, 10.3], [12, 11])
    assert "Unmatched: Student J" in said
    assert f"Missing from {WEEKS[0]}: Student K." in said
    upload = (trial.folder / "spring/upload-to-brightspace.csv").read_text("utf-8")
    assert "#71,#studentg,10.3,12,12,#" in upload


def look(trial, page):
    page.goto((trial.folder / "spring/class.html").as_uri())
    for diagnosis in ("No bounds guard", "A buffer reused too early", "A missing barrier"):
        assert diagnosis in page.inner_text("body")
    page.screenshot(path=trial.folder / "class.png", full_page=True)
    page.screenshot(path=trial.folder / "class-top.png")
    page.get_by_role("link", name="Student B").first.click()
    for mark in ("Right, but for the <guard>.", "Marked by your instructor", "Late penalty"):
        assert mark in page.inner_text("body")
    page.screenshot(path=trial.folder / "student.png", full_page=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    trial = Trial(parser.parse_args().folder.resolve())
    trial.folder.mkdir(parents=True)
    with browser_page() as page:
        release(trial, page)
        first_week(trial, page)
        second_week(trial)
        third_week(trial)
        look(trial, page)
    print(f"Every mark was as expected. The screenshots are in {trial.folder}")


if __name__ == "__main__":
    main()
