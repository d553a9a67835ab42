"""Whether an eye is a series, and the files that its folder then gets."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from itk_retina.eye.outline import area, intersection
from itk_retina.eye.series.frames import is_tracked
from itk_retina.eye.series.motion import FrameMotion, motion_of
from itk_retina.eye.series.stack import layers_of, mean_of, reference_image
from itk_retina.io.folder import Writer
from itk_retina.io.images.write import write_image, write_stack
from itk_retina.io.tables import write_table

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# Images of one view share this fraction of the larger one's field.
SAME_VIEW = 0.6


def is_series(eye: "Eye") -> bool:
    """Whether most of the other placed images are tracked frames, or have the reference's size and view."""
    home = eye.placements[eye.reference]
    field = home.outline.footprint(home.to_canvas)

    def is_frame(index: int) -> bool:
        each = eye.placements[index]
        if is_tracked(each) or each.source.geometry.size != home.source.geometry.size:
            return is_tracked(each)
        own = each.outline.footprint(each.to_canvas)
        return area(intersection(own, field)) > SAME_VIEW * max(area(own), area(field))

    others = [index for index in eye.placed if index != eye.reference]
    return sum(map(is_frame, others)) > len(others) / 2


def series_writers(eye: "Eye") -> dict[str, Writer]:
    """By name: mean.png, or mean.tif for pixels that PNG cannot hold; stack.tif; and motion.csv."""
    image = reference_image(eye)
    is_plain = image.pixels.dtype.name in ("uint8", "uint16")

    def mean(path: Path) -> None:
        write_image(replace(image, pixels=mean_of(eye, None if is_plain else np.float32)), path)

    return {
        "mean.png" if is_plain else "mean.tif": mean,
        "stack.tif": lambda path: write_stack(layers_of(eye), len(eye.placed), image, path),
        "motion.csv": lambda path: write_table(path, FrameMotion._fields, motion_of(eye)),
    }
