"""A pair's picture on the batch's index page: two square panels of the overlap, fixed and moving."""

from pathlib import Path

import cv2
import numpy as np

from itk_retina.arrays import Array
from itk_retina.images.image import Image
from itk_retina.images.write import write_image
from itk_retina.report.pictures import CLIPPED
from itk_retina.report.slices import scenes_of
from itk_retina.result import Registration
from itk_retina.transforms import Map

PREVIEW = "preview.jpg"
# Large enough to judge single vessels by.
PANEL_PX = 640
# Grey levels up to this are the surround, which would otherwise take up much of the contrast.
_DARK = 12


def write_preview(result: Registration, path: Path) -> None:
    scene = scenes_of(result)[0]
    box = scene.focus.mean(axis=0) + np.ptp(scene.focus, axis=0).max() * np.array([[-0.5], [0.5]])
    views = (scene.fixed, Map.identity(), scene.focus), (scene.moving, scene.map, scene.focus_on(scene.map))
    panels = [
        side.full.part(own_box, 2 * PANEL_PX).seen_through(to_own, box, (PANEL_PX, PANEL_PX)).pixels
        for side, to_own, own_box in views
    ]
    write_image(Image.from_array(np.hstack([*map(_full_contrast, panels)])), path)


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
