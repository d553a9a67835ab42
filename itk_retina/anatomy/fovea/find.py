"""`find_fovea`, `find_side`, and `find_anatomy`, which gives both and the disc's centre."""

from dataclasses import dataclass

import numpy as np

from itk_retina.anatomy.arcades.fit import Arcades, Pose, fit_arcades, tilt
from itk_retina.anatomy.disc.evidence import FOUND, TRUSTED, rise
from itk_retina.anatomy.disc.find import Disc, disc_in, photograph_of
from itk_retina.anatomy.disc.scale import spacing_mm
from itk_retina.anatomy.fovea.macula import Macula, examine
from itk_retina.images.image import ImageLike, Laterality
from itk_retina.io.images.read import as_image
from itk_retina.verdict import Status

# From the disc to the fovea, in the disc's radii and in millimetres.
DISTANCE_RADII, DISTANCE_MM = 4.9, 4.7
# The distance that the vessels suggest has this weight against those, and counts up to this factor from them.
VESSELS_WEIGHT, AGREEMENT = 0.4, 1.4
# The same against a doubted outline in colour, which may take in a swelling or atrophy.
DOUBTED_WEIGHT, DOUBTED_AGREEMENT = 0.7, 2.0
# The arcades are lopsided, so this part of their tilt is taken back, unless it is as large as a rotation's.
LOPSIDED, ROTATION = 0.45, np.radians(30)
# The arcades' model puts the fovea too far out by this factor.
OVERSHOOT = 1.07
# How far off a pose's fovea may be, along its axis and across, as parts of that distance.
SCATTER_WITH_DISC, SCATTER = (0.1, 0.075), (0.2, 0.14)
# A disc from which the vessels have less than this part of their best log likelihood is something else.
DENIED = 0.5
# An oval on plain retina has a margin this sharp.
LEAST_MARGIN = 0.25
# A fovea is in view if that is likelier than not.
IN_VIEW = 0.5
# A dip on the far side of the disc, sought this much further out, is the likelier if it is this much deeper.
DRAGGED, PLAINER = 1.2, 1.5

# Each sign's value at no confidence and at full confidence; halfway is "ok".
# The best pose's log likelihood.
SCORE_WITH_DISC, SCORE = (0, 20), (18, 42)
# Its lead on the pose that faces the other way; more is asked unless both disc and macula are in view.
LEAD_WITH_BOTH, LEAD = (0, 24), (0, 32)
# Less is asked if both sides of the disc are in view, and one's dip is plain and so many times the deeper.
LEAD_WITH_ONE_DIP, ALONE = (0, 16), 4
# Without a sure outline: how far the dip is from the vessels' own fovea, in distances; or else its depth.
APART, DEPTH_ALONE = (0.5, 0.0), (0.0, 0.24)
# The depth of the dip, and the probability that the fovea is there.
DEPTH, MASS = (0.0, 0.06), (0.78, 1)
# The axis's angle to an upright eye's, in degrees.
TILT = (60, 0)

# Each one's confidence, and what is lacking if that is low.
Signs = list[tuple[float, str]]


@dataclass(frozen=True)
class Place:
    """A point of the retina in one image.

    Attributes:
        status, confidence, reason: whether to trust it, from 0 to 1, and why.
        centre: pixels as x, y; None if the status is "failed".
    """

    status: Status
    confidence: float
    reason: str
    centre: tuple[float, float] | None


@dataclass(frozen=True)
class Fovea(Place):
    """The fovea in one image: a `Place`, with its `centre`, `status`, `confidence` and `reason`."""


@dataclass(frozen=True)
class Side:
    """Which eye an upright image shows, by its pixels alone.

    Attributes:
        status, confidence, reason: whether to trust it, from 0 to 1, and why.
        eye: "left" or "right"; None if the status is "failed".
    """

    status: Status
    confidence: float
    reason: str
    eye: Laterality | None


@dataclass(frozen=True)
class Anatomy:
    """The disc's centre, the fovea and the side, as one image shows them."""

    disc: Place
    fovea: Fovea
    side: Side


