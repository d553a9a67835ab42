"""A result's folder: which files it gets, and what goes when another takes its place."""

import itertools
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from itk_retina._util.log import say
from itk_retina._util.types import MASK_KEYS, PAIR_KEYS, SIDES
from itk_retina.errors import InputError
from itk_retina.io.folder import Inputs, OutputFolder, Writer, same_file
from itk_retina.io.followers import RESULT, followers, images_of, still_follows
from itk_retina.io.images.write import default_suffix, write_image
from itk_retina.io.itk_transform import write_h5
from itk_retina.io.place import Place
from itk_retina.io.result_json import described, read
from itk_retina.transforms.physical import to_physical

if TYPE_CHECKING:
    from itk_retina.result import Result

FOLDER = OutputFolder("result", RESULT)
# Stands beside the folders of a batch's results.
COHORT = "cohort.json"
TRANSFORM = "transform.h5"


def save(
    result: "Result",
    folder: Path,
    more: Mapping[str, Writer],
    *,
    overwrite: bool = False,
    as_typed: Callable[[str], str] = str,
    keys: Mapping[str, Any] = {},
) -> list[Path]:
    """Write result.json with further `keys`, transform.h5, the registered image and `more` files by name.

    `as_typed` gives what the user typed for a path that was made absolute on the way to `register`.
    """
    replaced = [folder / name for name in FOLDER.files_in(folder)]
    moving, grid = result.moving.image, result.fixed.geometry
    registered = "registered" + default_suffix(replace(moving, geometry=grid))
    writers: dict[str, Writer] = {
        TRANSFORM: lambda path: write_h5(to_physical(result.map, grid, result.moving.geometry), path),
        registered: lambda path: write_image(result.warp(moving), path),
        **more,
    }
    sources, copies = dict(zip(SIDES, (result.fixed, result.moving), strict=True)), {}
    for side, source in sources.items():
        # An image that no file holds, or will hold after this, is kept here.
        if source.file_checksum is None or any(map(source.is_file, replaced)):
            copies[side] = side + default_suffix(source.image)
            writers[copies[side]] = partial(write_image, source.image)
    named = {key: path for key in PAIR_KEYS if isinstance(path := result.settings.get(key), str)}
    masks = {key: path for key, path in named.items() if key in MASK_KEYS and os.path.lexists(path)}

    def describe(ready: Path) -> dict[str, Any]:
        places = {key: Place.of(Path(path).absolute(), as_typed(path), folder) for key, path in masks.items()}
        return {
            **described(result, folder, {side: ready / name for side, name in copies.items()}, as_typed),
            "settings": result.settings | {key: as_typed(path) for key, path in named.items()},
            "masks": msgspec.to_builtins(places),
            **keys,
        }

    read_from = [*masks.values(), *(source.path for side, source in sources.items() if side not in copies)]
    inputs = Inputs(images_of(result), read_from, _aliases(result, folder))
    used = [*read_from, *named.values()]
    outdated = [
        each
        for each in followers(folder)
        if not still_follows(each, result)
        and not any(
            same_file(each.path.with_name(name), path) for name in each.files for path in used if path
        )
    ]
    paths = FOLDER.write(
        folder,
        writers,
        describe,
        inputs,
        overwrite=overwrite,
        outdated=outdated,
        at_once=[registered, TRANSFORM],
    )
    if kinds := sorted({each.kind for each in outdated if each.files} - {"batch"}):
        say(f"{folder}: removed the {' and the '.join(kinds)} that the earlier result had given")
    return paths


def is_in_cohort(folder: Path) -> bool:
    """The first release's cohorts have only each pair's batch.json to show for it."""
    real = Path(os.path.realpath(folder))
    return any(map(os.path.isfile, [real.parent / COHORT, real / "batch.json"]))


def masks_of(folder: Path) -> dict[str, tuple[Path, str]]:
    """By keyword, where each mask of the result in `folder` is now, and its path as it was given."""
    own = FOLDER.read(folder)
    with suppress(ValueError):
        places = msgspec.convert(own.stored.get("masks", {}) if own else {}, dict[str, Place])
        return {
            key: (places[key].candidates(folder)[0], places[key].path) for key in MASK_KEYS if key in places
        }
    return {}


def _aliases(result: "Result", folder: Path) -> list[str]:
    """The identities of an earlier result's images, if they are these and only came in another way."""
    with suppress(InputError):
        earlier = read(folder / RESULT)
        for fixed, moving in itertools.permutations([result.fixed, result.moving]):
            if earlier.fixed.is_same_image(fixed) and earlier.moving.is_same_image(moving):
                return [earlier.fixed.identity, earlier.moving.identity]
    return []
