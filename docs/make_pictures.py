"""Make the manual's pictures, by running the guides' own code on the sample files.

It needs Playwright, and Chromium on the PATH.
"""

import io
import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
from make_samples import write_samples
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import itk_retina

DOCS = Path(__file__).resolve().parent
WIDTH_PX = 1080


def run(guide: str) -> dict:
    """The names that a guide's Python blocks define."""
    names, text = {}, (DOCS / "guides" / f"{guide}.md").read_text(encoding="utf-8")
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(block, names)
    return names


def read(path: str) -> np.ndarray:
    return itk_retina.read_image(path).pixels


def panels(*shown: tuple[str, np.ndarray]) -> tuple[Figure, list]:
    """Titled pictures in a row, on axes in their own pixels."""
    side = min(WIDTH_PX / len(shown), 420) / 100
    figure = Figure((side * len(shown), side + 0.3), dpi=100, layout="constrained")
    axes = figure.subplots(1, len(shown))
    for ax, (title, pixels) in zip(axes, shown, strict=True):
        ax.imshow(pixels, cmap="gray")
        ax.set(title=title, autoscale_on=False)
        ax.set_axis_off()
    return figure, list(axes)


def save(picture: Figure | bytes, name: str) -> None:
    if isinstance(picture, Figure):
        picture.savefig(buffer := io.BytesIO(), format="png")
        picture = buffer.getvalue()
    Image.open(io.BytesIO(picture)).convert("RGB").save(
        DOCS / "pictures" / f"{name}.jpg", quality=80, optimize=True
    )


def checkerboard(first: np.ndarray, second: np.ndarray, tiles: int = 6) -> np.ndarray:
    first, second = (cv2.normalize(each, None, 0, 255, cv2.NORM_MINMAX) for each in (first, second))
    y, x = np.indices(first.shape) * tiles // len(first)
    return np.where((x + y) % 2, first, second)


def pair() -> Figure:
    result = run("two-images")["result"]
    shown = (
        ("Fixed", read("fundus.jpg")),
        ("Moving", read("slo.png")),
        ("Registered: ok", result.checkerboard(6)),
    )
    return panels(*shown)[0]


def failed() -> Figure:
    lost = itk_retina.register("fundus.jpg", "narrow.png")
    found = itk_retina.register("fundus.jpg", "narrow.png", landmarks="clicks.csv")
    return panels(
        ("Moving", read("narrow.png")),
        (f"By the search: {lost.status}", cv2.resize(lost.checkerboard(4), (400, 400))),
        (f"From three landmarks: {found.status}", cv2.resize(found.checkerboard(4), (400, 400))),
    )[0]


def uncertain() -> Figure:
    torn = run("doubtful-results")["torn"]
    figure, axes = panels(
        ("Moving", read("torn.png")),
        (f"Registered: {torn.status}", torn.checkerboard(6)),
        ("Where nothing supports the map", read("torn.png")),
    )
    along = np.arange(2.0, 512, 4)
    x, y = np.meshgrid(along, along)
    radii = torn.error_px(torn.moving_to_fixed(np.c_[x.ravel(), y.ravel()])).reshape(x.shape)
    axes[2].contourf(x, y, np.isinf(radii), [0.5, 1.5], colors="red", alpha=0.35)
    return figure


def visits() -> Figure:
    eye, years = run("visits")["eye"], (2022, 2023, 2024)
    figure, axes = panels(
        *((str(year), read(f"{year}.png")) for year in years), ("Aligned margins", read("2022.png"))
    )
    for index, (year, colour) in enumerate(zip(years, ("black", "#0072b2", "white"), strict=True)):
        mask = read(f"lesion_{year}.png")
        axes[3].contour(
            eye.between(0, index).warp(mask) if index else mask, [127], colors=colour, linewidths=1.2
        )
    axes[3].set(xlim=(240, 460), ylim=(360, 140))
    return figure


def montage() -> Figure:
    fields = np.zeros((1152, 1152, 3), np.uint8)
    for index, (x, y) in enumerate([(2, 2), (0, 2), (1, 0), (3, 0), (4, 2), (3, 4), (1, 4)]):
        fields[192 * y : 192 * y + 384, 192 * x : 192 * x + 384] = read(f"fields/field_{index}.png")
    return panels(("Fields", fields), ("Montage", run("montage")["pixels"]))[0]


def video() -> Figure:
    shown = ("One frame", read("clip.tif#2")), ("Plain average", read("clip.tif#unaligned"))
    return panels(*shown, ("Aligned average", run("video")["mean"]))[0]


def scan() -> Figure:
    names, fundus = run("oct"), read("fundus.jpg")
    shown = (
        ("Scan lines", fundus),
        ("B-scan 13", cv2.resize(names["picture"], (256, 256))),
        ("Thickness, µm", fundus),
    )
    figure, axes = panels(*shown)
    for index, line in enumerate(names["scan"].lines()):
        axes[0].plot(*line.T, color="white" if index == 12 else "lime", linewidth=2 if index == 12 else 0.5)
    figure.colorbar(axes[2].imshow(names["on_photograph"], alpha=0.8), shrink=0.8)
    return figure


def measuring() -> Figure:
    names, fundus = run("measuring"), read("fundus.jpg")
    figure, axes = panels(("ETDRS grid", fundus), ("Optic disc", fundus), ("10-2 visual field", fundus))
    result, turn = names["result"], np.exp(2j * np.pi * np.linspace(0, 1, 90))
    from_mm = result.scale.about(0, result.anatomy.fovea_on(0).centre).inverse
    spokes = [np.array([0.5, 3]) * np.exp(1j * np.pi * (0.25 + quarter / 2)) for quarter in range(4)]
    for line in (0.5 * turn, 1.5 * turn, 3 * turn, *spokes):
        axes[0].plot(*from_mm(np.c_[line.real, line.imag]).T, color="white", linewidth=1)
    axes[1].plot(*names["disc"].fixed.outline.T, color="#0072b2")
    axes[1].set(xlim=(20, 460), ylim=(865, 425))
    axes[2].plot(*names["placed"].images[0].pixels.T, "w.", markersize=4)
    return figure


def training() -> Figure:
    return panels(*zip(("fixed", "moving", "valid"), run("training")["result"].pair(size=512), strict=True))[
        0
    ]


def plugin() -> Figure:
    names = run("itk")
    fixed, moving = names["fixed"], names["moving"]
    after = names["itk"].resample_image_filter(
        moving, transform=names["transform"], reference_image=fixed, use_reference_image=True
    )
    fixed, moving, after = (np.asarray(each)[16:-16, 16:-16] for each in (fixed, moving, after))
    return panels(("Before", checkerboard(fixed, moving)), ("After", checkerboard(fixed, after)))[0]


def screenshots() -> None:
    run("cohort")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": WIDTH_PX, "height": 620})
        page.goto(Path("out/report.html").resolve().as_uri())
        page.wait_for_selector("[data-ready]")
        save(page.screenshot(), "report")
        page.set_viewport_size({"width": 820, "height": 580})
        page.goto(Path("cohort/index.html").resolve().as_uri(), wait_until="networkidle")
        save(page.screenshot(), "cohort")


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    write_samples(Path(folder))
    for draw in (pair, failed, uncertain, visits, montage, video, measuring, training):
        save(draw(), draw.__name__)
    save(scan(), "oct")
    save(plugin(), "itk")
    screenshots()
