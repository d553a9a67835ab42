"""index.html: every pair of a batch, the doubtful first, to look through and to grade."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from itk_retina._util.atomic import replacing
from itk_retina.batch.job import Outcome
from itk_retina.batch.preview import PREVIEW
from itk_retina.report.document import ASSETS, assemble
from itk_retina.report.grades import grade_buttons

# Stands in the page's head, and tells it from an index.html of the user's own.
GENERATOR = "itk-retina batch"
_ORDER = ("uncertain", "failed", "error", "ok")


def tally(outcomes: Sequence[Outcome]) -> str:
    """As in "12 pairs: 1 uncertain, 11 ok"."""
    counts = Counter[str](outcome.status for outcome in outcomes)
    parts = ", ".join(f"{counts[status]} {status}" for status in _ORDER if counts[status])
    return f"{len(outcomes)} pair{'s' * (len(outcomes) != 1)}: {parts}"


def write_index(outcomes: Sequence[Outcome], path: Path, *, reports: bool) -> None:
    own = files(__package__)
    ordered = sorted(outcomes, key=lambda each: (_ORDER.index(each.status), each.confidence or 0, each.id))
    text = assemble(
        own / "index.html",
        own / "index.css",
        [ASSETS / "grades.js", own / "index.js"],
        generator=GENERATOR,
        tally=tally(outcomes),
        cards="\n".join(_card(outcome, reports) for outcome in ordered),
        grades=grade_buttons(),
    )
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace", newline="")


def _card(outcome: Outcome, reports: bool) -> str:
    name, folder = escape(outcome.id), quote(outcome.id, safe="", errors="replace")
    view, verdict = "", str(outcome.status)
    if outcome.folder is not None:
        panel = f'<img src="{folder}/{PREVIEW}" alt="" loading="lazy">'
        view = f'<button class="view" aria-label="Review {name}">{panel}{panel}</button>'
        verdict += f", confidence {outcome.confidence:.2f}"
    title = f'<a href="{folder}/report.html">{name}</a>' if view and reports else name
    return (
        f'<article class="{outcome.status}" data-id="{name}" '
        f'data-folder="{folder}/" data-stamp="{escape(outcome.stamp)}">'
        f'{view}<h2>{title}</h2><p class="verdict">{verdict}</p><p class="grade"></p>'
        f'<p class="reason">{escape(outcome.reason)}</p></article>'
    )
