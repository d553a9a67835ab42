"""The placements and links of the frames that the tracker has dealt with."""

from collections.abc import Mapping

from itk_retina.eye.given import Given
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Link, Placement
from itk_retina.images.resample import resize_mask
from itk_retina.tracking.series import Series
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict, worst

# The figure by which the verdict of such a frame is known.
TRACKED = "tracked"


def is_tracked(placement: Placement) -> bool:
    return TRACKED in placement.verdict.figures


def frames_of(
    series: Series, given: Mapping[int, Given], reference: Placement
) -> tuple[dict[int, Placement], list[Link]]:
    """All but the series' `reference`, whose own place is known."""
    size, found = series.camera.size, {series.reference: reference}
    usual, nothing = Outline.of(series.camera.aperture, size), Outline(size)

    def placed(index: int) -> Placement:
        if index in found:
            return found[index]
        track, key, each = series.tracks[index], placed(series.keys[index]), given[index]
        each.release()
        shown, (mask, exclude) = series.shown(index), each.masks()
        if mask is not None:
            shown = shown & resize_mask(mask, shown.shape[::-1])
        found[index] = Placement(
            each.source,
            Map(key.to_canvas.affine) if track.fault else track.map.then(key.to_canvas),
            _verdict(track.verdict, key.verdict),
            usual if shown is series.camera.aperture else Outline.of(shown, size),
            nothing if exclude is None else Outline.of(exclude, size),
        )
        return found[index]

    tracks = sorted(series.tracks.items())
    links = [
        Link(index, series.keys[index], each.map, each.verdict) for index, each in tracks if not each.fault
    ]
    return {index: placed(index) for index, _ in tracks}, links


def _verdict(own: Verdict, key: Verdict) -> Verdict:
    """A frame is no surer than its key."""
    status = worst([own.status, key.status])
    reason = own.reason
    if status != own.status:
        reason = (
            key.reason
            if TRACKED in key.figures
            else f"It follows a frame whose own place is in doubt. {key.reason}"
        )
    return Verdict(status, min(own.confidence, key.confidence), reason, {TRACKED: 1.0})
