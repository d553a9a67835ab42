"""Eyes whose maps are given and not found, so that a montage is judged alone."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from itk_retina import simulate
from itk_retina.eye.eye import Eye
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Placement
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

SIDE = 320


def placed(pixels, to_canvas, *, mask=None, status="ok", spacing_mm=None):
    image = Image.from_array(pixels)
    size = image.geometry.size
    image = replace(image, geometry=Geometry.of_pixels(size, spacing_mm))
    outline = Outline.of(Pyramid(image).mask if mask is None else mask, size)
    return Placement(Source.of(image), to_canvas, Verdict(status, 1.0, "", {}), outline, Outline(size))


def eye_of(*placements):
    return Eye(placements, 0, ())


def at(x, y=0, scale=1.0):
    return Map(scaling_matrix((scale, scale), (x + (scale - 1) / 2, y + (scale - 1) / 2)))


@cache
def scene():
    """The photograph on the canvas, where a field of it has about `SIDE` pixels."""
    return cv2.resize(simulate.photograph(), (728, 728), interpolation=cv2.INTER_AREA)


@cache
def fields():
    to_scene = at(0, 0, 728 / 1411)
    return [
        (each.pixels, each.to_photograph.then(to_scene))
        for each in simulate.simulate_fields(simulate.photograph(), size=SIDE)
    ]


def seven(changed=lambda index, pixels: pixels):
    return eye_of(*(placed(changed(index, pixels), place) for index, (pixels, place) in enumerate(fields())))


def crop(x, y=200, side=SIDE):
    return scene()[y : y + side, x : x + side].copy()


def under(montage, picture):
    """A picture of the canvas, on a montage's grid."""
    return cv2.warpAffine(picture, montage.from_canvas[:2], montage.sources.shape[::-1])


def inner(montage, margin=5):
    return cv2.erode(np.uint8(montage.sources >= 0), np.ones((2 * margin + 1,) * 2), borderValue=0) > 0


def seams(sources):
    """The pixels whose right or lower neighbour is from another image."""
    differs = (sources != np.roll(sources, -1, 0)) | (sources != np.roll(sources, -1, 1))
    return differs & (cv2.erode(np.uint8(sources >= 0), np.ones((5, 5)), borderValue=0) > 0)


def log_ratio(montage, truth=None):
    """Of the montage to the scene, without the noise."""
    both = montage.pixels, under(montage, scene() if truth is None else truth)
    ours, true = (cv2.blur(each.astype(np.float32), (7, 7)) + 1e-3 for each in both)
    return np.log(ours / true)
