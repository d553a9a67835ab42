"""A result's files for 3D Slicer."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina._util.atomic import replacing, write_text
from itk_retina._util.types import SIDES
from itk_retina.interop.slicer.scene import Volume, scene
from itk_retina.interop.slicer.space import as_volume, physical_in_3d
from itk_retina.io.folder import Writer
from itk_retina.io.images.write import write_image
from itk_retina.io.itk_transform import write_transform
from itk_retina.io.points import PointSet
from itk_retina.transforms.physical import to_sitk

if TYPE_CHECKING:
    from itk_retina.result import Result


def for_slicer(result: "Result", marks: Mapping[str, PointSet]) -> dict[str, Writer]:
    images: dict[str, Any] = {side: getattr(result, side).image for side in SIDES}
    images["registered"] = result.warp(result.moving.image)
    volumes = [
        Volume(name, each.channels, "transform.h5" if name == "moving" else None)
        for name, each in images.items()
    ]
    return {
        "scene.mrml": partial(write_text, scene(volumes, marks)),
        "transform.h5": partial(write_transform_in_3d, result),
        **{f"{name}.nrrd": partial(write_image, as_volume(image)) for name, image in images.items()},
    }


def write_transform_in_3d(result: "Result", path: Path) -> None:
    """Write the transform as every version of Slicer reads it."""
    transform = to_sitk(physical_in_3d(result.map, result.fixed.geometry, result.moving.geometry))
    with replacing(path) as temporary:
        write_transform(transform, temporary)
