"""Results whose true geometry is known, and a user at the report in a browser."""

import base64
import json
import os
import re
import subprocess
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import Page

from itk_retina.eye.eye import Eye
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Link, Placement
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.io.source import Source
from itk_retina.report.page import report_html
from itk_retina.result import Result
from itk_retina.transforms import Map, Quadratic
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.verdict import Verdict

RED, BLUE = 0, 2
OK = Verdict("ok", 0.97, "The vessels agree.", {"windows_agreeing": 0.875})


def result_of(fixed, moving, pixel_map=None, verdict=OK, method="auto", *, retinal=False):
    images = [each if isinstance(each, Image) else Image.from_array(each) for each in (fixed, moving)]
    pixel_map = pixel_map or Map.identity(images[0].geometry.ndim)
    model = "quadratic" if pixel_map.displacements else "affine"
    sources = [Source.of(image, retinal=retinal) for image in images]
    return Result(*sources, pixel_map, model, verdict, {"method": method})


def dotted(size, points, radii, channel):
    """Grey, with a coloured dot centred exactly on each point."""
    pixels = np.full((*size[::-1], 3), 130, np.uint8)
    for point in points:
        low = (point - 2 * radii).astype(int)
        y, x = np.mgrid[low[1] : point[1] + 2 * radii[1], low[0] : point[0] + 2 * radii[0]].astype(int)
        weight = np.clip(2 - 1.5 * np.hypot((x - point[0]) / radii[0], (y - point[1]) / radii[1]), 0, 1)
        pixels[y, x] = 130 + weight[..., None] * np.where(np.arange(3) == channel, 110, -110)
    return pixels


def ring_result(fixed_size, moving_size, scale, fixed_mm=None, moving_mm=None, eyes=(None, None)):
    """Eight red dots on an ellipse, and blue ones where a curved map takes them. Gives the red ones too."""
    scale = np.broadcast_to(scale, 2)
    reach = np.minimum(fixed_size, moving_size / scale) / 2
    middle = np.divide(fixed_size, 2) + 0.3 * (np.divide(fixed_size, 2) - reach)
    matrix = affine_matrix(scale[:, None] * rotation_matrix(7), middle, np.divide(moving_size, 2))
    quadratic = Quadratic.over(middle - reach, middle + reach)
    curve = 0.04 * reach * scale * np.array([[1, -0.5], [0.6, 1], [-0.8, 0.7]])
    pixel_map = Map(matrix, (quadratic.with_coefficients(curve),))
    angles = np.radians(np.arange(8) * 45 + 15)
    points = middle + reach * [0.5, 0.6] * np.column_stack([np.cos(angles), np.sin(angles)])
    sides = (
        (fixed_size, points, reach / 25, RED, fixed_mm),
        (moving_size, pixel_map(points), reach * scale / 25, BLUE, moving_mm),
    )
    images = [
        Image(dotted(size, *dots), Geometry.of_pixels(size, mm), eye)
        for (size, *dots, mm), eye in zip(sides, eyes, strict=True)
    ]
    return result_of(*images, pixel_map), points


def named(result, fixed, moving):
    """The result as if its images had come from these paths."""
    sources = {"fixed": fixed, "moving": moving}
    return replace(
        result,
        **{
            side: replace(getattr(result, side), path=Path(path), checksum=path)
            for side, path in sources.items()
        },
    )


def eye_of(images, maps=None, statuses=(), *, retinal=False):
    """An eye whose maps onto the canvas are given. Each placed image is linked to the one before."""
    placements = []
    for index, each in enumerate(images):
        source = Source.of(each if isinstance(each, Image) else Image.from_array(each), retinal=retinal)
        status, size = dict(statuses).get(index, "ok"), source.geometry.size
        frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.subtract(size, 1.0)
        verdict = Verdict(status, 0.9, f"Its vessels are {status}.")
        to_canvas = maps[index] if maps else Map.identity()
        placements.append(Placement(source, to_canvas, verdict, Outline(size, (frame,)), Outline(size)))
    placed = [index for index, each in enumerate(placements) if each.verdict.status != "failed"]
    links = [
        Link(a, b, placements[a].to_canvas.then(placements[b].to_canvas.inverse), placements[b].verdict)
        for a, b in pairwise(placed)
    ]
    return Eye(tuple(placements), placed[0], tuple(links))


