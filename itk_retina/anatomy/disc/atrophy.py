"""Peripapillary atrophy inside an outline, told by a second margin within it.

A disc is a dome: outwards it darkens ever faster, up to its margin. Where the brightness levels off or rises
again all along an oval inside an outline, something ends there. That is the disc unless it is the cup. The
cup differs from the rim as blood does, far more in green than in red, and the rim is the darker of the two.
"""

from dataclasses import dataclass, replace

import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.anatomy.disc.boundary import RAYS, Gains, along_rays, best_oval, best_path
from itk_retina.anatomy.disc.measure import area_and_centre, fill, radii_along
from itk_retina.anatomy.disc.photograph import Patch, blur
from itk_retina.features.vessels import gradient
from itk_retina.images.resample import sample, sample_mask

# The zone searched, in the outline's radii. Further out lie its own edge and a normal scleral ring.
ZONE = (0.3, 0.92)
# The Gaussians, in those radii. Green needs the finer one to keep a margin apart from the vessels.
RED_SIGMA, GREEN_SIGMA = 0.03, 0.02
# Slopes and curvatures are capped at this many medians, so that a long faint arc outweighs a short vessel.
CAP = 2.0
# Below this they are noise, as in an overexposed channel; per pixel, in the logarithm of the brightness.
FLAT_SLOPE, FLAT_CURVATURE = 1e-3, 1e-4
# Vessels and the cup bend green over this many times as much as red; the excess counts twice against.
BLOOD_RATIO, BLOOD_COST = 1.5, 2.0
# In green a pixel counts for half at this fraction of the large vessels' depth.
VESSEL_DEPTH = 0.67
# In steps from a margin: its foot, which the Gaussian moves inwards by about one sigma, and the rise beyond.
FOOT_STEPS, RISE_STEPS = -1.5, 0.5
# Ovals are sought from 0.57 of the outline's radius, since a smaller one is the cup far more often than not.
START_RADIUS, LEAST_AREA = 0.85, 0.33
# A wide crescent puts the disc's centre further from the outline's than one search for an oval reaches.
START_SHIFTS = 0.2 * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
# An arc of fewer rays may be a vessel's, and is scored as if it had this many.
LEAST_RAYS = 30
# Scores that vessels and cups stay below on discs without atrophy.
RED_CHANCE, GREEN_CHANCE = 0.16, 0.32
# A margin is the disc's beyond doubt at this multiple of chance, if the brightness rises beyond it this much.
PLAIN, PLAIN_RISE = 1.25, 0.1


@dataclass(frozen=True, eq=False)
class InnerMargin:
    """The likeliest second margin inside an outline.

    Attributes:
        outline: in the patch's pixels. Where there is no atrophy it follows the outer one.
        strength: its score over what chance gives.
        rise: how steadily the brightness rises beyond it, up to 1.
    """

    outline: Points
    strength: float
    rise: float

    @property
    def suspected(self) -> bool:
        return self.strength > 1

    @property
    def plain(self) -> bool:
        return self.strength > PLAIN and self.rise > PLAIN_RISE


@dataclass(frozen=True, eq=False)
class _Relief:
    """A channel's capped gradient (x, y) and Hessian (xx, xy, yy), which are zero outside the zone."""

    slopes: Array
    curvatures: Array

    def foot(self, centre: Points, radii: Array, reach: int) -> Array:
        """How the brightness curves upwards along the rays, as where a fall ends or a rise starts."""
        points = along_rays(centre, radii, np.arange(-reach, reach + 1) + FOOT_STEPS)
        xx, xy, yy = (sample(part, points) for part in self.curvatures)
        x, y = RAYS.T[..., None].astype(np.float32)
        return xx * x * x + 2 * xy * x * y + yy * y * y

    def rise(self, centre: Points, radii: Array, reach: int) -> Array:
        points = along_rays(centre, radii, np.arange(-reach, reach + 1) + RISE_STEPS)
        x, y = RAYS.T[..., None].astype(np.float32)
        return sample(self.slopes[0], points) * x + sample(self.slopes[1], points) * y

    def foot_of_rise(self, centre: Points, radii: Array, reach: int) -> Array:
        return self.foot(centre, radii, reach) + self.rise(centre, radii, reach)


