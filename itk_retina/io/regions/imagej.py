"""ImageJ's selections: a .roi file, or the ROI Manager's RoiSet.zip."""

import zipfile
from math import comb
from pathlib import Path

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from shapely import MultiPolygon

from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.io.images.request import Request
from itk_retina.io.regions.polygons import CORNER_PX, enclosed

SUFFIXES = (".roi", ".zip")
# Far more than any tracing takes, all of a set's selections together.
MAX_BYTES = 2**26
# With so many sides, a polygon lacks a hundred-thousandth of its ellipse.
OVAL_POINTS = 1024
# For each piece of a spline or a Bezier curve.
CURVE_POINTS = 32
_TRACED = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
# How many points follow each command of Java's PathIterator: move, line, quadratic, cubic and close.
_PATH_POINTS = {0: 1, 1: 1, 2: 2, 3: 3, 4: 0}


def read_rois(path: Path) -> list[MultiPolygon]:
    """The region of each selection."""
    request = Request(path)
    try:
        size = path.stat().st_size
    except OSError as error:
        raise request.error(f"cannot be read ({error.strerror}); check the path") from error
    with request.decoding("ImageJ ROI"):
        rois = [ImagejRoi.frombytes(each) for each in _contents(request, size)]
        places = np.array([(roi.position, roi.z_position, roi.t_position) for roi in rois])
        if any(len({*along} - {0}) > 1 for along in places.T):
            raise request.error("holds selections on several slices; save each visit's as a file of its own")
        return [enclosed(ring - CORNER_PX for ring in _rings(roi, path)) for roi in rois]


def _contents(request: Request, size: int) -> list[bytes]:
    too_large = request.error(f"holds more than the limit of {MAX_BYTES >> 20} MB of selections")
    if size > MAX_BYTES:
        raise too_large
    if request.path.suffix.lower() != ".zip":
        return [request.path.read_bytes()]
    with zipfile.ZipFile(request.path) as archive:
        # Archives made on macOS hold a twin of each file, with its attributes.
        entries = [
            each
            for each in archive.infolist()
            if each.filename.lower().endswith(".roi") and not Path(each.filename).name.startswith("._")
        ]
        if not entries:
            raise request.error("holds no .roi file; save it from ImageJ's ROI Manager")
        if sum(each.file_size for each in entries) > MAX_BYTES:
            raise too_large
        return [archive.read(each) for each in entries]


def _rings(roi: ImagejRoi, path: Path) -> list[Points]:
    if roi.multi_coordinates is not None:
        return _subpaths(roi.multi_coordinates.tolist())
    if roi.roitype in _TRACED:
        points = np.asarray(roi.coordinates(), np.float64)
        return [_spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points]
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL) or roi.subtype != ROI_SUBTYPE.UNDEFINED:
        raise InputError(
            f"{path}: holds a line, a point or a label, which encloses nothing; "
            "remove it, or use Edit > Selection > Line to Area"
        )
    low, size = np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])
    if roi.subpixelrect:
        low, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
    corner = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(roi.rounded_rect_arc_size, size)
    return [_rounded_box(low, size, corner)]


def _rounded_box(low: Points, size: Points, corner: Points) -> Points:
    """Its corners are the quarters of an ellipse with the diameters `corner`."""
    angles = np.linspace(0, np.pi / 2, OVAL_POINTS // 4 + 1 if corner.any() else 1)
    arc = (size - corner + corner * np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return low + size / 2 + np.vstack([arc, arc[::-1] * [-1, 1], -arc, arc[::-1] * [1, -1]])


def _spline(nodes: Points) -> Points:
    """The file holds only the nodes of "Fit Spline": a closed cubic, centripetally parametrised."""
    from scipy.interpolate import CubicSpline

    closed = shapely.get_coordinates(shapely.remove_repeated_points(shapely.LinearRing(nodes)))
    knots = np.append(0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1) ** 0.5))
    along = np.linspace(0, knots[-1], CURVE_POINTS * len(nodes), endpoint=False)
    return CubicSpline(knots, closed, bc_type="periodic")(along)


def _subpaths(numbers: list[float]) -> list[Points]:
    """Of a composite selection. `roifile` does not follow the curves that an oval leaves in one."""
    rings: list[list[Points]] = []
    at, steps = 0, np.linspace(0, 1, CURVE_POINTS + 1)[1:, None]
    while at < len(numbers):
        command = int(numbers[at])
        count = _PATH_POINTS[command]
        points = np.reshape(numbers[at + 1 : at + 1 + 2 * count], (count, 2))
        at += 1 + 2 * count
        if command == 0:
            rings.append([points])
        elif count == 1:
            rings[-1].append(points)
        elif count:
            weights = [comb(count, k) * steps**k * (1 - steps) ** (count - k) for k in range(count + 1)]
            rings[-1].append(np.hstack(weights) @ np.vstack([rings[-1][-1][-1], points]))
    return [np.vstack(ring) for ring in rings]
