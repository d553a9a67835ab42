"""An eye as one scene for 3D Slicer."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from itk_retina._util.atomic import write_text
from itk_retina.errors import InputError
from itk_retina.interop.export import FOLDER
from itk_retina.interop.slicer.export import write_transform_in_3d
from itk_retina.interop.slicer.scene import Volume, scene
from itk_retina.interop.slicer.space import as_volume
from itk_retina.io.folder import Inputs, Writer
from itk_retina.io.images.write import write_image

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye


def export(eye: "Eye", folder: Path, to: str, *, overwrite: bool) -> list[Path]:
    """`Eye.export`. The scene's space is the reference's, and the images are read one at a time."""
    if str(to).strip().lower() != "slicer":
        raise InputError(f'to: an eye goes to "slicer", not {to!r}; for elastix, export one `between` result')
    volumes: list[Volume] = []

    def write_volume(index: int, path: Path) -> None:
        image = eye.placements[index].source.read()
        write_image(as_volume(image), path)
        transform = None if index == eye.reference else f"transform_{index:03}.h5"
        volumes.append(Volume(path.stem, image.channels, transform))

    def write_transform(index: int, path: Path) -> None:
        write_transform_in_3d(eye.between(eye.reference, index), path)

    others = [index for index in eye.placed if index != eye.reference]
    writers: dict[str, Writer] = {
        **{f"image_{index:03}.nrrd": partial(write_volume, index) for index in (eye.reference, *others)},
        **{f"transform_{index:03}.h5": partial(write_transform, index) for index in others},
        "scene.mrml": lambda path: write_text(scene(volumes), path),
    }
    sources = [each.source for each in eye.placements]
    inputs = Inputs([each.identity for each in sources], {each.path for each in sources})
    keys = {
        "to": "slicer",
        "status": eye.status,
        "statuses": eye.statuses,
        "names": [each.name for each in sources],
    }
    return FOLDER.write(folder, writers, lambda _: keys, inputs, overwrite=overwrite)
