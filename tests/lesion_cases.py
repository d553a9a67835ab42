"""Visits of the bundled photograph with a painted lesion, under known maps."""

import datetime as dt
from functools import cache

import cv2
import numpy as np
import shapely

import itk_retina
from itk_retina import simulate

DATES = [
    dt.date(2020, 1, 1),
    dt.date(2020, 7, 1),
    dt.date(2021, 1, 1),
    dt.date(2021, 9, 1),
    dt.date(2022, 1, 1),
]
YEARS = np.array([(date - DATES[0]).days for date in DATES]) / 365.25
# In the photograph's pixels, of which a visit's pixel spans about two.
CENTRE, RADII = np.array([620.0, 690.0]), 110 + 3.0 * np.arange(5)
VIEWS = [(0.6, 448), (0.66, 448), (0.55, 512), (0.62, 400), (0.58, 448)]


def disc(radius, centre=CENTRE):
    return shapely.Point(centre).buffer(radius, quad_segs=256)


@cache
def visit(number, radius=None):
    photograph, (width, size) = simulate.photograph(), VIEWS[number]
    y, x = np.indices(photograph.shape[:2], np.float32)
    depth = (radius or RADII[number]) - cv2.magnitude(x - np.float32(CENTRE[0]), y - np.float32(CENTRE[1]))
    ill = photograph[..., 1] * (1 - 0.7 * np.clip(depth / 3 + 0.5, 0, 1))
    return simulate.simulate_field(ill.astype(np.float32), (0.45, 0.5), width=width, size=size, seed=number)


def on_visit(region, number):
    """A region of the photograph, in a visit's pixels."""
    return shapely.transform(region, visit(number).to_photograph.inverse)


def outline(region, number):
    """The same as GeoJSON, which counts from the first pixel's corner."""
    return shapely.transform(on_visit(region, number), lambda points: points + 0.5).__geo_interface__


def mask(region, number):
    y, x = np.indices(visit(number).pixels.shape)
    return shapely.contains_xy(on_visit(region, number), x, y)


def outlines(count):
    return [outline(disc(radius), number) for number, radius in enumerate(RADII[:count])]


def true_areas(number=0):
    """In the pixels of one visit."""
    return np.array([on_visit(disc(radius), number).area for radius in RADII])


@cache
def eye(count):
    return itk_retina.align([visit(number).pixels for number in range(count)])
