"""The fovea near where the arcades put it: a round dip in brightness, which the vessels spare."""

from dataclasses import dataclass

import numpy as np

from itk_retina._util.types import Array
from itk_retina.anatomy.arcades.fit import Arcades, Pose
from itk_retina.anatomy.arcades.lines import find_lines, pooled, share
from itk_retina.anatomy.arcades.model import DISC_RADIUS
from itk_retina.anatomy.disc.photograph import Patch, blur, closing
from itk_retina.features.vessels import gradient
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.resample import erode

# Lengths are in distances from the disc to the fovea. One is this many pixels, and this far is seen.
UNIT_PX, REACH = 140, 0.9
# The Gaussian that matches the macular pigment; and bright spots up to this wide are lesions or reflexes.
DIP_SIGMA, SPOT_WIDTH = 0.06, 0.17
# The depth of a dip, in the logarithm of brightness, on plain retina and at a plain fovea.
DIP = (0.015, 0.06)
# The log likelihood of a plain dip. It has a ceiling, since a shadow or a haemorrhage may be far deeper.
DIP_GAIN = 6.0
# Small vessels count between these percentiles, under this Gaussian; a place without any gains this much.
SMALL_VESSELS, SPARED_SIGMA, SPARED_GAIN = (65, 92), 0.12, 4.0
# A spot is an exudate from this far above its bed, in the logarithm of brightness, and surely at twice it.
EXUDATE = 0.08
# A dip's bottom is sought this near the likeliest place, among those within about this depth of it.
NEAR, BOTTOM = 0.12, 0.003
# A fovea counts as right within this distance, a little under a disc's radius.
TOLERANCE = 0.15


@dataclass(frozen=True)
class Macula:
    """What an image shows around one pose's fovea.

    Attributes:
        pose: the pose, with its fovea moved to the likeliest place, and the signs there added to its score.
        depth: of the dip there, in the logarithm of brightness.
        mass: the probability that the fovea is within the tolerance of it.
        in_view: the probability that the fovea is in the field of view.
    """

    pose: Pose
    depth: float
    mass: float
    in_view: float


def examine(arcades: Arcades, pose: Pose, scatter: tuple[float, float]) -> Macula:
    """`scatter` is how far off the pose's fovea may be, along its axis and across."""
    centre, radius = arcades.pixels(pose.fovea), DISC_RADIUS * pose.distance
    patch = arcades.patch(radius, DISC_RADIUS * UNIT_PX, centre, REACH / DISC_RADIUS)
    # At the very edge, the aperture's shadow passes for a dip.
    seen = erode(patch.mask, round(DIP_SIGMA * UNIT_PX), border=True)
    y, x = seen.nonzero()
    places = arcades.square(apply_matrix(patch.to_full, np.column_stack([x, y])))
    offsets = (places - pose.fovea) / pose.axis
    prior = np.exp(-((offsets.real / scatter[0]) ** 2 + (offsets.imag / scatter[1]) ** 2) / 2)
    prior /= 2 * np.pi * scatter[0] * scatter[1] * UNIT_PX**2
    if prior.sum() < 0.05:
        return Macula(pose, 0.0, 0.0, 0.0)
    depths = _depths(patch, arcades.dark)[seen]
    dips = np.clip((depths - DIP[0]) / (DIP[1] - DIP[0]), 0, 1)
    spared = prior * np.exp(SPARED_GAIN * _spared(patch, arcades.dark)[seen])
    weights = spared * np.exp(DIP_GAIN * dips)
    # Out of view, a place is as likely as one that has no dip and few vessels.
    total = weights.sum() + max(1 - prior.sum(), 0) * np.exp(SPARED_GAIN / 2)
    posterior = np.zeros(seen.shape, np.float32)
    posterior[seen] = weights / total
    near = np.abs(offsets - offsets[blur(posterior, DIP_SIGMA * UNIT_PX / 2)[seen].argmax()]) < NEAR
    depth = float(depths[near].max())
    # The plainer the dip, the more its bottom counts over the mean.
    bottom = np.average(places[near], weights=spared[near] * np.exp((depths[near] - depth) / BOTTOM))
    trust = min(3 * dips[near].max(), 1)
    fovea = complex(trust * bottom + (1 - trust) * np.average(places, weights=spared))
    mass = weights[np.abs(places - fovea) < TOLERANCE * pose.distance].sum() / total
    moved = Pose(pose.disc, fovea, pose.score + float(np.log(total)) - SPARED_GAIN / 2)
    return Macula(moved, depth, float(mass), float(weights.sum() / total))


def _depths(patch: Patch, dark_vessels: bool) -> Array:
    """The Hessian's lesser eigenvalue, which a round dip has and a vessel, an edge or a slope has not."""
    logs = blur(np.mean(patch.logs, axis=0), 1.0)
    brightness = (logs + patch.brightness) / 2 if dark_vessels else -logs
    sigma_px = DIP_SIGMA * UNIT_PX
    x, y = gradient(blur(_without_spots(brightness), sigma_px))
    (xx, xy), (_, yy) = gradient(x), gradient(y)
    return (xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy**2)) * sigma_px**2


def _without_spots(logs: Array) -> Array:
    return -closing(-logs, int(SPOT_WIDTH * UNIT_PX) | 1)


def _spared(patch: Patch, dark_vessels: bool) -> Array:
    """1 where no vessel is near, and 0 where as many are as usual."""
    lines, _, inside = find_lines(patch, (1.0,))
    strength = np.abs(pooled(lines, 1.5))
    # The gaps between exudates are dark lines too, and would drive the fovea out of their cluster.
    if dark_vessels:
        green = blur(patch.logs[0], 1.0)
        exudates = np.clip((green - _without_spots(green)) / EXUDATE - 1, 0, 1)
        strength *= np.maximum(1 - 2 * blur(exudates, 3.0), 0)
    vessels = share(strength, inside, SMALL_VESSELS)
    usual = vessels.sum() / max(inside.sum(), 1) + np.float32(1e-6)
    return 1 - blur(np.where(inside, vessels / usual, 0.5).astype(np.float32), SPARED_SIGMA * UNIT_PX)
