"""The fovea, the disc's centre and the side of an eye: what is found on one of its images serves all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.correction import given_of
from itk_retina.anatomy.fovea.find import Place
from itk_retina.anatomy.side import TEMPORAL_X, EyeSide, Origin, settled_side, side_towards
from itk_retina.anatomy.sightings import Sightings, called, sightings_of
from itk_retina.images.given_anatomy import GivenAnatomy
from itk_retina.images.image import Laterality
from itk_retina.verdict import STATUSES, Status, worst

# Two images agree on a place within this fraction of the way from the disc to the fovea: about 0.7 mm.
AGREEMENT = 0.15
# Where only one of the two is found, that way is taken to be this fraction of the image, as at 45 degrees.
USUAL_SPAN = 1 / 3
# Not even a dragged fovea lies nearer the disc or further from it than these multiples of that way.
NEAREST, FARTHEST = 1 / 3, 2.0
# Images that are rotated against each other by more degrees than this do not share a way up.
MAX_ROTATION = 45.0
# The confidence of a place on which images disagree.
DISPUTED = 0.4


@dataclass(frozen=True)
class Landmark:
    """The fovea or the disc's centre of aligned images.

    Attributes:
        status, confidence, reason: whether to trust it, from 0 to 1, and why.
        centre, image: pixels as x, y, or None if "failed", and the index of the image that they are of.
        origin: "found" or "given".
    """

    status: Status
    confidence: float
    reason: str
    centre: tuple[float, float] | None
    image: int
    origin: Origin = "found"


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The one fovea, disc centre and side of some aligned `images`, each with its verdict.

    `fovea` and `disc` lie on the image that they came from. The image `upright` has superior at its top.

    A place is "ok" if an image shows it plainly, and all that do agree within about 0.7 mm. Four images are
    searched, and up to twelve while something is in doubt. A given fovea is "uncertain" if it lies outside
    its image, or where no eye could have it beside the disc.

    A given side outranks the files', and that outranks the pixels'. It is "uncertain" if they contradict each
    other, or if an image is mirrored or rotated by over 45 degrees and none is named as upright.
    """

    fovea: Landmark
    disc: Landmark
    side: EyeSide
    upright: int
    images: AlignedImages = field(repr=False)

    @property
    def status(self) -> Status:
        """The worse of the fovea's and the side's."""
        return worst([self.fovea.status, self.side.status])

    @property
    def notes(self) -> tuple[str, ...]:
        """Why `status` is not "ok"."""
        return tuple(each.reason for each in (self.fovea, self.side) if each.status != "ok")

    def fovea_on(self, image: int) -> Landmark:
        """The fovea in an image's pixels, perhaps beyond its edge, and no surer than the map to there."""
        return self._carried(self.fovea, image)

    def disc_on(self, image: int) -> Landmark:
        return self._carried(self.disc, image)

    def axes_on(self, image: int) -> Array:
        """Its columns are the upright eye's rightwards and downwards, as steps in an image's pixels."""
        spacing = np.array(self.images.sources[self.upright].geometry.spacing)
        return self.images.map(self.upright, image).affine[:2, :2] * (spacing.min() / spacing)

    def side_in(self, image: int, axes: Array, given: Laterality | None = None) -> EyeSide:
        """The side, if the columns of `axes` are the upright eye's rightwards and downwards on that image."""
        given = given or (self.side.name if self.side.origin == "given" else None)
        return _side(self.images, sightings_of(self.images), self.disc, self.fovea, given, image, axes)

    def summary(self) -> dict[str, Any]:
        """As plain values, for JSON."""
        return {name: vars(getattr(self, name)) for name in ("fovea", "disc", "side")}

    def _carried(self, landmark: Landmark, image: int) -> Landmark:
        if landmark.centre is None:
            return replace(landmark, image=image)
        if (aligned := self.images.status(landmark.image, image)) != "ok":
            reason = f"{landmark.reason} The alignment with {called(self.images, image)} is {aligned}."
            landmark = replace(landmark, status=worst([landmark.status, aligned]), reason=reason)
        if aligned == "failed":
            return replace(landmark, centre=None, image=image)
        x, y = _centre_on(self.images, landmark, image).tolist()
        return replace(landmark, centre=(x, y), image=image)


