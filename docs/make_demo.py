"""Make demo.jpg, a picture of the demo's report. It needs Playwright, and Chromium on the PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from itk_retina.cli import main

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    main(["demo", "-o", folder])
    main(["disc", folder, "--eye", "left"])
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 680}, device_scale_factor=1.25)
    page.goto(Path(folder, "report.html").as_uri())
    page.wait_for_selector("[data-ready]")
    page.get_by_role("button", name="Disc outline").click()
    page.select_option("#eye", "left")
    page.set_input_files("#outline-file", Path(folder, "disc", "outline.csv"))
    page.get_by_role("button", name="Checkerboard").click()
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.save(Path(__file__).with_name("demo.jpg"), quality=85, subsampling=0, optimize=True)
