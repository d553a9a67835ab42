"""The checkerboard and the joint histogram of a result, as arrays and on Matplotlib's axes."""

from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.errors import InputError
from itk_retina.images.pyramid import Level, Pyramid
from itk_retina.io.source import Source
from itk_retina.report.pictures import Picture
from itk_retina.report.scene import Side
from itk_retina.report.slices import scenes_of
from itk_retina.stages.marks import retina_of
from itk_retina.stages.overlap import View
from itk_retina.transforms import Map, Transform

if TYPE_CHECKING:
    from itk_retina.result import Result

CHECKERBOARD_PX = 900
MAX_TILES, MAX_BINS = 100, 1024
# Larger images are shrunk to this many pixels for the histogram, which is then dense enough anyway.
HISTOGRAM_PIXELS = 4_000_000


def checkerboard(result: "Result", tiles: int = 8) -> Picture:
    """The overlap in RGB with square pixels, `tiles` along its longer side. Of volumes, the middle slice."""
    _check_count(tiles, "tiles", MAX_TILES)
    scene = scenes_of(result)[0]
    box = scene.focus
    extent = np.ptp(box, axis=0) * scene.fixed.geometry.spacing
    size = np.maximum(np.round(CHECKERBOARD_PX * extent / extent.max()), 2).astype(int).tolist()

    def layer(side: Side, to_own: Transform, edge: Points) -> tuple[Array, Mask]:
        source = side.part(scene.focus_on(to_own), 2 * CHECKERBOARD_PX)
        seen = source.seen_through(to_own, box, size)
        corners = seen.from_image(edge).round().astype(np.int32)
        return np.atleast_3d(seen.pixels), cv2.fillPoly(np.zeros(size[::-1], np.uint8), [corners], 1) > 0

    fixed, in_fixed = layer(scene.fixed, Map.identity(), scene.fixed.edge)
    moving, in_moving = layer(scene.moving, scene.map, scene.footprint)
    odd = (np.indices(size[::-1]) * tiles // CHECKERBOARD_PX).sum(axis=0) % 2 == 1
    pixels = np.where((in_moving & (odd | ~in_fixed))[..., None], moving, fixed * in_fixed[..., None])
    return Picture(np.broadcast_to(pixels, (*size[::-1], 3)).copy(), box)


def plot_checkerboard(result: "Result", tiles: int = 8, ax: Any = None) -> Any:
    picture = checkerboard(result, tiles)
    (left, top), (right, bottom) = picture.box
    aspect = picture.size[1] / picture.size[0] * (right - left) / (bottom - top)
    ax = _axes(ax)
    ax.imshow(picture.pixels, extent=(left, right, bottom, top), aspect=aspect)
    ax.set_title(f"{result.status}, confidence {result.confidence:.2f}")
    return ax


def plot_joint_histogram(result: "Result", bins: int = 64, ax: Any = None) -> Any:
    _check_count(bins, "bins", MAX_BINS)
    fixed, moving = (_level(source) for source in (result.fixed, result.moving))
    view = View.of(fixed, moving, result.map)
    if not view.both.any():
        raise InputError("the images do not overlap under this result, so they have no joint histogram")
    ax = _axes(ax)
    mesh = ax.hist2d(fixed.pixels[view.both], view.moving.pixels[view.both], bins, cmin=1, norm="log")[3]
    ax.figure.colorbar(mesh, ax=ax, label="pixels")
    ax.set(xlabel="fixed intensity", ylabel="moving intensity")
    return ax


def _level(source: Source) -> Level:
    shrink = (np.prod(source.geometry.size) / HISTOGRAM_PIXELS) ** (1 / source.geometry.ndim)
    return retina_of(Pyramid(source.image, retinal=source.retinal), masked=False).level(
        max(float(shrink), 1.0)
    )


def _check_count(count: Any, called: str, most: int) -> None:
    if not isinstance(count, int | np.integer) or not 2 <= count <= most:
        raise InputError(f"{called}: expected a whole number from 2 to {most}, got {count!r}")


def _axes(given: Any) -> Any:
    if given is not None:
        return given
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]
