"""Make montage.jpg and demo.jpg, from the demo's outputs. It needs Playwright, and Chromium on the PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from itk_retina.cli import main

HEIGHT = 480


def make_montage(demo: Path) -> Image.Image:
    """The seven fields as they were taken, beside their montage."""
    montage, side = Image.open(demo / "eye" / "montage.png"), HEIGHT // 3
    montage.thumbnail((2 * HEIGHT, HEIGHT), Image.Resampling.LANCZOS)
    picture = Image.new("RGB", (HEIGHT + side // 2 + montage.width, HEIGHT))
    for index, (x, y) in enumerate([(2, 2), (0, 2), (1, 0), (3, 0), (4, 2), (3, 4), (1, 4)]):
        field = Image.open(demo / "fields" / f"field_{index}.png").resize((side, side))
        picture.paste(field, (x * side // 2, y * side // 2))
    picture.paste(montage, (picture.width - montage.width, 0))
    return picture


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    main(["demo", "-o", folder])
    make_montage(Path(folder)).save(Path(__file__).with_name("montage.jpg"), quality=85, optimize=True)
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
