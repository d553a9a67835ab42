"""`find_disc`: the optic disc's centre, outline and mask in a photograph, and whether to trust them."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from itk_retina._util.options import checked_choice
from itk_retina._util.threads import side_by_side
from itk_retina._util.types import Mask, Points, SideName
from itk_retina.anatomy.arcades.fit import Arcades, fit_arcades
from itk_retina.anatomy.disc.atrophy import InnerMargin, inner_margin
from itk_retina.anatomy.disc.boundary import best_oval, best_path, edges
from itk_retina.anatomy.disc.candidates import RADII, find_candidates
from itk_retina.anatomy.disc.evidence import FOUND, TRUSTED, Evidence, weigh
from itk_retina.anatomy.disc.hub import find_hub
from itk_retina.anatomy.disc.measure import area_and_centre, fill, measure, smooth_outline
from itk_retina.anatomy.disc.photograph import Patch, Photograph, is_colour
from itk_retina.anatomy.disc.scale import impossible_size, spacing_mm
from itk_retina.errors import InputError
from itk_retina.features.projection import projection_centre
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image, ImageLike
from itk_retina.io.images.read import as_image
from itk_retina.verdict import Status

METHODS: tuple[Literal["auto", "projection"], ...] = ("auto", "projection")
# Below this a disc is a few pixels wide.
MIN_SIDE_PX = 32
# The disc is nearly always the first; the rest are other sizes of it, and lesions.
CANDIDATES = 6
# A margin is traced on a disc of this radius, seen out to this many radii.
TRACE_RADIUS_PX = 48
TRACE_REACH = 2.7
# With less of the outline in the field of view, too much of it is inferred to be trusted.
MIN_IN_VIEW = 0.85
# Another outline casts doubt if it ranks this close to the best, and lies this many radii from it on average.
RIVAL_RANK = 0.85
RIVAL_DISTANCE = 0.15
# The confidence of an outline that looks like a disc's but is doubted for one of those reasons, or atrophy.
DOUBTED = 0.4
# A doubted bright outline stands if the vessels' hub has its place and its size within this factor.
SAME_IN_COLOUR, SAME_IN_GREY = 1.7, 1.4
# A bright outline is traced from a hub at these multiples of its radius, which is rough.
HUB_SIZES = (0.77, 1.0, 1.3)
# The longer side of the thesis's photographs, as it registered them.
PROJECTION_SIZE_PX = 564

# Measuring a result's disc needs its side too, whose search has outlined the same disc.
_OUTLINED: "WeakKeyDictionary[Image, Disc]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Disc:
    """The optic disc in one image. With none in view the status is "failed", and the outline is empty.

    Attributes:
        status, confidence, reason: whether to trust it, from 0 to 1, and why.
        centre, outline: pixels as x, y, and (N, 2) of them; the centre is None with no disc in view.
        shape: of the image, and of `mask`.
        figures: the signs behind the confidence.
    """

    status: Status
    confidence: float
    reason: str
    centre: tuple[float, float] | None
    outline: Points = field(repr=False)
    shape: tuple[int, ...] = field(repr=False)
    figures: dict[str, float] = field(default_factory=dict, repr=False)

    @property
    def found(self) -> bool:
        return self.status != "failed"

    @property
    def radius(self) -> float:
        """Of a circle of the same area, in pixels; 0 with no disc in view."""
        return float(np.sqrt(area_and_centre(self.outline)[0] / np.pi)) if self.found else 0.0

    @cached_property
    def mask(self) -> Mask:
        return fill(self.outline, self.shape)


@dataclass(frozen=True, eq=False)
class _Trace:
    patch: Patch
    path: Points
    evidence: Evidence

    @cached_property
    def inner(self) -> InnerMargin:
        return inner_margin(self.patch, self.path)

    @property
    def outline(self) -> Points:
        """The path in the photograph's pixels."""
        return apply_matrix(self.patch.to_full, self.path)

    @property
    def disc_outline(self) -> Points:
        """The same without any atrophy that it plainly takes in."""
        return apply_matrix(self.patch.to_full, self.inner.outline) if self.inner.plain else self.outline


