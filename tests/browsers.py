"""One user at pages on disk, in Chromium or in Firefox. Playwright cannot drive Debian's Firefox."""

import gc
import json
import shutil
import socket
import time
import warnings
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it imports telnetlib
    from marionette_driver.keys import Keys
    from marionette_driver.marionette import Marionette

PATIENCE_SECONDS = 30
CHROMIUM_FEATURES_OFF = (
    # Each new window would load its address bar's menus, at two thirds of the cost of a report.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    # This list replaces Playwright's own, so it repeats those that keep pages predictable and offline.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    *("ThirdPartyStoragePartitioning", "AimEnabled", "LensOverlay", "MediaRouter"),
    *("NetworkTimeServiceQuerying", "OptimizationHints", "PreconnectToSearch"),
)
FIREFOX_PREFERENCES = {
    # As users have it: each file is an origin of its own, with its own storage.
    "security.fileuri.strict_origin_policy": True,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def is_download(path):
    return path.suffix in (".csv", ".geojson") and path.stat().st_size


def address_of(page):
    return page if isinstance(page, str) else page.as_uri()


class User:
    """Each browser adds `goto`, `run`, `press`, `click_at`, `choose` and `download`."""

    def all(self, selector, expression="each.textContent"):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => {expression})")

    def text(self, selector):
        (text,) = self.all(selector)
        return text

    def wait_for(self, selector):
        until(lambda: self.all(selector))

    def click(self, selector, count=1):
        box = "(each.scrollIntoView({block: 'center'}), each.getClientRects()[0].toJSON())"
        (box,) = self.all(selector, box)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, count)

    def follow(self, link):
        self.goto(self.all(link, "each.href")[0])

    def is_warned_on_leaving(self):
        return self.run("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")


class Chromium(User):
    shares_storage = True

    def __init__(self, page, downloads):
        self.page, self.downloads = page, downloads

    def goto(self, path):
        self.page.goto(address_of(path))

    def run(self, expression):
        return self.page.evaluate(expression)

    def press(self, key):
        self.page.keyboard.press(key)

    def click_at(self, x, y, count=1):
        self.page.mouse.click(x, y, click_count=count)

    def choose(self, selector, path):
        self.page.set_input_files(selector, path)

    def download(self, selector):
        with self.page.expect_download() as caught:
            self.click(selector)
        caught.value.save_as(path := self.downloads / caught.value.suggested_filename)
        return path


class Firefox(User):
    shares_storage = False

    def __init__(self, driver, arrivals, downloads):
        self.driver, self.arrivals, self.downloads = driver, arrivals, downloads

    def goto(self, path):
        self.driver.navigate(address_of(path))

    def run(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def press(self, key):
        key = {"ArrowLeft": Keys.LEFT, "ArrowRight": Keys.RIGHT, "Escape": Keys.ESCAPE}.get(key, key)
        self.driver.actions.sequence("key", "keyboard").send_keys(key).perform()

    def click_at(self, x, y, count=1):
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(round(x), round(y))
        for _ in range(count):
            mouse.click()
        mouse.perform()

    def choose(self, selector, path):
        self.driver.find_element("css selector", selector).send_keys(str(path))

    def download(self, selector):
        self.click(selector)
        (path,) = until(lambda: [each for each in self.arrivals.iterdir() if is_download(each)])
        return path.replace(self.downloads / path.name)


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, f"these tests need {names[0]} on the PATH"
    return path


@contextmanager
def launched_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser"),
            args=[f"--disable-features={','.join(CHROMIUM_FEATURES_OFF)}"],
        )


@contextmanager
def chromium(_):
    with launched_chromium() as browser:

        @contextmanager
        def visit(downloads, **options):
            with browser.new_context(offline=True, **options) as context:
                page, problems = context.new_page(), []
                page.on("pageerror", lambda error: problems.append(error))
                page.on("console", lambda said: "FILE_NOT_FOUND" in said.text or problems.append(said.text))
                yield Chromium(page, downloads)
                assert not problems

        yield visit


@contextmanager
def firefox(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # The driver leaves a socket open each time that it finds Firefox not yet listening.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        driver = Marionette(
            port=port,
            bin=program("firefox-esr"),
            app="fxdesktop",
            headless=True,
            gecko_log=str(folder / "gecko.log"),
            prefs=FIREFOX_PREFERENCES | {"browser.download.dir": str(folder)},
        )
        gc.collect()

    # Each test has its pages in a folder of its own, and so starts with empty storage.
    @contextmanager
    def visit(downloads):
        yield Firefox(driver, folder, downloads)

    try:
        driver.start_session({"strictFileInteractability": False})
        driver.set_window_rect(width=1366, height=800)
        yield visit
    finally:
        driver.cleanup()
