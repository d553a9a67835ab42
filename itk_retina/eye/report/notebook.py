"""An eye in a Jupyter notebook."""

from typing import TYPE_CHECKING

from itk_retina.eye.report.gallery import gallery_of, pictured
from itk_retina.eye.report.overview import overview_of
from itk_retina.eye.report.page import eye_report_html
from itk_retina.eye.report.words import names_of, reason_of, tally
from itk_retina.report.notebook import Embedded, pictured_verdict
from itk_retina.report.pictures import Picture

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

MONTAGE_PX = 900
# The reasons of so many images that are not "ok" are listed.
MAX_REASONS = 8


def eye_summary_html(eye: "Eye") -> str:
    """The verdict, the reasons for any doubt, and the montage."""
    doubts = [
        f"Image {index}, {name}: {each.verdict.status}. {each.verdict.reason}"
        for index, (name, each) in enumerate(zip(names_of(eye), eye.placements, strict=True))
        if each.verdict.status != "ok"
    ]
    if len(doubts) > MAX_REASONS:
        doubts[MAX_REASONS:] = [f"eye.reasons has those of {len(doubts) - MAX_REASONS} more."]

    def montage() -> Picture:
        gallery = gallery_of(eye, sorted({*pictured(eye)} & {*eye.placed}))
        return overview_of(eye, gallery, MONTAGE_PX).picture

    return pictured_verdict(eye.status, [tally(eye), reason_of(eye), *doubts], montage, "Montage")


def eye_review(eye: "Eye") -> Embedded:
    """The whole page, to be shown as a cell's output."""
    return Embedded(eye_report_html(eye))
