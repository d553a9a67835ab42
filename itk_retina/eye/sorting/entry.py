"""The little that is kept of each image once it has been read, and whether it looks like a retina at all."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from itk_retina.api import prepared
from itk_retina.errors import InputError
from itk_retina.eye.sorting.keypoints import Keypoints
from itk_retina.eye.sorting.listing import image_or_parts
from itk_retina.features.ridges import clear_vessels
from itk_retina.features.vessels import blur, gradient
from itk_retina.images.image import Image, Laterality
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import erode
from itk_retina.io.images.request import Request
from itk_retina.stages.agreement.examine import SIZE, VESSEL_SIGMA_PX
from itk_retina.stages.locate.search import MIN_EXTENT_PX

# Vessels cover about a tenth of a retinal image, and a hundredth of a dim or noisy one.
MIN_VESSELS = 0.003
# How much more of the edges' energy lies along one axis than the other. A peripheral field reaches 0.6.
MAX_ANISOTROPY = 0.7
# Paper is this close to the brightest level, as a fraction of the range, over more than half of a page.
PAPER = 0.02

NO_VESSELS = "shows no vessels and matches no other image"


@dataclass(frozen=True, eq=False)
class Entry:
    """One image.

    Attributes:
        side: the laterality that its file states.
        digest: of its pixels, which its duplicates share.
        suspicion: why it may be no retinal image, if there is a reason.
    """

    path: Path
    side: Laterality | None
    digest: bytes
    keypoints: Keypoints
    suspicion: str | None


@dataclass(frozen=True)
class Unread:
    """A file that gave no 2D image, and the `cause`."""

    path: Path
    cause: str


def entries_of(path: Path) -> list[Entry | Unread]:
    """One for each image in a file."""
    try:
        found = image_or_parts(path)
        if isinstance(found, Image):
            return [_entry(path, found)]
    except InputError as error:
        return [Unread(path, str(error).removeprefix(f"{Request.parse(path).path}: "))]
    return [entry for part in found for entry in entries_of(part)]


def _entry(path: Path, image: Image) -> Entry | Unread:
    if image.geometry.ndim != 2:
        return Unread(path, "is a volume; give a slice or a projection of it")
    pyramid = prepared(image, None, "image", retinal=True)
    if pyramid.extent < MIN_EXTENT_PX:
        return Unread(path, "is no retinal image: it is blank")
    digest = hashlib.sha256(np.ascontiguousarray(image.pixels).data).digest()
    return Entry(path, image.eye, digest, Keypoints.of(pyramid), _suspicion(pyramid))


def _suspicion(image: Pyramid) -> str | None:
    level = image.level(max(image.extent, np.ptp(image.bounds, axis=0).max() / 4) / SIZE, image.bounds)
    inside = erode(level.mask, 4, border=False)
    if not inside.any() or not np.ptp(values := level.pixels[inside]):
        return "is blank"
    if np.median(values) > values.max() - PAPER * np.ptp(values):
        return "is mostly white, as a document is"
    slopes = gradient(blur(level.pixels, VESSEL_SIGMA_PX), ksize=3)
    across, down = (cv2.norm(each, cv2.NORM_L2SQR, inside.view(np.uint8)) for each in slopes)
    if abs(down - across) > MAX_ANISOTROPY * (down + across):
        return "shows layers or lines that run one way, as a B-scan or text does"
    return (
        NO_VESSELS
        if clear_vessels(level.pixels, inside, VESSEL_SIGMA_PX)[inside].mean() < MIN_VESSELS
        else None
    )