def find_anatomy(image: ImageLike) -> Anatomy:
    """Find the disc's centre, the fovea and the side together, each with its verdict.

    The confidence is that of the weakest sign, which the reason names: "ok" from 0.5, and "failed" under
    0.25.

    In infrared the fovea is seldom dark, so the vessels place it and it is mostly "uncertain". A haemorrhage
    or a shadow just where it is expected can pass for it. A view without the arcades, such as a 3 mm scan,
    gives nothing. A mirrored or upside-down image passes for the other eye, and one on its side has no side.

    Args:
        image: a path, a NumPy array (RGB or grey), or a SimpleITK or ITK image, of any modality that shows
            the large vessels.
    """
    photograph = photograph_of(as_image(image))
    arcades = fit_arcades(photograph)
    disc = disc_in(photograph, arcades)
    anchored = _from_disc(arcades, disc)
    centre = _centre(disc, arcades, bool(anchored))
    scatter = SCATTER_WITH_DISC if anchored else SCATTER
    poses = anchored or ([] if arcades.rimmed else arcades.poses)
    maculae = [examine(arcades, pose, scatter) for pose in poses]
    maculae.sort(key=lambda each: -each.pose.score)
    macula, signs = _weighed(arcades, maculae, centre if anchored else None)
    confidence, lack = min(signs)
    if macula is None or confidence < FOUND:
        fovea = Fovea("failed", confidence, f"No fovea was found: {lack}.", None)
        return Anatomy(centre, fovea, Side("failed", confidence, f"The side is not known: {lack}.", None))
    return Anatomy(centre, _fovea(arcades, macula, signs, disc.status == "ok"), _side(macula, signs))


def find_fovea(image: ImageLike) -> Fovea:
    """Find the centre of the fovea, in a photograph, an SLO image or an angiogram.

    Examples:
        >>> import itk_retina
        >>> fovea = itk_retina.find_fovea("fundus.jpg")
        >>> fovea.status, [round(each, -2) for each in fovea.centre]
        ('ok', [700.0, 700.0])
    """
    return find_anatomy(image).fovea


def find_side(image: ImageLike) -> Laterality | None:
    """Which eye an upright image shows: "left", "right", or None unless that is plain.

    Examples:
        >>> import itk_retina
        >>> itk_retina.find_side("fundus.jpg")
        'left'
    """
    side = find_anatomy(image).side
    return side.eye if side.status == "ok" else None


def _from_disc(arcades: Arcades, disc: Disc) -> list[Pose]:
    """Both ways from the disc, at a distance that suits its size too; none if the vessels deny the disc."""
    if disc.centre is None or not arcades.poses:
        return []
    centre, usual = complex(arcades.square(np.array(disc.centre))), DISTANCE_RADII * disc.radius
    doubted = disc.status != "ok" and len(arcades.photograph.channels) > 1
    weight, limit = (DOUBTED_WEIGHT, DOUBTED_AGREEMENT) if doubted else (VESSELS_WEIGHT, AGREEMENT)
    # A scale that the disc's size belies is a printer's, or wrong.
    if (spacing := spacing_mm(arcades.photograph.green.geometry)) is not None:
        stated = DISTANCE_MM / float(np.sqrt(np.prod(spacing)))
        usual = stated if 1 / AGREEMENT < stated / usual < AGREEMENT else usual
    poses = []
    for free in arcades.poses:
        pose = arcades.refined(Pose(centre, centre + free.axis / free.distance * usual, 0), move_disc=False)
        distance = usual * np.clip(pose.distance / OVERSHOOT / usual, 1 / limit, limit) ** weight
        angle = tilt(pose.axis) * np.sign(pose.axis.real)
        turn = np.exp(-1j * LOPSIDED * angle * np.exp(-((angle / ROTATION) ** 2)))
        # A disc without a margin was placed by the best pose, and so says nothing against the other.
        score = pose.score if disc.figures["margin"] > LEAST_MARGIN else max(pose.score, free.score)
        poses.append(Pose(centre, centre + pose.axis / pose.distance * distance * turn, score))
    return poses if max(each.score for each in poses) > DENIED * arcades.best.score else []


