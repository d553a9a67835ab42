"""A montage as files, by way of a scratch file, so that it is never whole in memory."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedRandom
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Array, PathLike
from itk_retina.anatomy.scale.eye_scale import SCALES_AGREE
from itk_retina.errors import InputError
from itk_retina.eye.montage.compose import working
from itk_retina.eye.montage.painting import Window, paint
from itk_retina.eye.montage.plan import Grid, Plan, plan_of
from itk_retina.eye.scaling import widest
from itk_retina.io.folder import Writer, placing
from itk_retina.io.images.png import png_of_bands
from itk_retina.io.images.request import MAX_PIXELS

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

SOURCES = "_sources.tif"
TILE_PX = 256
MAX_FILE_PIXELS = 2**33
# With more bytes than this before compression, a TIFF may need offsets of 64 bits.
_CLASSIC_TIFF_BYTES = 2**31
# So many rows of a scratch file are held at once.
_SCRATCH_ROWS = 64
_PNG_TYPES = ("uint8", "uint16")


def write_montage(
    eye: "Eye",
    path: PathLike,
    *,
    size: int | None = None,
    scale: float | None = None,
    images: Iterable[int] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> list[Path]:
    """Write the montage as PNG or tiled TIFF, and NAME_sources.tif beside it, and return both paths.

    The other arguments are those of `montage_of`.

    The picture waits uncompressed in a scratch file in the output's folder. The file states the eye's scale,
    unless the field is wide or the scales conflict.

    Raises:
        InputError: also if, without `overwrite`, either file exists with other contents.
    """
    path = Path(path)
    if path.suffix.lower() not in (".png", ".tif", ".tiff"):
        raise InputError(f"{path}: cannot write a montage under this suffix; use .png, .tif or .tiff")
    with placing(path, _files(eye), overwrite=overwrite) as temporary:
        with working(progress) as tick:
            plan = plan_of(eye, images, tick)
        _write(plan, plan.grid(size, scale, MAX_FILE_PIXELS), _mm_a_pixel(eye), temporary, progress)
    return [path, _sources_beside(path)]


def montage_writers(
    eye: "Eye",
    *,
    suffix: str | None = None,
    size: int | None = None,
    scale: float | None = None,
    images: Iterable[int] | None = None,
    progress: bool | None = None,
) -> dict[str, Writer]:
    """For an output folder: montage_sources.tif and the montage, by default as PNG where that will do."""
    with working(progress) as tick:
        plan = plan_of(eye, images, tick)
    grid = plan.grid(size, scale, MAX_FILE_PIXELS)
    fits = plan.dtype.name in _PNG_TYPES and np.prod(grid.size) <= MAX_PIXELS
    name = Path(f"montage.{suffix or ('png' if fits else 'tif')}")

    def write(path: Path) -> None:
        """The first call writes both files, into a folder that starts empty."""
        if not path.exists():
            _write(plan, grid, _mm_a_pixel(eye), path.with_name(name.name), progress)

    return dict.fromkeys((name.name, _sources_beside(name).name), write)


@dataclass(frozen=True, eq=False)
class _Scratch:
    """An array of zeros in a file. A memory map would count as memory, and crash on a full disk."""

    file: BufferedRandom
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, window: Window) -> Array:
        return np.concatenate([band[:, window[1]].copy() for band in self.bands(window[0], _SCRATCH_ROWS)])

    def __setitem__(self, window: Window, values: Array) -> None:
        for count, band in enumerate(self.bands(window[0], _SCRATCH_ROWS)):
            first = count * _SCRATCH_ROWS
            band[:, window[1]] = values[first : first + len(band)].reshape(band[:, window[1]].shape)
            self.file.seek(int(window[0].start + first) * band[0].nbytes)
            self.file.write(band.data)

    def bands(self, rows: slice = slice(None), height: int = TILE_PX) -> Iterator[Array]:
        """Some rows from side to side, `height` at a time."""
        start, stop, _ = rows.indices(self.shape[0])
        for top in range(start, stop, height):
            band = np.zeros((min(height, stop - top), *self.shape[1:]), self.dtype)
            self.file.seek(top * band[0].nbytes)
            self.file.readinto(band.data)
            yield band


def _write(plan: Plan, grid: Grid, canvas_mm: float | None, path: Path, progress: bool | None) -> None:
    is_png = path.suffix.lower() == ".png"
    if is_png and plan.dtype.name not in _PNG_TYPES:
        raise InputError(f"{path}: .png cannot hold these {plan.dtype.name} pixels; write .tif")
    with (
        working(progress) as tick,
        TemporaryFile(dir=path.parent) as first,
        TemporaryFile(dir=path.parent) as second,
    ):
        pixels = _Scratch(first, (*grid.size[::-1], plan.channels), plan.dtype)
        labels = _Scratch(second, (*grid.size[::-1], 1), plan.index_type)
        paint(plan, grid, pixels, labels, tick)
        pixel_mm = canvas_mm and canvas_mm / grid.scale
        writes = (
            partial(_write_png if is_png else _write_tiff, path, pixels),
            partial(_write_tiff, _sources_beside(path), labels, less=1),
        )
        side_by_side(lambda write: write(pixel_mm), writes)


def _write_tiff(path: Path, pixels: _Scratch, pixel_mm: float | None, less: int = 0) -> None:
    import tifffile

    is_colour = pixels.shape[2] == 3
    tifffile.imwrite(
        path,
        (
            band[:, left : left + TILE_PX] - less
            for band in pixels.bands()
            for left in range(0, pixels.shape[1], TILE_PX)
        ),
        shape=pixels.shape if is_colour else pixels.shape[:2],
        dtype=pixels.dtype,
        tile=(TILE_PX, TILE_PX),
        bigtiff=bool(np.prod(pixels.shape) * pixels.dtype.itemsize > _CLASSIC_TIFF_BYTES),
        photometric="rgb" if is_colour else "minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        predictor=pixels.dtype.kind != "f",
        resolution=(10 / pixel_mm,) * 2 if pixel_mm else None,
        resolutionunit="CENTIMETER" if pixel_mm else None,
        metadata=None,
        maxworkers=1,  # more would gather the tiles first
    )


def _write_png(path: Path, pixels: _Scratch, pixel_mm: float | None) -> None:
    with path.open("wb") as file:
        file.writelines(
            png_of_bands(pixels.bands(height=_SCRATCH_ROWS), pixels.shape, pixels.dtype, pixel_mm)
        )


def _mm_a_pixel(eye: "Eye") -> float | None:
    """On the canvas, by the eye's scale. None if that is in doubt, or if no one spacing holds all over."""
    if (scale := eye.scale) is None:
        return None
    scale = scale.at(widest(eye, eye.placed))
    ruler, placement = scale.ruler, eye.placements[scale.image]
    central, at_rim = np.prod(ruler.spacing_mm), np.abs(np.linalg.det(ruler.steps_mm(placement.outline.hull)))
    if scale.conflicts or scale.is_overstretched or central > SCALES_AGREE**2 * at_rim.min():
        return None
    return float(np.sqrt(central)) / placement.to_canvas.scale


def _files(eye: "Eye") -> Collection[Path | None]:
    return {each.source.path for each in eye.placements}


def _sources_beside(path: Path) -> Path:
    return path.with_name(path.stem + SOURCES)
