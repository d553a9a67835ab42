"""index.html: every pair or eye of a batch, the doubtful first, to look through and to grade."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

from itk_retina._util.atomic import write_text
from itk_retina.batch.grades import CohortGrades, shown
from itk_retina.batch.outcome import Outcome
from itk_retina.batch.preview import PREVIEW
from itk_retina.report.document import render
from itk_retina.report.grades import grades_of

# Stands in the page's head, and tells it from an index.html of the user's own.
GENERATOR = "itk-retina batch"
_ORDER = ("uncertain", "failed", "error", "pending", "ok", "single")
_SCRIPTS = (
    "report/assets/document.js",
    "report/assets/grades.js",
    "batch/grades_csv.js",
    "batch/index.js",
    "batch/grading.js",
)


def tally(outcomes: Sequence[Outcome], noun: str = "pair") -> str:
    """As in "12 pairs: 1 uncertain, 11 ok"."""
    counts = Counter[str](outcome.status for outcome in outcomes)
    parts = ", ".join(f"{counts[status]} {status}" for status in _ORDER if counts[status])
    return f"{len(outcomes)} {noun}{'s' * (len(outcomes) != 1)}: {parts}"


def write_index(outcomes: Sequence[Outcome], path: Path, *, grades: CohortGrades) -> None:
    scales = {
        volume: grades_of(volume=volume) for volume in {each.volume for each in outcomes if each.folder}
    }
    write_page("batch/index.html", outcomes, path, _SCRIPTS, scales=scales, data=shown(outcomes, grades))


def write_page(
    template: str,
    outcomes: Sequence[Outcome],
    path: Path,
    scripts: Sequence[str] = (),
    noun: str = "pair",
    flagged: Collection[str] = (),
    **values: object,
) -> None:
    def rank(each: Outcome) -> tuple[int, bool, bool, float, str]:
        return (
            _ORDER.index(each.status),
            each.id not in flagged,
            not each.left_out,
            each.confidence or 0,
            each.id,
        )

    text = render(
        template,
        "batch/index.css",
        scripts,
        generator=GENERATOR,
        tally=tally(outcomes, noun),
        outcomes=sorted(outcomes, key=rank),
        quoted=partial(quote, safe="", errors="replace"),
        preview=PREVIEW,
        **values,
    )
    write_text(text, path)