def _weighed(arcades: Arcades, maculae: list[Macula], disc: Place | None) -> tuple[Macula | None, Signs]:
    """The likelier macula, and the signs that it is on the temporal side. `disc` anchors both, if any."""
    if not maculae:
        return None, [(0.0, "the arcades are indistinct")]
    best, rival = maculae
    pose = best.pose
    # Arcades that a scar has dragged together look nasal, and their fovea lies further out than usual.
    other = examine(arcades, Pose(pose.disc, pose.disc - DRAGGED * pose.axis, 0), SCATTER)
    lead, needed = pose.score - rival.pose.score, LEAD
    if disc and best.in_view > IN_VIEW:
        alone = other.in_view > IN_VIEW and best.depth > max(DEPTH[1], ALONE * max(other.depth, rival.depth))
        needed = LEAD_WITH_ONE_DIP if alone else LEAD_WITH_BOTH
    elif disc:
        # With no macula to check it, what the disc adds to the lead is no surer than the disc's centre.
        free = arcades.best.score - arcades.poses[1].score
        lead -= (1 - disc.confidence) * max(lead - free, 0)
    signs = [
        (rise(pose.score, *(SCORE_WITH_DISC if disc else SCORE)), "the arcades are indistinct"),
        (rise(lead, *needed), "the vessels hardly tell temporal from nasal"),
    ]
    if other.in_view > IN_VIEW and other.depth > max(DEPTH[1], PLAINER * best.depth):
        if disc and disc.status == "ok":
            return other, [*signs, (FOUND, "the vessels put the macula on the other side of the disc")]
        signs.append((FOUND, "a plainer dark spot lies on the other side of the disc"))
    return best, signs


def _centre(disc: Disc, arcades: Arcades, anchored: bool) -> Place:
    """The centre may be sure where the outline is not."""
    if disc.centre is None:
        return Place("failed", disc.confidence, disc.reason, None)
    if not anchored:
        if disc.status != "ok" and arcades.poses and arcades.best.score <= SCORE_WITH_DISC[0]:
            return Place("failed", 0.0, "No optic disc is in view: no vessels bear out its outline.", None)
        return Place("uncertain", FOUND, "This may be the optic disc, but the arcades deny it.", disc.centre)
    confidence = max(disc.confidence, disc.figures.get("hub", 0))
    if confidence < TRUSTED:
        return Place("uncertain", confidence, disc.reason, disc.centre)
    return Place("ok", confidence, "The vessels converge on it.", disc.centre)


def _fovea(arcades: Arcades, macula: Macula, signs: Signs, outlined: bool) -> Fovea:
    """Unless the disc is surely `outlined`, its size may have led to another dip than the fovea's."""
    if macula.in_view < IN_VIEW:
        return Fovea("failed", 0.0, "No fovea was found: by the vessels it lies outside the image.", None)
    apart = min(abs(each.fovea - macula.pose.fovea) for each in arcades.poses) / macula.pose.distance
    borne_out = 1 if outlined else max(rise(apart, *APART), rise(macula.depth, *DEPTH_ALONE), FOUND)
    confidence, lack = min(
        *signs,
        (borne_out, "no plain disc gives its distance, and the vessels put it elsewhere"),
        (max(rise(macula.depth, *DEPTH), FOUND), "no dark spot marks it"),
        (max(rise(macula.mass, *MASS), FOUND), "other places nearby fit too"),
    )
    x, y = arcades.pixels(macula.pose.fovea).tolist()
    if confidence < TRUSTED:
        return Fovea("uncertain", confidence, f"The fovea is about here, but {lack}; check it.", (x, y))
    return Fovea("ok", confidence, "It is a dark spot between the arcades, which the vessels spare.", (x, y))


def _side(macula: Macula, signs: Signs) -> Side:
    pose = macula.pose
    confidence, lack = min(
        *signs, (rise(abs(float(np.degrees(tilt(pose.axis)))), *TILT), "the image seems rotated")
    )
    eye: Laterality = "left" if pose.axis.real > 0 else "right"
    if confidence < FOUND:
        return Side("failed", confidence, f"The side is not known: {lack}.", None)
    if confidence < TRUSTED:
        return Side("uncertain", confidence, f"This may be a {eye} eye, but {lack}.", eye)
    way = "right" if eye == "left" else "left"
    sign = "The macula lies" if macula.in_view > IN_VIEW else "The large vessels arch"
    return Side("ok", confidence, f"{sign} to the {way} of the disc, as in a {eye} eye.", eye)
