"""A course small enough to grade in a moment, and students' versions of it."""

import copy
import io
import json
import zipfile

from nbformat import v4

NAME = "01_tiny"


def cell(source, name, *, points=None, solution=False, markdown=False):
    marks = {"schema_version": 3, "grade_id": name, "solution": solution, "task": False}
    marks |= {"grade": points is not None, "locked": not solution}
    marks |= {} if points is None else {"points": points}
    new = v4.new_markdown_cell if markdown else v4.new_code_cell
    return new(source, id=name, metadata={"nbgrader": marks})


def hidden(line):
    return f"\n### BEGIN HIDDEN TESTS\n{line}\n### END HIDDEN TESTS"


def notebook(*cells):
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    return v4.new_notebook(cells=list(cells), metadata={"kernelspec": kernel})


def solution():
    return notebook(
        v4.new_markdown_cell("# A tiny exercise", id="title"),
        cell("import os\nseed = int(os.environ.get('GPULAB_GRADING_SEED', 0))", "setup"),
        v4.new_markdown_cell("## Double it\nReturn twice `x`.", id="first"),
        cell(
            "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x  # answer\n"
            "    ### END SOLUTION",
            "double",
            solution=True,
        ),
        cell("assert double(2) == 4, 'wrong for 2'", "double-shown", points=1),
        cell(
            "# More inputs."
            + hidden("n = seed % 1000 + 3\nassert double(n) == n + n, n  # secret"),
            "double-hidden",
            points=2,
        ),
        v4.new_markdown_cell("## Fix it\nThis drops the tail.", id="second"),
        v4.new_markdown_cell(
            "<!-- BEGIN MARK SCHEME -->\nanswer\n<!-- END MARK SCHEME -->", id="x"
        ),
        cell(
            "def blocks(n):\n    return n // 8\n\n\n### BEGIN MARK SCHEME\n"
            "def blocks(n):\n    return -(-n // 8)  # answer\n### END MARK SCHEME",
            "blocks",
            solution=True,
        ),
        cell("2 * (blocks(8) == 1) + 2 * (blocks(9) == 2)", "blocks-check", points=4),
    )


def other_solution():
    return notebook(
        v4.new_markdown_cell("# Another exercise\nSay why.", id="title"),
        cell("Because.", "why", points=3, solution=True, markdown=True),
        cell("### BEGIN SOLUTION\nwarp = 32\n### END SOLUTION", "warp", solution=True),
        cell("assert warp == 32", "warp-check", points=1),
    )


def write_course(folder):
    for name, nb in ((NAME, solution()), ("02_other", other_solution())):
        save(folder / "solutions" / name / f"{name}.ipynb", nb)
    return folder


RIGHT = {
    "double": "def double(x):\n    return x + x",
    "blocks": "def blocks(n):\n    return (n + 7) // 8",
}


def answered(blank, **answers):
    """The exercise with right answers, but for those given."""
    nb = copy.deepcopy(blank)
    for each in nb.cells:
        each.source = (RIGHT | answers).get(each.id, each.source)
    return nb


def find(nb, name):
    return next(each for each in nb.cells if each.id == name)


def dumps(nb):
    return json.dumps(nb, indent=1, ensure_ascii=False).encode()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else dumps(content))
    return path


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
