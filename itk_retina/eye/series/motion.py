"""The motion of each image against the reference, as a table."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from itk_retina.eye.parts import Placement
from itk_retina.transforms.lattice import over_box
from itk_retina.verdict import Status

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# The middle half of so many rows of an image is mapped, at its two ends and its centre.
ROWS = 32


class FrameMotion(NamedTuple):
    """One row of the table. The four numbers of a failed image are None.

    Attributes:
        image, name: its index in the eye, and its file's name if it has one.
        time_s: since the first frame of its file, if that states a frame rate.
        x, y: where its centre lies on the reference, from the reference's own centre and in its pixels. The
            retina moves through the frame the other way. Of a scanned frame, this is the mean over its rows.
        rotation: the angle of its rows on the reference, in degrees and clockwise.
        scale: the reference's pixels to one of its own, along its rows.
    """

    image: int
    name: str | None
    time_s: float | None
    status: Status
    x: float | None
    y: float | None
    rotation: float | None
    scale: float | None
    reason: str


def motion_of(eye: "Eye") -> list[FrameMotion]:
    """A row for every image, in order."""
    return [
        FrameMotion(
            index,
            each.source.name,
            None if each.source.time_s is None else round(each.source.time_s, 6),
            each.verdict.status,
            *_pose(each, eye.placements[eye.reference]),
            each.verdict.reason,
        )
        for index, each in enumerate(eye.placements)
    ]


def _pose(
    image: Placement, reference: Placement
) -> tuple[float | None, float | None, float | None, float | None]:
    if image.verdict.status == "failed":
        return None, None, None, None
    width, height = np.array(image.source.geometry.size) - 1
    points = over_box(np.array([width / 4, 0]), np.array([3 * width / 4, height]), np.array([3, ROWS]))
    places = (reference.to_canvas.inverse(image.to_canvas(points)) @ [1, 1j]).reshape(ROWS, 3)
    places = places[np.isfinite(places).all(axis=1)]
    if not len(places):
        return None, None, None, None
    shift = places[:, 1].mean() - (np.array(reference.source.geometry.size) - 1) / 2 @ [1, 1j]
    along = (places[:, 2] - places[:, 0]).mean() / (width / 2)
    x, y, rotation = (
        round(float(each), 3) + 0.0 for each in (shift.real, shift.imag, np.angle(along, deg=True))
    )
    return x, y, rotation, round(float(abs(along)), 5)
