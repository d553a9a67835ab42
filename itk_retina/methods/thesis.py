"""The thesis's method: a rigid pyramid (3.5.1), then local windows and a thin-plate spline (6.2)."""

import logging
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from itk_retina._util.options import Checked, within
from itk_retina._util.types import Points
from itk_retina.errors import InputError
from itk_retina.features.projection import projection_centre
from itk_retina.methods.base import Alignment, Method
from itk_retina.metrics.base import Metric
from itk_retina.metrics.covariance.measures import FNMI
from itk_retina.stages.judge import judge
from itk_retina.stages.locate import locate
from itk_retina.stages.locate.placement import given_start
from itk_retina.stages.optimise.simplex import Place, anneal, between_pixels, simplex
from itk_retina.stages.optimise.template import TEMPLATE_PX, Roles, Slide, Surface
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.parametrisation import in_model, unfolded
from itk_retina.transforms import Map, ThinPlate
from itk_retina.transforms.fit import affine_matrix, fit_displacement
from itk_retina.transforms.lattice import lattice, over_box

log = logging.getLogger(__name__)

# The thesis's settings: 3 degrees each way on the first level, 1 on the second, and none on the last.
ROTATION_STEP = 0.5
ROTATIONS = (13, 5, 1)
FACTORS = (4, 2, 1)
INNER_RADIUS_PX, OUTER_RADIUS_PX = 3, 5
# The first simplex spans this fraction of the template; later ones only mend a coarser level's rounding.
FIRST_STEP = 0.1
LATER_STEP_PX = 2
LATER_MARGIN_PX = 12


