"""An eye's folder: which files it gets."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina.eye.eye_json import EYE, described
from itk_retina.io.folder import Inputs, OutputFolder, Writer
from itk_retina.io.images.write import default_suffix, write_image

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

FOLDER = OutputFolder("eye", EYE)


def save(
    eye: "Eye",
    folder: Path,
    *,
    report: bool,
    overwrite: bool = False,
    as_typed: Callable[[str], str] = str,
    more: Mapping[str, Writer] = {},
    keys: Mapping[str, Any] = {},
) -> list[Path]:
    """`Eye.save`, with `more` files by name and further `keys` in eye.json.

    `as_typed` gives what the user typed for a path that was made absolute on the way to `align`.
    """
    replaced, sources = (
        [folder / name for name in FOLDER.files_in(folder)],
        [each.source for each in eye.placements],
    )
    writers: dict[str, Writer] = {**more}
    copies = {}
    for index, source in enumerate(sources):
        # An image that no file holds, or will hold after this, is kept here.
        if source.file_checksum is None or any(map(source.is_file, replaced)):
            copies[index] = f"image_{index:03}" + default_suffix(image := source.read())
            writers[copies[index]] = partial(write_image, image)

    def describe(ready: Path) -> dict[str, Any]:
        return {
            **described(eye, folder, {index: ready / name for index, name in copies.items()}, as_typed),
            **keys,
        }

    read_from = {source.path for index, source in enumerate(sources) if index not in copies}
    inputs = Inputs([source.identity for source in sources], read_from)
    return FOLDER.write(folder, writers, describe, inputs, overwrite=overwrite)
