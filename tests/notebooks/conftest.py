import os
import shutil

import pytest

from tests.notebooks.browser import NoChromiumError, chromium, jupyter_lab
from tools.refresh_notebooks import LESSONS


@pytest.fixture(scope="module")
def browser():
    """Chromium. A learner's machine may lack it, but CI must not."""
    try:
        with chromium() as launched:
            yield launched
    except NoChromiumError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = tmp_path_factory.mktemp("course") / "notebooks"
    return shutil.copytree(LESSONS, copy)


@pytest.fixture(scope="module")
def lab(browser, folder, tmp_path_factory):
    with jupyter_lab(folder, tmp_path_factory.mktemp("jupyter")) as server:
        yield server
