import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser):
    """Opens a file in a browser that has no network. The test fails if the page errs, logs or asks for anything."""
    problems, pages = [], []

    def opened(file, width=1280, fragment=""):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, offline=True))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        page.goto(file.as_uri() + fragment)
        return page

    yield opened
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="session")
def markup():
    return "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7 * 7 }} 法院"
