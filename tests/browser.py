"""A real Chromium. Import `chromium` and `page` into a test module to use them."""

import shutil

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def chromium():
    """For one module only: while Playwright is open, its thread cannot call asyncio.run."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A new page. A script error, a dialog or anything that its policy blocked fails the test."""
    context = chromium.new_context(viewport={"width": 1280, "height": 800})
    opened, trouble = context.new_page(), []
    opened.on("pageerror", lambda error: trouble.append(str(error)))
    opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    opened.on("console", lambda said: "Security Policy" in said.text and trouble.append(said.text))
    yield opened
    context.close()
    assert not trouble
