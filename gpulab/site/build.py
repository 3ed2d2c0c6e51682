"""Has JupyterLite build the site around the course's files."""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gpulab.site.compiling import gather_ptx
from gpulab.site.folder import publish
from gpulab.site.parts import SiteParts, fetch_parts
from gpulab.site.runtime import RUNTIME, kernel_settings, write_runtime
from gpulab.site.tools import node_program, run_tool

_CONTENTS_PAGE = Path("notebooks/contents.ipynb")
_OVERRIDES = {
    "@jupyterlab/docmanager-extension:plugin": {
        "autosaveInterval": 3,  # seconds: a tab may be closed at any moment
        # On a slow device saves overlap, and one would take the other for another tab's.
        "lastModifiedCheckMargin": 30_000,  # milliseconds
        "defaultViewers": {"markdown": "Markdown Preview"},
    },
    "@jupyterlab/notebook-extension:tracker": {
        "kernelShutdown": True,  # when its tab is closed
        "autoStartDefaultKernel": True,  # There is only one, so a new notebook need not ask.
        "codeCellConfig": {"lineWrap": True},  # A tablet is narrower than a line of the lessons.
    },
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
}


def build_site(contents: Mapping[Path, bytes], folder: Path, say: Callable[[str], None]) -> None:
    """Write a site that serves `contents` to `folder`. `say` is told of each step."""
    node_program("node")  # It is needed last, so ask for it before the long steps.
    say("Fetching Pyodide and its libraries, unless an earlier build has.")
    parts = fetch_parts()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        say("Running the notebooks, to compile their CUDA C.")
        _write_files(scratch / "trial", contents)
        gather_ptx(scratch / "trial", scratch / "ptx")
        say("Building the site.")
        site = _build_jupyterlite(contents, parts, scratch / "lite")
        write_runtime(parts, scratch / "ptx", site / RUNTIME, scratch)
        publish(site, folder)


def _build_jupyterlite(contents: Mapping[Path, bytes], parts: SiteParts, project: Path) -> Path:
    _write_files(project / "files", contents)
    page = {
        "appName": "gpulab",
        "exposeAppInBrowser": True,
        "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": kernel_settings()},
    }
    build = {
        "apps": ["lab"],
        "lite_dir": str(project),
        "output_dir": str(site := project / "_output"),
        "federated_extensions": list(map(str, parts.extensions)),
        "ignore_sys_prefix": True,
        "ignore_contents": [],
        "no_sourcemaps": True,
    }
    settings: dict[str, Any] = {
        "jupyter-lite.json": {"jupyter-lite-schema-version": 0, "jupyter-config-data": page},
        "jupyter_lite_config.json": {"LiteBuildConfig": build},
        "overrides.json": _OVERRIDES,
        "workspaces/default.jupyterlab-workspace": _opening_workspace(contents),
    }
    _write_files(project, {Path(name): json.dumps(v).encode() for name, v in settings.items()})
    run_tool([sys.executable, "-m", "jupyterlite_core", "build"], "build JupyterLite", cwd=project)
    (site / ".nojekyll").touch()  # Else GitHub Pages leaves out names that start with "_".
    return site


def _opening_workspace(contents: Mapping[Path, bytes]) -> dict[str, Any]:
    """The layout of a first visit: the contents page, or else the first notebook."""
    notebooks = (path for path in contents if path.suffix == ".ipynb")
    path = min(notebooks, key=lambda p: (p != _CONTENTS_PAGE, p.parts[0] != "notebooks", p))
    tab = f"notebook:{path.as_posix()}"
    dock = {"type": "tab-area", "currentIndex": 0, "widgets": [tab]}
    state = {
        "layout-restorer:data": {"main": {"dock": dock, "current": tab}},
        "file-browser-filebrowser:cwd": {"path": path.parent.as_posix()},
        tab: {"data": {"path": path.as_posix(), "factory": "Notebook"}},
    }
    return {"data": state, "metadata": {"id": "default"}}


def _write_files(folder: Path, contents: Mapping[Path, bytes]) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
