"""Many small pictures on one sheet, for judging by eye."""

from pathlib import Path

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Image
from itk_retina.io.images.write import write_image

TILE_PX = 240


def thumbnail(pixels: Array) -> tuple[Array, float]:
    """A square RGB tile to draw on, and its scale."""
    scale = TILE_PX / max(pixels.shape[:2])
    small = np.atleast_3d(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    tile = np.zeros((TILE_PX, TILE_PX, 3), np.uint8)
    tile[: small.shape[0], : small.shape[1]] = small[..., :3] * (255 / max(small.max(), 1))
    return tile, scale


def write_sheet(tiles: list[Array], columns: int, path: Path) -> None:
    tiles = tiles + [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    sheet = np.vstack([np.hstack(tiles[at : at + columns]) for at in range(0, len(tiles), columns)])
    write_image(Image.from_array(sheet), path)
