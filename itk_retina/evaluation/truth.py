"""What a row of a pairs table knows of the right answer: landmarks, a transform, or that there is none."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.api import as_pixel_map
from itk_retina.batch.pairs import PairRow
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.io.points import read_landmarks
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import lattice, spread

COLUMNS = ("landmarks", "true_transform")
# Of the moving image's longer side. FIRE's 25 of 2912 pixels, and the thesis's 3 of 288, are about this.
DEFAULT_TOLERANCE = 0.01
# Landmarks that spread less than this fraction as far across as along are too near a line for an affine fit.
MIN_SPREAD = 0.1
# Points a side of the lattices that find a true transform's overlap, and then stand for its landmarks.
SEARCH_POINTS, TRUE_POINTS = 41, 11

_ANSWERS = dict.fromkeys(("", "yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)


@dataclass(frozen=True, eq=False)
class Truth:
    """Pixels that match, and the map from fixed to moving: the true transform, or the landmarks' linear fit.

    `corners` are the fixed pixels at the corners of the template, which is the image that shows less.
    """

    fixed: Points
    moving: Points
    map: Transform
    corners: Points
    tolerance_px: float

    @classmethod
    def of_landmarks(cls, points: tuple[Points, Points], fixed: Geometry, moving: Geometry) -> "Truth":
        return cls._of(points, Map(placement(*points)), fixed, moving)

    @classmethod
    def of_map(cls, true: Transform, fixed: Geometry, moving: Geometry, called: str = "truth") -> "Truth":
        """A lattice over the overlap stands for the landmarks."""
        rough = _landing(true, spread(fixed.size, SEARCH_POINTS), moving)
        if len(rough) <= fixed.ndim:
            raise InputError(
                f"{called}: leaves the images no overlap; it must map fixed to moving, as in ITK"
            )
        axes = [np.linspace(axis.min(), axis.max(), TRUE_POINTS) for axis in rough.T]
        points = _landing(true, lattice(axes), moving)
        return cls._of((points, true(points)), true, fixed, moving)

    @classmethod
    def _of(
        cls, points: tuple[Points, Points], true: Transform, fixed: Geometry, moving: Geometry
    ) -> "Truth":
        linear = Map(placement(*points))
        fixed_shows_less = np.prod(fixed.size) * linear.scale**fixed.ndim < np.prod(moving.size)
        corners = spread(fixed.size, 2) if fixed_shows_less else linear.inverse(spread(moving.size, 2))
        return cls(*points, true, corners, DEFAULT_TOLERANCE * max(moving.size))


def placement(fixed: Points, moving: Points, like: Points | None = None) -> Array:
    """The affine fit, or the similarity if the points lie in a row; `like` decides for the moving ones."""
    sides = (fixed, moving if like is None else like)
    spreads = [np.linalg.eigvalsh(np.cov(side.T, bias=True)) for side in sides]
    wide = all(each[0] > MIN_SPREAD**2 * each[-1] for each in spreads)
    return fit_linear("affine" if wide else "similarity", fixed, moving)


def same_eye(pair: PairRow) -> bool:
    """False if the row's "same_eye" says that no alignment can be right."""
    answer = pair.row.get("same_eye")
    if answer.casefold() not in _ANSWERS:
        raise pair.row.error(f"same_eye is {answer[:40]!r}; expected yes or no")
    return _ANSWERS[answer.casefold()]


def truth_column(pair: PairRow) -> str | None:
    """The column in which the row names its truth. It checks the row's cells, and opens no file."""
    named, alike = [column for column in COLUMNS if pair.row.get(column)], same_eye(pair)
    if not named:
        return None
    if len(named) > 1:
        raise pair.row.error("has both landmarks and a true_transform; keep the one to measure against")
    if not alike:
        raise pair.row.error(f"has '{named[0]}', but same_eye says no; correct one of them")
    _own_tolerance(pair)
    return named[0]


def read_truth(
    pair: PairRow, fixed: Geometry, moving: Geometry, tolerance_px: float | None = None
) -> Truth | None:
    """The truth that the row names under "landmarks" or "true_transform", if any.

    The row's own "tolerance_px" comes before the one given.
    """
    column = truth_column(pair)
    if column is None:
        return None
    path = pair.row.file(column)
    if column == "landmarks":
        truth = Truth.of_landmarks(_landmarks(path, fixed.ndim), fixed, moving)
    else:
        true = as_pixel_map(path, fixed, moving, column, smooth=False)
        truth = Truth.of_map(true, fixed, moving, str(path))
    tolerance_px = _own_tolerance(pair) or tolerance_px
    return replace(truth, tolerance_px=tolerance_px) if tolerance_px else truth


def _own_tolerance(pair: PairRow) -> float | None:
    if not pair.row.get("tolerance_px"):
        return None
    if (tolerance_px := pair.row.number("tolerance_px")) <= 0:
        raise pair.row.error(f"tolerance_px is {tolerance_px:g}; expected a number above 0")
    return tolerance_px


def _landmarks(path: Path, ndim: int) -> tuple[Points, Points]:
    points = read_landmarks(path)
    if points[0].shape[1] != ndim:
        raise InputError(f"{path}: holds {points[0].shape[1]}D points, but the images are {ndim}D")
    if min(len(np.unique(side, axis=0)) for side in points) < ndim:
        raise InputError(
            f"{path}: at least {ndim} different landmarks are needed to tell a rotation; add some"
        )
    return points


def _landing(true: Transform, points: Points, moving: Geometry) -> Points:
    """Those of the points that land in the moving image."""
    return points[moving.contains(true(points))]
