"""Headless Chromium, cut off from the network."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a file with every fold unfolded, and afterwards checks that it asked for nothing."""
    context, events = browser.new_context(offline=True), []

    def opened(file):
        page = context.new_page()
        own = (file.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or events.append(r.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        return page

    yield opened
    context.close()
    assert events == []
