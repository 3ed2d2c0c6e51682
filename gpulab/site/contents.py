"""The files that a site serves: lessons, exercises and docs, and never a solution."""

import json
from pathlib import Path

import nbformat
from nbformat.v4.rwbase import rejoin_lines

from gpulab.errors import GpuLabError
from gpulab.grading.classroom import release
from gpulab.grading.classroom.layout import EXERCISES, SOLUTIONS
from gpulab.grading.classroom.steps.reading import read_notebook

_KERNEL_METADATA = {
    "kernelspec": {"name": "python", "display_name": "Python (Pyodide)", "language": "python"},
    "language_info": {
        "codemirror_mode": {"name": "python", "version": 3},
        "file_extension": ".py",
        "mimetype": "text/x-python",
        "name": "python",
        "nbconvert_exporter": "python",
        "pygments_lexer": "ipython3",
        "version": "3.8",
    },
}
"""What the browser's kernel writes into a notebook that it opens."""


def site_contents(course: Path, lessons: Path, kit: Path) -> release.Contents:
    """What students get of `course`, and the docs of `kit`."""
    if (course / SOLUTIONS).is_dir():
        contents = release.student_copy(course, lessons, None)
    else:
        contents = release.released(EXERCISES, course / EXERCISES)
        contents |= release.released("notebooks", lessons)
    if not (notebooks := [path for path in contents if path.suffix == ".ipynb"]):
        raise GpuLabError(f"{course} has no notebooks. Give --course a folder that has some.")
    if names := [str(path) for path in contents if set("#?%") & set(str(path))]:
        raise GpuLabError(
            f"JupyterLite cannot open a file with #, ? or % in its path. Rename {', '.join(names)}."
        )
    contents |= {path: _for_the_browser(path, contents[path]) for path in notebooks}
    contents |= {"docs" / path: text for path, text in release.read(kit / "docs").items()}
    return contents | {
        path: _in_ascii(contents[path]) for path in contents if path.suffix == ".svg"
    }


def _in_ascii(svg: bytes) -> bytes:
    """JupyterLite cannot show a figure that has any other character."""
    return svg.decode(errors="replace").encode("ascii", "xmlcharrefreplace")


def _for_the_browser(path: Path, content: bytes) -> bytes:
    """Else merely opening it would save a copy in the browser, which hides later corrections."""
    try:
        metadata = read_notebook(content).metadata | _KERNEL_METADATA
    except GpuLabError as error:
        raise GpuLabError(f"Students could not open {path}: {error}. Mend or remove it.") from None
    notebook = nbformat.from_dict(json.loads(content, strict=False) | {"metadata": metadata})
    # JupyterLite would put commas between the lines of a stored output.
    return json.dumps(rejoin_lines(notebook)).encode()
