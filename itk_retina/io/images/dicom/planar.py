"""Photographs, films, radiographs and RT images: frames that are pictures, and no slices of a volume."""

from dataclasses import replace
from functools import cache

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image
from itk_retina.io.images.dicom.frame import Frame
from itk_retina.io.images.dicom.pixels import pixels_of
from itk_retina.io.images.dicom.stacks import Stack
from itk_retina.io.images.picture_grid import TRANSPOSED, StoredGrid, to_stored, upright
from itk_retina.io.images.pictures import from_pages
from itk_retina.io.images.request import Request
from itk_retina.io.images.spacing import with_spacing

# For the patient's directions along a row and down a column, the EXIF orientation that means the same. A
# fundus is upright as the examiner sees it: with the patient's left on the right, and the feet below.
_ORIENTATIONS = {"LF": 1, "RF": 2, "RH": 3, "LH": 4, "FL": 5, "FR": 6, "HR": 7, "HL": 8}
# The letters of the patient's x, y and z axes: falling, and rising.
_LETTERS = ("RL", "AP", "FH")


def orientation_of(frame: Frame) -> int:
    """How an image of the eye is stored, as an EXIF orientation."""
    letters = "".join(direction[:1] for direction in frame.text("PatientOrientation").split("\\"))
    if not letters and frame.axes is not None:
        nearest = np.abs(frame.axes[:2]).argmax(axis=1)
        letters = "".join(_LETTERS[axis][int(frame.axes[row, axis] > 0)] for row, axis in enumerate(nearest))
    return (
        _ORIENTATIONS.get(letters, 1) if frame.is_ophthalmic and not frame.file.request.first_release else 1
    )


def upright_points(points: Array, frame: Frame) -> Array:
    """Pixels of the frame as it is stored, as pixels of the upright image."""
    orientation = orientation_of(frame)
    size = frame.file.size[:: -1 if orientation in TRANSPOSED else 1]
    return apply_matrix(np.linalg.inv(to_stored(orientation, size)), points)


def upright_shape(frame: Frame) -> tuple[float, ...]:
    """`Frame.pixel_shape`, in the upright image."""
    return frame.pixel_shape[:: -1 if orientation_of(frame) in TRANSPOSED else 1]


def read_planar(stack: Stack, request: Request) -> tuple[Image, Frame]:
    """The only frame, or the user's choice among several; and the frame that describes it."""
    decoded = cache(lambda: pixels_of(stack))  # only once the choice has proved good

    def page(index: int) -> Array:
        return upright(decoded()[index], orientation_of(stack[index]))

    sizes = [(frame.file.size[0], frame.file.size[1]) for frame in stack]
    image = from_pages(request, sizes, page)
    chosen = [stack[int(request.part) - 1]] if request.part and request.part.isdigit() else stack
    if len({frame.eye for frame in chosen} - {None}) > 1:
        raise request.error("its frames are of both eyes; choose one by its number, as in #1")
    return described(image, chosen[0]), chosen[0]


def described(image: Image, first: Frame) -> Image:
    """Upright pixels, with the geometry and the eye that their first frame states."""
    spacing, calibrated = upright_shape(first), bool(first.spacing_mm)
    if image.geometry.ndim == 3:
        between_mm = abs(first.number("SpacingBetweenSlices"))
        calibrated = calibrated and between_mm > 0
        spacing = (*spacing, between_mm if calibrated else min(spacing))
    image = replace(with_spacing(image, spacing, calibrated), eye=first.eye)
    if (orientation := orientation_of(first)) != 1:
        stored_steps = image.geometry.spacing[:2][:: -1 if orientation in TRANSPOSED else 1]
        as_stored = StoredGrid(orientation, itk_steps=stored_steps).placing(image).geometry.itk_grid
        image = replace(image, geometry=replace(image.geometry, itk_grid=as_stored))
    return _on_receptor(image, first) if calibrated and image.geometry.ndim == 2 else image


def _on_receptor(image: Image, frame: Frame) -> Image:
    """An RT image about the beam's axis. The receptor's y axis points up an upright image."""
    geometry = image.geometry
    if (corner := frame.numbers("RTImagePosition", 2)) is not None:
        geometry = replace(geometry, origin=(float(corner[0]), -float(corner[1])))
    if (cosines := frame.numbers("RTImageOrientation", 6)) is not None:
        direction = (cosines.reshape(2, 3)[:, :2] * [1, -1]).T + 0.0
        if np.allclose(
            direction @ direction.T, np.eye(2), atol=1e-3
        ):  # else it is not in the receptor's plane
            geometry = replace(geometry, direction=tuple(direction.ravel().tolist()))
    return replace(image, geometry=geometry)