def landmarks_of(
    images: AlignedImages, *, fovea: Any = None, on: Any = None, side: str | None = None, upright: Any = None
) -> Landmarks:
    """Find what the user does not give, now or before. What cannot be found is "failed", and raises nothing.

    Args:
        fovea, on: the fovea as x, y or as "x,y", and its image (default: the reference).
        side: "left" or "right", or "OS" or "OD".
        upright: the image that has superior at its top and is not mirrored, if they differ in that.
    """
    given = given_of(images, fovea, on, side, upright)
    return landmarks_by(images, sightings_of(images), given)


def landmarks_by(images: AlignedImages, sightings: Sightings, given: Sequence[GivenAnatomy]) -> Landmarks:
    """From what some of the images show, and what is `given` for each."""
    foveas, discs = (
        _ranked(images, {image: getattr(each, name) for image, each in sightings.items()})
        for name in ("fovea", "disc")
    )
    centre = found = _agreed(images, foveas, discs, "fovea")
    for image, each in enumerate(given):
        centre = _given_fovea(images, image, each.fovea, centre) if each.fovea else centre
    disc = _agreed(images, discs, [found], "disc")
    top = next((image for image in images.placed if given[image].upright), None)
    frame = images.reference if top is None else top
    said = next(filter(None, (each.side for each in given)), None)
    if centre.origin == "given" and _status_of_way(images, disc, centre) == "ok":
        shown = _side(images, sightings, disc, found, None, frame, np.eye(2)).shown
        if fault := _misplaced(images, centre, disc, found, shown, frame):
            reason = f"{centre.reason} But it lies {fault}; check it, and its image."
            centre = replace(centre, status="uncertain", confidence=DISPUTED, reason=reason)
    which = _side(images, sightings, disc, centre, said, frame, np.eye(2))
    if which.name and top is None and (turned := _turned(images)):
        which = replace(which, status="uncertain", reason=f"{which.reason} {turned}")
    return Landmarks(centre, disc, which, frame, images)


def _side(
    images: AlignedImages,
    sightings: Sightings,
    disc: Landmark,
    fovea: Landmark,
    given: Laterality | None,
    image: int,
    axes: Array,
) -> EyeSide:
    ways: dict[Status, dict[str, Array]] = {status: {} for status in STATUSES}
    for own, each in sightings.items():
        if each.side.eye:
            who = f"{called(images, own)} {'shows' if each.side.status == 'ok' else 'seems to show'}"
            rightwards = images.quick_map(own, image).affine[:2, 0]
            ways[each.side.status][who] = rightwards * TEMPORAL_X[each.side.eye]
    # The two may be on different images, or the fovea given. That outranks the images' hints.
    if not ways["ok"] and fovea.status == "ok" and disc.centre:
        way = _centre_on(images, fovea, image) - _centre_on(images, disc, image)
        ways[_status_of_way(images, disc, fovea)] = {"the way from the disc to the fovea shows": way}
    shown, hinted = (
        {who: side for who, way in ways[status].items() if (side := side_towards(np.linalg.solve(axes, way)))}
        for status in STATUSES[:2]
    )
    return settled_side(images, given, shown, hinted)


def _status_of_way(images: AlignedImages, disc: Landmark, fovea: Landmark) -> Status:
    return worst([disc.status, fovea.status, images.statuses[disc.image], images.statuses[fovea.image]])


def _centre_on(images: AlignedImages, landmark: Landmark, image: int) -> Array:
    return images.quick_map(landmark.image, image).or_affine(np.array([landmark.centre], float))[0]


def _given_fovea(images: AlignedImages, image: int, pixel: tuple[float, float], found: Landmark) -> Landmark:
    reason = f"The fovea was given on {called(images, image)}"
    if image not in images.placed:
        reason = f"{reason}, which is no longer aligned; give it again. {found.reason}"
        return replace(found, status=worst([found.status, "uncertain"]), reason=reason)
    if images.sources[image].geometry.contains(np.array([pixel])).all():
        return Landmark("ok", 1.0, f"{reason}.", pixel, image, "given")
    return Landmark("uncertain", DISPUTED, f"{reason}, but lies outside it.", pixel, image, "given")