def inner_margin(patch: Patch, outline: Points) -> InnerMargin:
    """Look inside an outline in the patch's pixels. The vessels stay: filling them fills a margin too."""
    centre = area_and_centre(outline)[1]
    hole, whole = (fill(centre + (outline - centre) * size, patch.mask.shape) for size in ZONE)
    zone = whole & ~hole & patch.mask
    if not zone.any():
        return InnerMargin(outline, 0.0, 0.0)
    # Green stands in where red is overexposed or missing. A cup has a foot there, so a rise must follow.
    reliefs = [_green(patch, zone)]
    cues = [(reliefs[0].foot_of_rise, GREEN_CHANCE)]
    if len(patch.logs) > 1:
        reliefs.append(_red(patch, zone))
        cues.append((reliefs[1].foot, RED_CHANCE))

    def rise(centre: Points, radii: Array, reach: int) -> Array:
        return np.sum([relief.rise(centre, radii, reach) for relief in reliefs], axis=0)

    found = []
    for gains, chance in cues:
        path = _traced(gains, outline, zone, patch.radius_px)
        found.append(
            InnerMargin(path, _score(gains, path, zone) / chance, _score(rise, path, zone) / len(cues))
        )
    best = max(found, key=lambda each: each.strength)
    # The foot of a soft rise lies well inside the margin; its steepest part lies on it.
    return replace(best, outline=_within(best_path(rise, best.outline), outline)) if best.plain else best


def _red(patch: Patch, zone: Mask) -> _Relief:
    green, red = (_derivatives(log, RED_SIGMA * patch.radius_px) for log in patch.logs)
    blood = np.maximum(_norm(green[1]) - BLOOD_RATIO * _norm(red[1]), 0)
    return _Relief(
        _capped(red[0], zone, FLAT_SLOPE), _capped(red[1], zone, FLAT_CURVATURE + BLOOD_COST * blood)
    )


def _green(patch: Patch, zone: Mask) -> _Relief:
    slopes, curvatures = _derivatives(patch.logs[0], GREEN_SIGMA * patch.radius_px)
    large = float(np.percentile(patch.depth[zone], 90))
    weight = 1 / (1 + (patch.depth / (VESSEL_DEPTH * large + 1e-6)) ** 2)
    return _Relief(
        weight * _capped(slopes, zone, FLAT_SLOPE), weight * _capped(curvatures, zone, FLAT_CURVATURE)
    )


def _derivatives(log: Array, sigma_px: float) -> tuple[Array, Array]:
    x, y = gradient(blur(log, sigma_px))
    return np.array([x, y]), np.array([*gradient(x), gradient(y)[1]])


def _norm(parts: Array) -> Array:
    """Of a gradient, or of a Hessian, whose mixed term stands in it twice."""
    return np.sqrt((parts**2).sum(axis=0) + (parts[1] ** 2 if len(parts) == 3 else 0))


def _capped(parts: Array, zone: Mask, floor: Array | float) -> Array:
    size = _norm(parts)
    return parts * (zone / (size + CAP * np.median(size[zone]) + floor))


def _traced(gains: Gains, outline: Points, zone: Mask, radius_px: float) -> Points:
    """The path inside an outline that gains most, or the outline itself if there is room for none."""
    area, centre = area_and_centre(outline)
    radius = START_RADIUS * radius_px
    ovals = [best_oval(gains, centre + shift * radius_px, radius) for shift in START_SHIFTS]
    oval = max(
        ovals, key=lambda each: (area_and_centre(each)[0] > LEAST_AREA * area, _score(gains, each, zone))
    )
    path = _within(best_path(gains, best_oval(gains, area_and_centre(oval)[1], radius)), outline)
    return path if area_and_centre(path)[0] > LEAST_AREA * area else outline


def _within(path: Points, outline: Points) -> Points:
    """The part of a path that lies inside an outline, or the outline if the path's centre does not."""
    centre = area_and_centre(path)[1]
    radii = np.minimum(radii_along(path, centre, RAYS), radii_along(outline, centre, RAYS))
    return centre + RAYS * radii[:, None] if radii.all() else outline


def _score(gains: Gains, path: Points, zone: Mask) -> float:
    """The mean gain on the part of a path that lies in the zone, times the root of that part's fraction."""
    centre = area_and_centre(path)[1]
    radii = radii_along(path, centre, RAYS)
    counted = sample_mask(zone, along_rays(centre, radii, np.array([FOOT_STEPS]))).sum()
    return float(gains(centre, radii, 0).sum() / np.sqrt(len(RAYS) * max(counted, LEAST_RAYS)))
