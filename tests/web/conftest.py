from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import QUIET_FLAGS, chromium
from tests.clips import walk, write_video
from tests.web.serving import LAPTOP, client_of, serving

expect.set_options(timeout=30_000)


# Not for the session: Playwright keeps an event loop running, which async tests cannot share.
@pytest.fixture(scope="module")
def browser():
    program = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a memory's page, or an address. A script's error, or a request elsewhere, fails."""
    faults = []
    with ExitStack() as stack:

        def opened(memory, screen="", viewport=LAPTOP, **options):
            address = memory if isinstance(memory, str) else stack.enter_context(serving(memory))
            page = stack.enter_context(browser.new_context(viewport=viewport, **options)).new_page()
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
            page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
            page.goto(address + screen)
            return page

        yield opened
    assert faults == []


@pytest.fixture
def client(filled):
    with serving(filled) as address, client_of(address) as opened:
        yield opened


@pytest.fixture
def filmed(memory, tmp_path):
    """A cup walks from left to right in dock.mp4, for three seconds."""
    memory.remember(write_video(tmp_path / "dock.mp4", walk()))
    return memory
