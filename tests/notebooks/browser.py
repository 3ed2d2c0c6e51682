"""A real JupyterLab on loopback, and a real Chromium to drive it."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import psutil

from tools.refresh_notebooks import METADATA

EXPLORERS = ".gpulab-frame:has(.gpulab-control)"
# What plotly has put on the screen, not what it was asked to.
DRAWN = """frame => [...frame.querySelectorAll('.js-plotly-plot :is(.point path, .js-line, image)')]
    .map(shape => shape.getAttribute('d') + shape.style.fill + shape.getAttribute('href')).join()"""
# How far each widget, picture, chart or control reaches past the edge of its cell, in pixels.
OVERHANG = """() => Math.max(...[...document.querySelectorAll(
    '.gpulab-live, .gpulab-live :is(.main-svg, input, button, select), .jp-Cell img')]
    .map(part => part.getBoundingClientRect().right
        - part.closest('.jp-Cell').getBoundingClientRect().right))"""

_EDIT = """([old, text]) => {
    const cells = [...jupyterapp.shell.currentWidget.model.cells].map(cell => cell.sharedModel);
    const cell = cells.find(each => each.source.includes(old));
    cell.source = cell.source.replace(old, text);
}"""
_SHUT = """async () => {
    const open = jupyterapp.shell.currentWidget;
    await open.sessionContext.shutdown();
    open.dispose();
}"""
_OPEN = """async path => {
    const next = await jupyterapp.commands.execute('docmanager:open', { path });
    await next.context.ready;
    await next.sessionContext.ready;
}"""
_LAPTOP = {"width": 1280, "height": 900}
_SETTINGS = {
    # Cells out of sight must be in the page to be found.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "docmanager-extension/plugin": {"autosave": False},
}
# These cost time, and play no part in what a notebook shows.
_PANELS = ("console", "debugger", "help", "launcher", "lsp", "running", "statusbar", "toc")
_NBGRADER = ("formgrader", "validate_assignment", "assignment_list", "course_list")
_CONFIG = {
    "jupyter_server_config.json": {
        "ServerApp": {
            "jpserver_extensions": {f"nbgrader.server_extensions.{n}": False for n in _NBGRADER}
        },
        "LanguageServerManager": {"autodetect": False},
        "LabApp": {"extension_manager": "readonly"},
    },
    "labconfig/page_config.json": {
        "buildCheck": False,
        "disabledExtensions": dict.fromkeys(
            ["@jupyter/nbgrader", *(f"@jupyterlab/{n}-extension" for n in _PANELS)], True
        ),
    },
}
# Playwright could refuse the requests itself, but would then turn off the browser's cache.
_NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class NoChromiumError(Exception):
    pass


@contextmanager
def chromium():
    """GPULAB_CHROMIUM's browser, else one on the PATH, else Playwright's own."""
    if not importlib.util.find_spec("playwright"):
        raise NoChromiumError("Playwright is not installed: `pip install playwright`.")
    from playwright.sync_api import sync_playwright

    on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        path = os.environ.get("GPULAB_CHROMIUM") or next(
            on_path, playwright.chromium.executable_path
        )
        if not os.path.exists(path):
            raise NoChromiumError("There is no Chromium: `playwright install chromium`.")
        browser = playwright.chromium.launch(
            executable_path=path, args=[_NO_NETWORK, "--no-proxy-server"]
        )
        yield browser
        browser.close()


@contextmanager
def jupyter_lab(folder, home, **environment):
    """Serve `folder`, with Jupyter's own files under `home`. Yields its address and token."""
    for name, settings in _SETTINGS.items():
        _write_json(home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings", settings)
    for name, config in _CONFIG.items():
        _write_json(home / "config" / name, config)
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    token = secrets.token_hex(16)
    environment |= {name: str(home / place) for name, place in places.items()}
    environment |= {"JUPYTER_TOKEN": token, "GPULAB_DEVICE": "virtual"}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--expose-app-in-browser", f"--ServerApp.root_dir={folder}"]
    with open(home / "server.log", "w") as log:
        server = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
    try:
        yield _address(server, home), token
    finally:
        kernels = psutil.Process(server.pid).children() if server.poll() is None else []
        server.terminate()
        server.wait(30)
        for kernel in psutil.wait_procs(kernels, timeout=5)[1]:
            kernel.kill()


def _write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def _address(server, home):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        for path in home.glob("runtime/jpserver-*.json"):
            if (text := path.read_text()).rstrip().endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'server.log').read_text()}")


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited a minute for {what}."
        time.sleep(0.05)
    return result


def notebook_of(folder, name, code):
    cells = [nbformat.v4.new_code_cell(f"import os\nfrom gpulab import widgets\n{code}")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=METADATA), folder / name)
    return name


class Notebook:
    """One notebook, open in a page that can reach no other machine."""

    def __init__(self, browser, lab, name, theme="light"):
        self._address, self._token = lab
        self._requests = []
        self.page = browser.new_page(viewport=_LAPTOP, color_scheme=theme)
        self.page.set_default_timeout(120_000)
        self.page.on("request", lambda request: self._requests.append(request.url))
        self.load(name)

    def load(self, name):
        """Load the page afresh, with this notebook alone. It finds its kernel, if it has one."""
        workspace = f"{self._address}lab/workspaces/{secrets.token_hex(4)}"
        self.page.goto(f"{workspace}/tree/{name}?token={self._token}")
        self._wait_for_kernel()

    def shut(self):
        """Close the notebook without saving it, and end its kernel."""
        self.page.evaluate(_SHUT)

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'",
            polling=50,
        )

    def switch_to(self, name):
        """Open another notebook in its place, which is far quicker than loading the page."""
        self.shut()
        self.page.set_viewport_size(_LAPTOP)
        self.page.evaluate(_OPEN, name)
        self._wait_for_kernel()

    @property
    def outside_requests(self):
        own = (self._address, "blob:", "data:")
        return [url for url in self._requests if not url.startswith(own)]

    def command(self, name):
        """Run one of JupyterLab's commands to its end."""
        self.page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)

    def run_all(self):
        self.command("notebook:clear-all-cell-outputs")
        self.command("notebook:run-all-cells")

    def edit(self, old, new):
        """Replace text in the first cell that holds it."""
        self.page.evaluate(_EDIT, [old, new])

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")

    def set_pane_width(self, pixels):
        """With the file browser shut, since it would take a share of the change."""
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.page.locator("#filebrowser").wait_for(state="hidden")
        self.page.evaluate("new Promise(requestAnimationFrame)")
        pane = self.page.locator(".jp-NotebookPanel").bounding_box()["width"]
        size = self.page.viewport_size
        self.page.set_viewport_size(size | {"width": round(size["width"] - pane + pixels)})

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()
