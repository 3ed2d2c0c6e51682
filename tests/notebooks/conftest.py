import os

import pytest

from tests.notebooks.browser import NoChromiumError, chromium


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
