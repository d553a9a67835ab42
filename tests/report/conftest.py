from contextlib import ExitStack

import pytest
from browsers import launched_chromium
from report_cases import Viewer

from itk_retina.eye.eye import Eye
from itk_retina.eye.report.page import write_eye_report
from itk_retina.report.page import write_report


# Playwright holds the thread's event loop while it runs, so it must not outlive a module.
@pytest.fixture(scope="module")
def browser():
    with launched_chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's or an eye's report, or a page, and then insists on no complaint and no request."""
    problems = []
    with ExitStack() as stack:
        context = stack.enter_context(
            browser.new_context(viewport={"width": 1366, "height": 660}, offline=True, has_touch=True)
        )
        context.on(
            "console", lambda message: message.type in ("error", "warning") and problems.append(message.text)
        )
        context.on("weberror", lambda error: problems.append(error.error))
        context.on(
            "request",
            lambda request: (
                request.url.startswith(("data:", "blob:"))
                or (request.is_navigation_request() and request.url.startswith("file:"))
                or problems.append(request.url)
            ),
        )

        def opened(result=None, folder="result", *, path=None):
            if path is None:
                path = tmp_path / folder / "report.html"
                path.parent.mkdir(exist_ok=True)
                (write_eye_report if isinstance(result, Eye) else write_report)(result, path)
            page = context.new_page()
            page.goto(path.as_uri())
            page.frames[-1].wait_for_selector("[data-ready]")
            return Viewer(page, tmp_path)

        yield opened
    assert not problems
