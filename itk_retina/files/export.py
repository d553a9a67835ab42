"""A result as a folder of files for stock transformix or for 3D Slicer."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina.atomic import replacing
from itk_retina.errors import InputError
from itk_retina.files.export_scene import scene
from itk_retina.files.folder import Listed, Writer, write_text
from itk_retina.files.points import PointSet, read_points, write_points
from itk_retina.files.store import write_transform
from itk_retina.images.image import Image
from itk_retina.images.write import write_image
from itk_retina.result import SIDES, Registration
from itk_retina.specs import checked_choice
from itk_retina.toolkits import transformix
from itk_retina.toolkits.space import as_volume, physical_in_3d
from itk_retina.transforms.maps import lattice, spread
from itk_retina.transforms.physical import physical_to_sitk

TARGETS = ("elastix", "slicer")
FOLDER = Listed("export", "export.json")


def export(result: Registration, folder: Path, to: str, points: Any = None, on: str = "moving") -> list[Path]:
    """Write the files for one of `TARGETS`, and return their paths.

    `points`, a file or an array of pixels, lie `on` one image and are written for both. Without them, a few
    matching points spread over the overlap are.
    """
    to = checked_choice(to, "to", TARGETS)
    marks = _on_both(result, points, checked_choice(on, "on", SIDES))
    writers = _for_elastix(result) if to == "elastix" else _for_slicer(result, marks)
    for side, found in marks.items():
        name = f"{side}_points" + (".txt" if to == "elastix" else ".mrk.json")
        writers[name] = partial(write_points, points=found, geometry=getattr(result, side).geometry)
    inputs = {result.fixed.path, result.moving.path}
    inputs |= {Path(points).resolve()} if isinstance(points, str | os.PathLike) else set()
    for name in {*writers, *FOLDER.files_in(folder)}:
        if (folder / name).resolve() in inputs:
            raise InputError(f"{folder / name}: is one of the inputs; choose another folder")
    verdict = {"status": result.status, "confidence": result.confidence, "reason": result.reason}
    return FOLDER.write(folder, writers, lambda _: {"to": to, **verdict})


def write_transform_in_3d(result: Registration, path: Path) -> None:
    """Write the transform as every version of Slicer reads it."""
    transform = physical_to_sitk(physical_in_3d(result.map, result.fixed.geometry, result.moving.geometry))
    with replacing(path) as temporary:
        write_transform(transform, temporary)


def _for_elastix(result: Registration) -> dict[str, Writer]:
    chain = transformix.transform_parameters(result.map, result.fixed.geometry, result.moving.geometry)
    writers: dict[str, Writer] = {
        transformix.file_name(index): partial(write_text, transformix.as_text(step))
        for index, step in enumerate(chain)
    }
    # ITK's own readers give a picture another spacing and orientation, so the images go along.
    for side in SIDES:
        image: Image = getattr(result, side).image
        flat = replace(image, geometry=replace(image.geometry, volume=None))
        writers[f"{side}.mha"] = partial(write_image, flat)
    return writers


def _for_slicer(result: Registration, marks: Mapping[str, PointSet]) -> dict[str, Writer]:
    images: dict[str, Any] = {side: getattr(result, side).image for side in SIDES}
    images["registered"] = result.warp(result.moving.image)
    return {
        "scene.mrml": partial(write_text, scene(images, marks)),
        "transform.h5": partial(write_transform_in_3d, result),
        **{f"{name}.nrrd": partial(write_image, as_volume(image)) for name, image in images.items()},
    }


def _on_both(result: Registration, given: Any, on: str) -> dict[str, PointSet]:
    if given is None:
        fixed = _over_overlap(result)
        return {"fixed": PointSet(fixed), "moving": PointSet(result.map(fixed))} if len(fixed) else {}
    other, carry = ("fixed", result.moving_to_fixed) if on == "moving" else ("moving", result.fixed_to_moving)
    if isinstance(given, str | os.PathLike):
        given = read_points(given, getattr(result, on).geometry, side="moving" if on == "moving" else "fixed")
    elif not isinstance(given, PointSet):
        carry(given)  # refuses what is no array of points
        given = PointSet(np.reshape(given, (-1, result.map.ndim)).astype(np.float64))
    carried = carry(given.points)
    if not carried.size or not np.isfinite(carried).all():
        raise InputError(f"points: expected at least one, all of them finite pixels of the {on} image")
    return {on: given, other: replace(given, points=carried)}


def _over_overlap(result: Registration) -> Any:
    """Up to three fixed pixels a side that the moving image shows too."""

    def shown(points: Any) -> Any:
        mapped = result.map(points)
        return points[((mapped >= 0) & (mapped + 1 <= result.moving.geometry.size)).all(axis=1)]

    inside = shown(spread(result.fixed.geometry.size, 40))
    if not len(inside):
        return inside
    return shown(lattice(list(np.quantile(inside, [0.25, 0.5, 0.75], axis=0).T)))