def ring_eye():
    """Four images of eight red dots: plain, larger and bent, with oblong pixels, and one that has failed.

    Gives each image's dots too.
    """
    angles = np.radians(np.arange(8) * 45 + 15)
    points = 200 + [90, 110] * np.column_stack([np.cos(angles), np.sin(angles)])
    bend = Quadratic.over(np.zeros(2), np.full(2, 600.0)).with_coefficients(
        np.array([[9, -5], [6, 9], [-8, 7.0]])
    )
    maps = [
        Map.identity(),
        Map(affine_matrix(0.7 * rotation_matrix(20), np.full(2, 300), np.array([210, 190])), (bend,)),
        Map(affine_matrix(np.diag([1, 2.0]), np.array([200, 100]), np.array([180, 215]))),
        Map.identity(),
    ]
    sides = [((400, 400), (6, 6), None), ((600, 600), (9, 9), None), ((400, 200), (6, 3), (0.01, 0.02))]
    dots = [each.inverse(points) for each in maps]
    images = [
        Image(dotted(size, own, np.array(radii), RED), Geometry.of_pixels(size, mm))
        for own, (size, radii, mm) in zip(dots, [*sides, ((380, 380), (6, 6), None)], strict=True)
    ]
    return eye_of(images, maps, {3: "failed"}), dots


def data_in(html):
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1], parse_constant=pytest.fail)


def data_of(result):
    return data_in(report_html(result))


def decoded(url):
    encoded = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1]


def dots_in(pixels, channel):
    """The centres of the dots of one colour, clockwise from the right, from the picture's corner."""
    strength = pixels[..., channel].astype(float) - np.delete(pixels, channel, axis=2).max(axis=2)
    count, labels = cv2.connectedComponents((strength > 50).view(np.uint8))
    centres = [
        np.average(np.argwhere(labels == label)[:, ::-1], axis=0, weights=strength[labels == label] - 50)
        + 0.5
        for label in range(1, count)
    ]
    if not centres:
        return np.empty((0, 2))
    offsets = np.array(centres) - np.mean(centres, axis=0)
    return np.array(centres)[np.argsort(np.arctan2(*offsets.T[::-1]) % (2 * np.pi))]


@dataclass
class Viewer:
    page: Page
    downloads: Path

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, name):
        self.page.get_by_role("button", name=name).click()

    def text(self, selector):
        """Captions are written with the next frame."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.page.locator(selector).inner_text()

    def pixels(self, pane=0):
        """What a pane shows, as RGB."""
        url = self.page.evaluate(
            """async (pane) => {
                await new Promise(requestAnimationFrame);
                return document.querySelectorAll("canvas")[pane].toDataURL();
            }""",
            pane,
        )
        return decoded(url)

    def corner(self, pane=0):
        box = self.page.locator("canvas").nth(pane).bounding_box()
        return np.array([box["x"], box["y"]])

    def dots(self, channel, pane=0):
        """Where the dots of one colour are in the window."""
        return dots_in(self.pixels(pane), channel) + self.corner(pane)

    def click_at(self, places, **options):
        for x, y in np.reshape(places, (-1, 2)).tolist():
            self.page.mouse.click(x, y, **options)

    def drag(self, start, shift):
        self.page.mouse.move(*map(float, start))
        self.page.mouse.down()
        self.page.mouse.move(*map(float, np.add(start, shift)), steps=2)
        self.page.mouse.up()

    def touch(self, *moments):
        """Each moment holds the places of the fingers that are down. Then all lift."""
        session, down = self.page.context.new_cdp_session(self.page), 0
        for places in (*moments, []):
            kind = "touchStart" if len(places) > down else "touchMove" if places else "touchEnd"
            points = [{"x": float(x), "y": float(y), "id": n} for n, (x, y) in enumerate(places)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            self.page.evaluate("new Promise(requestAnimationFrame)")
            down = len(places)

    def arguments(self, name):
        """What a real shell makes of a command that the page shows."""
        program, _, rest = self.page.locator(f"#{name}-command").text_content().partition(" ")
        assert program == "itk-retina"
        run = subprocess.run(["sh", "-c", f"printf '%s\\0' {rest}"], capture_output=True, check=True)
        return os.fsdecode(run.stdout).split("\0")[:-1]

    def figures(self):
        names, values = (self.page.locator(f"#measures {tag}").all_inner_texts() for tag in ("dt", "dd"))
        return {name.lower(): float(text.split()[0]) for name, text in zip(names, values, strict=True)}

    def open(self, path):
        self.page.set_input_files("#outline-file", path)
        self.page.wait_for_function("() => !byId('outline-file').value")

    def download(self, button):
        with self.page.expect_download() as caught:
            self.click(button)
        path = self.downloads / caught.value.suggested_filename
        caught.value.save_as(path)
        return path