def _misplaced(
    images: AlignedImages, fovea: Landmark, disc: Landmark, found: Landmark, side: Laterality | None, top: int
) -> str | None:
    """Why no eye has its `fovea` there, by the disc, the `found` fovea, and the `side` that `top` shows."""
    distance = _span(images, disc, [fovea]) / _span(images, disc, [found])
    if distance < NEAREST:
        return "on the disc or too near it"
    if distance > FARTHEST and found.status == "ok":
        return "too far from the disc"
    if side and side_towards(_centre_on(images, fovea, top) - _centre_on(images, disc, top)) != side:
        return f"off the temporal side of the disc, in what is plainly a {side} eye"
    return None


def _span(images: AlignedImages, start: Landmark, others: list[Landmark]) -> float:
    """From the disc to the fovea or back, by the spacing of the first one's image."""
    geometry = images.sources[start.image].geometry
    if others and others[0].centre:
        return float(
            np.hypot(*(_centre_on(images, others[0], start.image) - start.centre) * geometry.spacing)
        )
    return USUAL_SPAN * float(np.multiply(geometry.spacing, geometry.size).min())


def _ranked(images: AlignedImages, places: dict[int, Place]) -> list[Landmark]:
    """The surest first. Those that are "ok" keep their order, so that a further image moves no place."""

    def rank(each: Landmark) -> tuple[int, int, float]:
        doubt = 0 if each.status == "ok" else -each.confidence
        return STATUSES.index(each.status), STATUSES.index(images.statuses[each.image]), doubt

    def landmark(image: int, place: Place) -> Landmark:
        reason = f"On {called(images, image)}: {place.reason}" if images.between else place.reason
        centre = None if place.status == "failed" else place.centre
        return Landmark(place.status, place.confidence, reason, centre, image)

    return sorted((landmark(*each) for each in places.items()), key=rank)


def _agreed(images: AlignedImages, ranked: list[Landmark], others: list[Landmark], name: str) -> Landmark:
    """Of those that are "ok", the one that most bear out; doubted if any does not. `others` give a ruler."""
    if not ranked:
        return Landmark("failed", 0.0, f"No image could be searched for the {name}.", None, images.reference)
    best, sure = ranked[0], [each for each in ranked if each.status == "ok"]
    if len(sure) < 2:
        return best
    spacing = np.array(images.sources[best.image].geometry.spacing)
    places = np.array([_centre_on(images, each, best.image) for each in sure]) * spacing
    agree = np.linalg.norm(places[:, None] - places, axis=2) <= AGREEMENT * _span(images, best, others)
    chosen = int(agree.sum(axis=1).argmax())
    best, rivals = sure[chosen], [each for each, near in zip(sure, agree[chosen], strict=True) if not near]
    if not rivals:
        further = (
            called(images, sure[chosen - 1].image) if len(sure) == 2 else f"{len(sure) - 1} other images"
        )
        return replace(best, reason=f"{best.reason} It is found there on {further} too.")
    apart = np.hypot(*(_centre_on(images, rivals[0], best.image) - best.centre))
    reason = (
        f"The images disagree: {called(images, rivals[0].image)} puts the {name} {apart:.0f} px from where "
        f"it is found on {called(images, best.image)}. Check it, and the alignment."
    )
    return replace(best, status="uncertain", confidence=min(best.confidence, DISPUTED), reason=reason)


def _turned(images: AlignedImages) -> str | None:
    """The doubt, if the images differ in their way up."""
    for image in images.placed[1:]:
        (a, b), (c, d) = images.quick_map(image, images.reference).affine[:2, :2]
        if a * d < b * c or abs(np.degrees(np.arctan2(c - b, a + d))) > MAX_ROTATION:
            how, first = "mirrored" if a * d < b * c else "rotated", called(images, images.reference)
            return (
                f"But {called(images, image)} is {how} against {first}, which is taken as upright; say which "
                "is with --upright."
            )
    return None
