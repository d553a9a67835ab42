"""A result's files for stock transformix."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from itk_retina._util.atomic import write_text
from itk_retina._util.types import SIDES
from itk_retina.images.image import Image
from itk_retina.interop.elastix import transformix
from itk_retina.io.folder import Writer
from itk_retina.io.images.write import write_image

if TYPE_CHECKING:
    from itk_retina.result import Result


def for_elastix(result: "Result") -> dict[str, Writer]:
    chain = transformix.transform_parameters(result.map, result.fixed.geometry, result.moving.geometry)
    writers: dict[str, Writer] = {
        transformix.file_name(index): partial(write_text, transformix.as_text(step))
        for index, step in enumerate(chain)
    }
    # ITK does not read every format, so the images go along.
    for side in SIDES:
        image: Image = getattr(result, side).image
        flat = replace(image, geometry=replace(image.geometry.in_itk, volume=None))
        writers[f"{side}.mha"] = partial(write_image, flat)
    return writers
