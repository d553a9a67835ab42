"""An eye's verdict, images and links in words."""

from collections import Counter
from typing import TYPE_CHECKING

from itk_retina.eye.parts import Link
from itk_retina.report.viewer import name_of
from itk_retina.verdict import STATUSES

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye


def names_of(eye: "Eye") -> list[str]:
    return [name_of(each.source, f"image_{index:03}") for index, each in enumerate(eye.placements)]


def tally(eye: "Eye") -> str:
    """As in "7 images: 6 ok, 1 failed"."""
    counts = Counter(eye.statuses)
    return f"{len(eye)} images: " + ", ".join(f"{counts[each]} {each}" for each in STATUSES if counts[each])


def reason_of(eye: "Eye") -> str:
    """What the verdict on the whole rests on."""
    false = sum(link.false for link in eye.links)
    links = len(eye.links) - false
    sentences = {
        f"{links} {'link joins' if links == 1 else 'links join'} {len(eye.placed)} images.": links,
        "No two of the images match.": not links,
        f"{false} more would not close a loop, and {'was' if false == 1 else 'were'} left out.": false,
        "Check the uncertain images before you use them.": "uncertain" in eye.statuses,
        "The failed images are left out of the montage and the visits.": "failed" in eye.statuses,
    }
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


def kind_of(link: Link) -> str:
    """Its status, or "false"."""
    return "false" if link.false else link.verdict.status


def described(link: Link) -> str:
    if link.false:
        return (
            "False link: a loop through it would not close. The two are shown as the other links place them."
        )
    found = " The other links said where to look." if link.guided else ""
    return (
        f"Link {link.verdict.status}, confidence {link.verdict.confidence:.2f}. {link.verdict.reason}{found}"
    )
