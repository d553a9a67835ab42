"""OCT scans, of structure or of flow: where their B-scans lie, their projection and their volume."""

from dataclasses import replace
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.dicom.attributes import as_numbers, as_text, items_of, value_of
from itk_retina.io.images.dicom.frame import Frame
from itk_retina.io.images.dicom.pixels import pixels_of
from itk_retina.io.images.dicom.planar import upright_points, upright_shape
from itk_retina.io.images.dicom.slices import STEP_TOLERANCE
from itk_retina.io.images.dicom.stacks import Stack
from itk_retina.io.images.oct import Raster, en_face
from itk_retina.io.images.request import Request
from itk_retina.io.images.spacing import with_spacing

PARTS = {
    "enface": "the projection",
    "enface-forward": "with the first B-scan on top",
    "enface-reversed": "with the last on top",
    "volume": "the B-scans",
}
# The scan patterns of PS3.16 CID 4272 other than cube and raster: lines, stars, crosses, circles and grids.
_NO_RASTERS = {str(code) for code in range(128281, 128289)}
# No raster spans this many times its B-scans' length: spacings that say so are in different units.
_MOST_OBLONG = 20
# An A-scan that enters the eye runs within 45 degrees of the patient's y axis.
_LEAST_COSINE = np.sqrt(0.5)


def lines_on(localiser: Frame, scan: Stack) -> Array | None:
    """Each A-scan's pixel on the upright localiser, or None if the scan does not refer to that."""
    uid = localiser.text("SOPInstanceUID")
    lines = _stated_lines(scan, uid, localiser.index + 1) if uid else None
    return None if lines is None else upright_points(lines, localiser)


def read_oct(scan: Stack, localiser: Frame | None, request: Request) -> Image:
    part = request.choose(PARTS, "enface")
    pixels, first = pixels_of(scan), scan[0]
    lines, unit_mm = _lines(scan, localiser)
    if part == "volume":
        return replace(_volume(pixels, lines, unit_mm, first), eye=first.eye)
    means = pixels.reshape(*pixels.shape[:3], -1).mean(axis=(1, 3))
    if part != "enface":
        lines = _running_down(lines) if part == "enface-forward" else _running_down(lines[::-1])[::-1]
    return replace(en_face(means, lines, request, unit_mm), eye=first.eye)


def _running_down(lines: Array) -> Array:
    """Mirrored if need be, so that the first B-scan is on top, or on the left if they stand upright."""
    travelled = (lines[-1] - lines[0]).mean(axis=0)
    return np.where((np.abs(travelled) == np.abs(travelled).max()) & (travelled < 0), -lines, lines)


def _volume(pixels: Array, lines: Array, unit_mm: float | None, first: Frame) -> Image:
    """It has a scale only if its B-scans are parallel and evenly spaced."""
    raster, between_mm = Raster.of(lines), 0.0
    if raster and unit_mm and first.spacing_mm:
        order = np.argsort(raster.across * (1 if raster.across[-1] > raster.across[0] else -1))
        steps = np.abs(np.diff(raster.across[order]))
        if np.ptp(steps) < 2 * STEP_TOLERANCE * steps.mean():
            between_mm = float(steps.mean()) * unit_mm
            pixels = pixels if (np.diff(order) == 1).all() else pixels[order]
    image = Image.from_array(pixels if len(pixels) > 1 else pixels[0])
    return with_spacing(image, (*first.spacing_mm, between_mm)[: image.geometry.ndim])


def _lines(scan: Stack, localiser: Frame | None) -> tuple[Array, float | None]:
    """Each A-scan's place as seen from the front, or NaN; and the unit in millimetres, if that is known."""
    first = scan[0]
    ascan_mm = first.spacing_mm[0] if first.spacing_mm else None
    if localiser and (lines := lines_on(localiser, scan)) is not None:
        lines, unit_mm = lines * upright_shape(localiser), 1.0 if localiser.spacing_mm else None
    else:
        uids = (_referenced(item) for frame in scan for item in frame.locations)
        lines, unit_mm = _stated_lines(scan, next(uids, ""), None), None
    if lines is None:
        return _lines_in_patient(scan, ascan_mm)
    raster = Raster.of(lines)
    return lines, ascan_mm / raster.step if ascan_mm and raster else unit_mm


