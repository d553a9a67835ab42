"""A pair's folder: which files it gets, and whether it holds them already."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina.images.image import Image
from itk_retina.io.folder import OutputFolder, Writer
from itk_retina.io.followers import still_follows, write_follower
from itk_retina.io.images.write import default_suffix, write_image
from itk_retina.pairing.request import PairRequest

if TYPE_CHECKING:
    from itk_retina.pairing.grid import PairGrid
    from itk_retina.result import Result

FOLDER = OutputFolder("pair", "pair.json")
# Where the commands put it, within the result's folder.
PAIR = "pair"


def write_pair(grid: "PairGrid", folder: Path, *, overwrite: bool, **keys: Any) -> list[Path]:
    """`PairGrid.save`, with further `keys` in pair.json."""
    writers: dict[str, Writer] = {}
    for name, pixels in grid.pair()._asdict().items():
        # Data loaders read PNG, so only values that it cannot hold need another format.
        suffix = default_suffix(Image(pixels, replace(grid.geometry, picture=True)))
        writers[name + suffix] = partial(write_image, Image(pixels, grid.geometry))
    described = {
        "status": grid.result.status,
        "crop": grid.crop,
        "size": grid.geometry.size,
        "spacing_mm": grid.geometry.spacing[0] if grid.geometry.calibrated else None,
        "to_fixed": grid.to_fixed.to_dict(),
        "to_moving": grid.to_moving.to_dict(),
    }
    return write_follower(
        FOLDER, folder, grid.result, writers, lambda _: described | keys, overwrite=overwrite
    )


def write_asked(result: "Result", home: Path, request: PairRequest, *, overwrite: bool) -> list[Path]:
    """Write the pair of the result that is saved in `home`, unless it is there already."""
    folder, size = home / PAIR, request.size and list(request.size)
    own = FOLDER.read(folder)
    if (
        own
        and (own.stored.get("crop"), own.stored.get("asked_size", ())) == (request.crop, size)
        and still_follows(own, result)
        and FOLDER.is_whole(folder)
        and (not overwrite or all(own.vouches_for(folder / name) for name in own.names))
    ):
        return [folder / name for name in own.names]
    grid = result.pair_grid(request.crop, request.size)
    return write_pair(grid, folder, overwrite=overwrite, asked_size=size)
