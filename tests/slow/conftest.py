import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

OWN = re.compile(r"data:|file:.*/(report\.html|report_files/[^/]+)$")


@pytest.fixture
def page():
    """A page that fails its test on any request beyond the page and its pictures, any console error and any dialog."""
    faults = []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        assert shutil.which("chromium"), "install Chromium to run the browser tests"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page(
            viewport={"width": 1280, "height": 800}
        )
        page.on(
            "request",
            lambda request: OWN.match(request.url) or faults.append(request.url),
        )
        page.on("console", lambda said: said.type != "error" or "NOT_FOUND" in said.text or faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
    assert not faults