@dataclass(frozen=True)
class Thesis(Checked, Method):
    """The thesis's method (3.5.1 and 6.2), for a small SLO view near the middle of a photograph.

    `initial` is "centre", "disc" (7.1) or "search" (the global one); more `starts` lie around it.

    `search` is "simplex" or "annealing", which `seed` makes repeatable. `illumination` corrects it (7.2).
    Without `pyramid`, only the finest level runs.
    `rotations` counts the first level's rotations, half a degree apart, and `windows` those along each side.
    With a `stiffness` of 0 the spline goes through every window's shift, even one that slid along a vessel.

    The image that shows less is scaled to 288 pixels, and starts on the middle of the other. On three levels,
    a simplex searches the translation at each rotation. Each window then finds its own shift, and a
    thin-plate spline joins the shifts, unless the transform is "rigid". The default metric is FNMI.

    The search is local. A view that is far from the middle, or rotated by over 4 degrees, needs
    `initial="search"`, landmarks or a start. The scale is not optimised: give it to within 2%, or the global
    search supplies it.

    Unlike in the thesis, each search ends between pixels and the spline smooths a little. The template is
    what rotates, so the other image's features are computed once a level. On large levels, covariance
    measures use every other row and column.
    """

    name = "thesis"
    models = ("rigid", "tps")
    initial: Literal["centre", "disc", "search"] = "centre"
    starts: Annotated[int, within(1, 100)] = 1
    search: Literal["simplex", "annealing"] = "simplex"
    pyramid: bool = True
    illumination: bool = False
    rotations: Annotated[int, within(1, 721)] = ROTATIONS[0]
    windows: Annotated[int, within(2, 8)] = 4
    stiffness: Annotated[float, within(0, 1e6)] = 0.02
    seed: Annotated[int, within(0)] = 0

    def __post_init__(self) -> None:
        if str(self.initial) == "center":
            vars(self).update(initial="centre")
        super().__post_init__()
        if self.seed and self.search != "annealing":
            raise InputError("thesis: seed has no effect unless search is annealing")

    def run(self, pair: Pair, metric: Metric | None, model: str | None) -> Alignment:
        model = model or "tps"
        if model == "rigid" and (self.windows, self.stiffness) != (Thesis.windows, Thesis.stiffness):
            raise InputError('thesis: windows and stiffness have no effect on transform "rigid"')
        rotations = self._rotations(pair)
        start = self._start(pair)
        fixed_first = pair.fixed.extent * start.scale < pair.moving.extent
        images = (pair.fixed, pair.moving) if fixed_first else (pair.moving, pair.fixed)
        roles = Roles(*images, fixed_first, metric or FNMI(), self.illumination)
        current = start if fixed_first else Map(np.linalg.inv(start.matrix))
        if self.initial == "disc":
            current = _on_disc(roles, current)
        current = self._rigid(roles, current, rotations)
        if model == "rigid":
            found = current if fixed_first else Map(np.linalg.inv(current.matrix))
        else:
            own, other = self._control_points(roles, current)
            found = _spline(own, other) if fixed_first else _spline(other, own)
            if overlap := Overlap.of(pair, found):
                found = unfolded(found, overlap.low, overlap.high)
        return Alignment(found, model, judge(pair, found))

    def _rotations(self, pair: Pair) -> int:
        if pair.given_rotation is None:
            return self.rotations
        if self.rotations != Thesis.rotations:
            raise InputError("thesis: give rotation or rotations, not both")
        return 2 * int(np.ceil(min(pair.rotation, 180) / ROTATION_STEP)) + 1

    def _start(self, pair: Pair) -> Map:
        """A rigid map with the scale that the method keeps."""
        if self.initial != "centre" and (pair.start or pair.landmarks):
            raise InputError(f"thesis: initial={self.initial} cannot go with landmarks or a start")
        middle = np.mean(pair.fixed.bounds, axis=0)
        given = given_start(pair, "similarity")
        guide = given or (locate(pair) if self.initial == "search" or not pair.scale else None)
        if guide and (overlap := Overlap.of(pair, guide)):
            points = over_box(overlap.low, overlap.high, 5)
            guide, middle = in_model(pair, guide, "similarity", points), points.mean(axis=0)
        if guide and (given or self.initial == "search"):
            linear = guide.affine[:2, :2] * (pair.scale or guide.scale) / guide.scale
            return Map(affine_matrix(linear, middle, guide(middle[None])[0]))
        stretch = np.divide(pair.fixed.geometry.spacing, pair.moving.geometry.spacing)
        scale = pair.scale or (guide.scale if guide else 1)
        halves = pair.landmarks or (pair.fixed.bounds, pair.moving.bounds)
        linear = np.diag(scale * stretch / np.sqrt(stretch.prod()))
        return Map(affine_matrix(linear, np.mean(halves[0], axis=0), np.mean(halves[1], axis=0)))

    def _rigid(self, roles: Roles, current: Map, rotations: int) -> Map:
        counts = (rotations, min(ROTATIONS[1], rotations), ROTATIONS[2])
        for level, (factor, count) in enumerate(zip(FACTORS if self.pyramid else (1,), counts, strict=False)):
            width = TEMPLATE_PX // factor
            slide = Slide(roles, current, factor, LATER_MARGIN_PX if level else _room(roles, current, width))
            angles = sorted(ROTATION_STEP * (np.arange(count) - (count - 1) / 2), key=abs)
            surfaces = slide.rotated(angles) if count > 1 else slide.within(1)
            starts = [(0, 0)] if level else _ring(self.starts, slide.margin / 2)
            step = LATER_STEP_PX if level else FIRST_STEP * width
            peaks = [
                (angle, surface, self._peak(surface, start, step, slide.margin))
                for angle, surface in zip(angles, surfaces, strict=True)
                for start in starts
            ]
            angle, surface, peak = max(peaks, key=lambda found: found[1](*found[2]))
            log.info("level 1/%d: peak %.3g at %s px, %g degrees", factor, surface(*peak), peak, angle)
            current = slide.moved(angle, between_pixels(surface, peak))
        return current

    def _control_points(self, roles: Roles, current: Map) -> tuple[Points, Points]:
        """The windows' centres in the template, and their places in the reference."""
        slide = Slide(roles, current, 1, OUTER_RADIUS_PX + 1)
        cells = lattice([np.arange(self.windows)] * 2)
        outer = ((cells == 0) | (cells == self.windows - 1)).any(axis=1)
        radii = np.where(outer, OUTER_RADIUS_PX, INNER_RADIUS_PX)
        shifts = list(map(self._shift, slide.within(self.windows), radii))
        to_full = Map(slide.template.to_full)
        centres = (cells + 0.5) * slide.template.size / self.windows - 0.5
        own = to_full(centres)
        spline = _spline(own, current(to_full(centres + shifts)), self.stiffness)
        last = Slide(roles, spline, 1, OUTER_RADIUS_PX + 1)
        shift = self._shift(last.within(1)[0], OUTER_RADIUS_PX)
        return own, last.moved(0, shift)(own)

    def _shift(self, surface: Surface, radius: int) -> Points:
        def limited(x: int, y: int) -> float:
            return surface(x, y) if x * x + y * y <= radius**2 else -np.inf

        return between_pixels(limited, self._peak(limited, (0, 0), LATER_STEP_PX, radius))

    def _peak(self, surface: Surface, start: Place, step: float, reach: float) -> Place:
        if self.search == "simplex":
            return simplex(surface, start, step)
        return anneal(surface, start, reach, np.random.default_rng(self.seed))


def _spline(sources: Points, targets: Points, stiffness: float = 0.0) -> Map:
    return fit_displacement(ThinPlate.through(sources), sources, targets, stiffness=stiffness)


def _on_disc(roles: Roles, current: Map) -> Map:
    """The template's middle on the reference's optic disc."""
    level = roles.reference.level(max(roles.shrink(1) * current.scale, 1))
    disc = Map(level.to_full)(np.array([projection_centre(level.pixels, level.mask)]))[0]
    return Map(affine_matrix(current.matrix[:2, :2], np.mean(roles.template.bounds, axis=0), disc))


def _room(roles: Roles, current: Map, width: int) -> int:
    """How many of its pixels a template of this width may travel: over the reference, up to its own width."""
    ratio = np.ptp(roles.reference.bounds, axis=0).max() / np.ptp(roles.template.bounds, axis=0).max()
    return int(width * np.clip((ratio / current.scale - 1) / 2, 0.4, 1))


def _ring(count: int, radius: float) -> list[Place]:
    """The origin, and more places spread evenly over a disc by the golden angle."""
    index = np.arange(count)
    places = radius * np.sqrt(index / max(count - 1, 1)) * np.exp(1j * np.pi * (3 - 5**0.5) * index)
    return [(round(place.real), round(place.imag)) for place in places]
