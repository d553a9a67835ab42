"""Slices that state their places, as a volume in the patient's space."""

from dataclasses import replace

import numpy as np

from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.io.images.dicom.pixels import pixels_of
from itk_retina.io.images.dicom.stacks import Stack
from itk_retina.io.images.request import Request

# Slices may stray from even steps by this fraction of a step, which allows for positions rounded in the file.
STEP_TOLERANCE = 0.1


def is_placed(stack: Stack) -> bool:
    """Whether the frames are one slice or a volume, with a scale and a place in the patient."""
    if any(frame.position is None or frame.axes is None or not frame.spacing_mm for frame in stack):
        return False
    moves = np.ptp(np.array([frame.position for frame in stack]), axis=0).any()
    return len(stack) == 1 or (bool(moves) and not stack[0].is_ophthalmic)


def read_placed(stack: Stack, request: Request) -> Image:
    """In the order of the slices' positions."""
    first = stack[0]
    if request.part != "volume":
        request.choose_only_image()
    if "MOSAIC" in first.text("ImageType"):
        raise request.error("is a Siemens mosaic, with a volume's slices as tiles; convert it to NIfTI")
    axes, positions = np.array(first.axes), np.array([frame.position for frame in stack])
    order = np.argsort(positions @ axes[2], kind="stable")
    positions = positions[order]
    heights = (positions - positions[0]) @ axes[2]
    slots, step = np.arange(len(stack)), abs(first.number("SliceThickness")) or 1.0
    if len(stack) > 1:
        if first.modality == "SEG" and (least := np.diff(heights).min()):  # its empty slices are left out
            slots = np.round(heights / (abs(first.number("SpacingBetweenSlices")) or least)).astype(int)
        step = float(heights[-1]) / max(int(slots[-1]), 1)
        stray = np.abs(positions - positions[0] - np.outer(slots * step, axes[2])).max()
        if stray >= STEP_TOLERANCE * step:
            raise request.error(
                "its slices are not evenly stacked: some are missing or repeated, or the gantry was tilted; "
                "copy the whole series, or resample it to NRRD or NIfTI"
            )
    size = (*first.file.size, int(slots[-1]) + 1)
    request.check_size(size)
    pixels = pixels_of([stack[index] for index in order])
    if size[2] > len(stack):
        stated, pixels = pixels, np.zeros((size[2], *pixels.shape[1:]), pixels.dtype)
        pixels[slots] = stated
    geometry = Geometry.of_grid(
        size, (*first.spacing_mm, step), tuple(positions[0].tolist()), tuple(axes.T.ravel().tolist())
    )
    # From a scanner, even a spacing of 1 is no stand-in.
    geometry = replace(geometry, calibrated=geometry.calibrated or not first.is_generic)
    return Image(pixels if len(stack) > 1 else pixels[0], geometry, first.eye)