def _referenced(location: Any) -> str:
    return as_text(value_of(location, "ReferencedSOPInstanceUID"))


def _stated_lines(scan: Stack, uid: str, frame_number: int | None) -> Array | None:
    """In the stored pixels of the image with this UID. A B-scan that states no place on it is NaN."""
    ascans = scan[0].file.size[0]
    lines = np.full((len(scan), ascans, 2), np.nan)
    for line, frame in zip(lines, scan, strict=True):
        for item in frame.locations:
            numbers = as_numbers(value_of(item, "ReferenceCoordinates"))
            frames = as_numbers(value_of(item, "ReferencedFrameNumber"))
            is_on_it = _referenced(item) == uid and (
                frame_number is None or not len(frames) or frame_number in frames
            )
            if is_on_it and len(numbers) >= 4 and len(numbers) % 2 == 0:
                # Row before column, from the image's corner: a line's ends, or every A-scan of a curve.
                points = numbers.reshape(-1, 2)[:, ::-1] - 0.5
                places = np.linspace(0, len(points) - 1, ascans)
                line[:] = np.transpose([np.interp(places, np.arange(len(points)), axis) for axis in points.T])
    # Exporters fill in zeros for places that they do not know.
    return lines if (np.ptp(lines, axis=1) > 0).any() else None


def _lines_in_patient(scan: Stack, ascan_mm: float | None) -> tuple[Array, float | None]:
    """From the B-scans' positions and orientations, or else from their order, with the first on top."""
    first, ascans = scan[0], scan[0].file.size[0]
    starts, directions, is_scaled = _seen_from_front(scan)
    patterns = first.items("ScanPatternTypeCodeSequence") + [
        pattern
        for item in first.items("OCTBscanAnalysisAcquisitionParametersSequence")
        for pattern in items_of(item, "ScanPatternTypeCodeSequence")
    ]
    is_curved = first.text("OphthalmicImageOrientation") == "NONLINEAR"
    if is_curved or any(as_text(value_of(pattern, "CodeValue")) in _NO_RASTERS for pattern in patterns):
        return np.full((len(scan), ascans, 2), np.nan), None
    extent = float(np.linalg.norm(np.ptp(starts, axis=0)))
    if ascan_mm and is_scaled and extent <= _MOST_OBLONG * ascans * ascan_mm:
        step, unit_mm = ascan_mm, 1.0
    else:  # the scan is taken to be square, as most cubes are
        step, unit_mm = extent * len(scan) / max(len(scan) - 1, 1) / ascans, None
    return starts[:, None] + step * np.arange(ascans)[:, None] * directions[:, None], unit_mm


def _seen_from_front(scan: Stack) -> tuple[Array, Array, bool]:
    """Each B-scan's start and direction, with x to the patient's left and y to the feet.

    The starts are in millimetres if the last value is true.
    """
    first = scan[0]
    axes = np.array([np.eye(3) if frame.axes is None else frame.axes for frame in scan])
    along, depth, normal = axes[0]
    is_anatomical = abs(depth[1]) >= _LEAST_COSINE and not first.file.request.first_release
    view = np.array([along, normal])
    if is_anatomical:
        right = np.array([1.0, 0, 0]) - depth[0] * depth
        view = np.array([right, np.cross(depth, right) * np.sign(depth[1])]) / np.linalg.norm(right)
    directions = axes[:, 0] @ view.T
    distances = np.arange(len(scan)) * abs(
        first.number("SpacingBetweenSlices") or first.number("SliceThickness")
    )
    if all(frame.position is not None for frame in scan):
        travelled = np.array([frame.position for frame in scan]) - np.array(first.position)
        if is_anatomical and np.abs(travelled @ normal).max() > _LEAST_COSINE * np.abs(travelled).max():
            return travelled @ view.T, directions, True
        if travelled.any():  # but not across the retina, so only the distances mean anything
            distances = np.linalg.norm(travelled, axis=1)
    onward = view @ normal
    starts = np.outer(
        distances if distances.any() else np.arange(len(scan)), onward * np.copysign(1, onward.sum())
    )
    return starts, directions, bool(distances.any())
