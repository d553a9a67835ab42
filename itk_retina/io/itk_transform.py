"""Writing ITK's files of a transform."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from itk_retina._util.atomic import reserve
from itk_retina.transforms import Map
from itk_retina.transforms.physical import itk_parts

if TYPE_CHECKING:
    import SimpleITK as sitk


def write_transform(transform: "sitk.Transform", path: Path) -> None:
    """Write a SimpleITK transform, and raise an `OSError` if that fails."""
    import SimpleITK as sitk

    reserve(path, 8 * transform.GetNumberOfParameters())
    try:
        sitk.WriteTransform(transform, str(path))
    except RuntimeError as error:
        raise OSError("the disk is full, or the suffix is not .h5 or .tfm") from error


def write_h5(physical: Map, path: Path) -> None:
    """Write what `to_physical` gives, laid out as ITK does. h5py loads in a third of SimpleITK's time."""
    import h5py

    parts, n = itk_parts(physical), physical.ndim
    kinds = ["CompositeTransform", *parts] if len(parts) > 1 else [*parts]
    # In memory, since HDF5 crashes the process if the disk fills under it.
    with h5py.File(contents := io.BytesIO(), "w") as file:
        for index, kind in enumerate(kinds):
            group, name = file.create_group(f"TransformGroup/{index}"), f"{kind}_double_{n}_{n}"
            group.create_dataset("TransformType", data=[name], dtype=h5py.string_dtype("ascii"))
            if kind in parts:
                group["TransformFixedParameters"], group["TransformParameters"] = parts[kind]
    path.write_bytes(contents.getvalue())