def find_disc(image: ImageLike, *, method: Literal["auto", "projection"] = "auto") -> Disc:
    """Find and outline the optic disc in a colour or red-free photograph.

    A disc that is not bright, as in infrared, autofluorescence and early angiograms, is found where the
    vessels converge. Its outline is rough, and so "uncertain".

    The disc's diameter may be from a tenth to four fifths of the field's width. The confidence is that of the
    weakest sign, such as the margin or the converging vessels: "ok" from 0.5, and "failed" under 0.25. It is
    also "uncertain" if over 15% of the outline is out of view, or it may take in atrophy, or another outline
    fits almost as well.

    Atrophy that fades into the disc can be taken in as "ok", most often where red is overexposed or missing.
    A large, overexposed cup can be doubted as atrophy. A dark crescent or glare can hide the disc. If the
    disc is out of view, a round, pale lesion over a fork of vessels can pass for it.

    Args:
        image: a path, a NumPy array (RGB or grey), or a SimpleITK or ITK image.
        method: "auto", or "projection" for the thesis's baseline (section 7.1). The baseline's `centre` is
            the point that it picks, disc or not, and the outline is traced from there.

    Examples:
        >>> import itk_retina
        >>> disc = itk_retina.find_disc("fundus.jpg")
        >>> disc.found, disc.outline.shape, disc.mask.shape
        (True, (360, 2), (1411, 1411))
    """
    method = checked_choice(method, "method", METHODS)
    given = as_image(image)
    photograph = photograph_of(given)
    disc = disc_in(photograph) if method == "auto" else _bright(photograph, method)
    # The size is the same for either eye.
    size = impossible_size(measure(disc.outline, "left", spacing_mm(given.geometry))) if disc.found else None
    if size is None:
        return disc
    reason = f"{disc.reason} By the image's scale it has {size}; check the scale and the outline."
    return replace(disc, status="uncertain", confidence=min(disc.confidence, DOUBTED), reason=reason)


def find_in_photograph(images: Mapping[SideName, Image]) -> tuple[Disc, SideName]:
    """The photograph is the image in colour; if both or neither are, it is the one with the surer disc."""
    sides = [side for side, image in images.items() if is_colour(image)] or [*images]
    discs = side_by_side(
        lambda side: _OUTLINED.get(images[side]) or disc_in(photograph_of(images[side])), sides
    )
    return max(zip(discs, sides, strict=True), key=lambda found: found[0].confidence)


def photograph_of(given: Image) -> Photograph:
    if given.geometry.ndim != 2 or min(given.geometry.size) < MIN_SIDE_PX:
        raise InputError(
            f"{given.source or 'image'}: is {' x '.join(map(str, given.geometry.size))} pixels; the disc and "
            f"the fovea are sought in a 2D photograph of at least {MIN_SIDE_PX} a side"
        )
    return Photograph(given)


def disc_in(photograph: Photograph, arcades: Arcades | None = None) -> Disc:
    """The bright disc, or else the vessels' hub; whatever size the image's scale gives it."""
    disc = _OUTLINED[photograph.green.image] = _bright_or_hub(photograph, arcades)
    return disc


def _bright_or_hub(photograph: Photograph, arcades: Arcades | None) -> Disc:
    bright = _bright(photograph, "auto")
    hub = None if bright.status == "ok" else find_hub(arcades or fit_arcades(photograph))
    if hub is None:
        return bright
    outline = smooth_outline(hub.outline)
    x, y = area_and_centre(outline)[1].tolist()
    reason = "The vessels converge here, but on no plain bright disc, so the outline is rough; check it."
    figures = {"hub": hub.confidence}
    rough = Disc("uncertain", FOUND, reason, (x, y), outline, bright.shape, asdict(hub.evidence) | figures)
    # The disc of an ultra-widefield image is smaller than any that was sought, lest every lesion be one.
    if hub.confidence >= TRUSTED and rough.radius < RADII[0] * photograph.extent:
        traced = _outlined(photograph, [(np.array([x, y]), rough.radius * size) for size in HUB_SIZES])
        bright = traced if traced.status == "ok" else bright
    if bright.centre is None:
        return rough
    # In a grey image the bright outline may be the cup of a dark disc, or the glare around it.
    limit = SAME_IN_COLOUR if len(photograph.channels) > 1 else SAME_IN_GREY
    small, large = sorted((bright.radius, rough.radius))
    if large < limit * small and math.dist(bright.centre, (x, y)) < (limit - 1) * large:
        return replace(bright, figures=bright.figures | figures)
    return rough if hub.confidence >= TRUSTED else bright


