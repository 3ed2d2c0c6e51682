"""Drives Formgrader in Chromium, on a server of its own that only this machine can reach."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.set_default_timeout(180_000)
        expect.set_options(timeout=180_000)
        yield page
        browser.close()


@contextmanager
def formgrader(page, folder, name):
    """Runs `gpulab formgrader NAME`, and opens the page that it starts at."""
    token = secrets.token_hex(16)
    options = ["--no-browser", "--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    environment = os.environ | {"JUPYTER_RUNTIME_DIR": str(folder / "runtime")}
    command = [sys.executable, "-m", "gpulab", "formgrader", name, *options]
    with open(folder / "server.log", "w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=log, stdout=log)
    try:
        pattern = re.compile(r"http://127\.0\.0\.1:[1-9]\d*")
        while not (address := pattern.search((folder / "server.log").read_text())):
            assert server.poll() is None, (folder / "server.log").read_text()
            page.wait_for_timeout(200)
        page.goto(f"{address[0]}/?token={token}")
        yield address[0]
    finally:
        page.goto("about:blank")
        server.terminate()
        server.wait()


def open_submission(page, address, exercise, student):
    page.goto(f"{address}/formgrader/gradebook/{exercise}/exercise_{exercise}")
    page.goto(address + page.locator("a.name-shown", has_text=student).get_attribute("href"))
    page.wait_for_load_state("networkidle")


def fill(page, field, text):
    with page.expect_response(lambda response: response.request.method == "PUT") as saved:
        page.fill(f"[id='{field}']", text)
        page.locator(f"[id='{field}']").blur()
    assert saved.value.ok


def press(page, row, column):
    """One of the icons in a table's row. Returns once nbgrader reports success."""
    page.locator("tr", has_text=row).locator(f"td.{column} a").click()
    expect(page.locator(".modal-title")).to_have_text("Success")
