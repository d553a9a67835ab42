"""A pair's picture on the batch's index page: two square panels of the overlap, fixed and moving."""

from pathlib import Path

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.image import Image
from itk_retina.io.images.write import write_image
from itk_retina.report.pictures import CLIPPED, Picture
from itk_retina.report.scene import Side
from itk_retina.report.slices import scenes_of
from itk_retina.result import Result
from itk_retina.transforms import Map, Transform
from itk_retina.transforms.lattice import bounds, over_box

PREVIEW = "preview.jpg"
# Large enough to judge single vessels by.
PANEL_PX = 640
# Grey levels up to this are the surround, which would otherwise take up much of the contrast.
_DARK = 12


def write_preview(result: Result, path: Path) -> None:
    scene = scenes_of(result)[0]
    box = scene.focus.mean(axis=0) + np.ptp(scene.focus, axis=0).max() * np.array([[-0.5], [0.5]])
    panels = _panel(scene.fixed, Map.identity(), box), _panel(scene.moving, scene.map, box)
    write_image(Image.from_array(np.hstack(panels)), path)


def _panel(side: Side, to_own: Transform, box: Points) -> Array:
    part = side.part(bounds(to_own(over_box(box[0], box[1], 9))), 2 * PANEL_PX)
    # Sampling repeats the edge, where a vessel would seem to run on; a black frame is repeated instead.
    step = np.ptp(part.box, axis=0) / part.size
    framed = Picture(np.pad(_full_contrast(part.pixels), 1), part.box + np.array([-step, step]))
    return framed.seen_through(to_own, box, (PANEL_PX, PANEL_PX)).pixels


def _full_contrast(panel: Array) -> Array:
    """The green or only channel over the whole range, so that two modalities look alike."""
    grey = panel if panel.ndim == 2 else cv2.extractChannel(panel, 1)
    some = grey[::4, ::4]
    low, high = np.percentile(some[some > _DARK], [CLIPPED, 100 - CLIPPED]) if some.max() > _DARK else (0, 0)
    return (
        cv2.LUT(grey, np.interp(np.arange(256), [low, high], [0, 255]).astype(np.uint8))
        if high > low
        else grey
    )
