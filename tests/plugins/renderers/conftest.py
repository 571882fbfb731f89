from pathlib import Path

import pytest

from skilled_plugins.renderers.html import Html


@pytest.fixture(scope="module")
def browser(request):
    from support.browser import chromium  # Without playwright it skips, which the tests of other formats must not.

    yield from chromium(*getattr(request, "param", ()))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a file, some HTML or some results. Unless it is `noisy`, the page must load, raise and log nothing."""
    incidents, pages = [], []

    def show(source, fragment="", noisy=False, **options):
        file = source if isinstance(source, Path) else tmp_path / f"{len(pages)}.html"
        if file is not source:
            file.write_text(source if isinstance(source, str) else Html().render(source), "utf-8")
        pages.append(page := browser.new_page(**options))
        if not noisy:
            page.on("request", lambda request: request.is_navigation_request() or incidents.append(request.url))
        for event in ("pageerror", "dialog", "popup", *["console"] * (not noisy)):
            page.on(event, lambda incident: incidents.append(incident))
        page.goto(file.as_uri() + fragment)
        return page

    yield show
    for page in pages:
        page.close()
    assert incidents == []