def _bright(photograph: Photograph, method: Literal["auto", "projection"]) -> Disc:
    if method == "projection":
        picked = _projected(photograph)
        starts = [(np.array(picked), radius) for radius in RADII[::2] * photograph.extent]
        return _outlined(photograph, starts, picked)
    candidates = find_candidates(photograph, CANDIDATES)
    return _outlined(photograph, [(each.centre, each.radius) for each in candidates])


def _outlined(
    photograph: Photograph, starts: list[tuple[Points, float]], picked: tuple[float, float] | None = None
) -> Disc:
    """The best outline from these centres and radii."""
    shape = photograph.green.geometry.shape
    traces = sorted((_traced(photograph, *start) for start in starts), key=lambda each: -each.evidence.rank)
    status, confidence, reason = _judged(traces)
    if status == "failed":
        return Disc(status, confidence, reason, picked, np.empty((0, 2)), shape)
    outline = smooth_outline(traces[0].disc_outline)
    x, y = picked or area_and_centre(outline)[1].tolist()
    figures = asdict(traces[0].evidence) | {"inner_margin": traces[0].inner.strength}
    return Disc(status, confidence, reason, (x, y), outline, shape, figures)


def _projected(photograph: Photograph) -> tuple[float, float]:
    level = photograph.green.level(max(max(photograph.green.geometry.size) / PROJECTION_SIZE_PX, 1))
    x, y = apply_matrix(level.to_full, np.array(projection_centre(level.pixels, level.mask))).tolist()
    return x, y


def _traced(photograph: Photograph, centre: Points, radius: float) -> _Trace:
    patch = photograph.patch(radius, TRACE_RADIUS_PX, centre, TRACE_REACH)
    # The second oval starts from the first, with vessels taken out at the scale that the first has shown.
    for _ in range(2):
        oval = best_oval(partial(edges, patch), patch.from_full(centre), TRACE_RADIUS_PX)
        oval = apply_matrix(patch.to_full, oval)
        area, centre = area_and_centre(oval)
        patch = photograph.patch(np.sqrt(area / np.pi), TRACE_RADIUS_PX, centre, TRACE_REACH)
    path = best_path(partial(edges, patch), patch.from_full(oval))
    return _Trace(patch, path, weigh(patch, path))


def _judged(traces: list[_Trace]) -> tuple[Status, float, str]:
    if not traces:
        return "failed", 0.0, "No optic disc is in view: nothing is round and bright."
    best = traces[0]
    confidence, lack = best.evidence.weakest
    if confidence < FOUND:
        return "failed", confidence, f"No optic disc is in view: at the likeliest place, {lack}."
    if best.evidence.in_view < MIN_IN_VIEW:
        lack = (
            f"{1 - best.evidence.in_view:.0%} of its outline lies outside the field of view and is inferred"
        )
        confidence = min(confidence, DOUBTED)
    elif best.inner.suspected and not best.inner.plain:
        lack = "a second margin lies inside its outline, which may take in peripapillary atrophy"
        confidence = min(confidence, DOUBTED)
    elif confidence >= TRUSTED and any(_rivals(other, best) for other in traces[1:]):
        confidence, lack = DOUBTED, "another outline fits almost as well"
    if confidence < TRUSTED:
        return "uncertain", confidence, f"This may be the optic disc, but {lack}; check the outline."
    beside = " The peripapillary atrophy beside it is left out." if best.inner.plain else ""
    return "ok", confidence, f"The disc has a clear margin, and the vessels converge on it.{beside}"


def _rivals(other: _Trace, best: _Trace) -> bool:
    radius = np.sqrt(area_and_centre(best.outline)[0] / np.pi)
    apart = (
        min(np.hypot(*(other.outline - each).T).mean() for each in (best.outline, best.disc_outline)) / radius
    )
    return other.evidence.rank > RIVAL_RANK * best.evidence.rank and bool(apart > RIVAL_DISTANCE)
