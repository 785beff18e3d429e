import os
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.study_app.support import run_server, serve_in_thread

AXE_OPTIONS = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
    "resultTypes": ["violations"],
}


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def server(app, request):
    """The app served from a thread, or by `seasoning serve` for the parameter "production"."""
    is_production = getattr(request, "param", None) == "production"
    with run_server("--workers", "1") if is_production else serve_in_thread(app) as server:
        yield server


@pytest.fixture
def page(browser, server):
    """A 320 px tab. Teardown fails on script errors, CSP violations and cross-origin requests."""
    context = browser.new_context(base_url=server.url, viewport={"width": 320, "height": 640})
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on(
        "console",
        lambda message: "Content Security Policy" in message.text and errors.append(message.text),
    )
    context.on(
        "request", lambda request: request.url.startswith(server.url) or errors.append(request.url)
    )
    yield context.new_page()
    context.close()
    assert errors == []


@pytest.fixture
def audit_page(page):
    def run_audit(name):
        page.evaluate(Axe().axe_script)
        for width in (1200, 320):
            page.set_viewport_size({"width": width, "height": 640})
            if output_directory := os.environ.get("SEASONING_SCREENSHOTS"):
                page.screenshot(path=Path(output_directory) / f"{name}-{width}.png", full_page=True)
            violations = page.evaluate("async o => (await axe.run(o)).violations", AXE_OPTIONS)
            assert violations == [], name
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name

    return run_audit
