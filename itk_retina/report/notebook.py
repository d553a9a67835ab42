"""A result in a Jupyter notebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from itk_retina.errors import InputError
from itk_retina.report.document import render
from itk_retina.report.pictures import Picture, as_urls
from itk_retina.report.plots import checkerboard
from itk_retina.report.viewer import HEADLINES
from itk_retina.verdict import Status

if TYPE_CHECKING:
    from itk_retina.result import Result

# A notebook keeps every output in its file.
PICTURE_BYTES = 300_000


@dataclass(frozen=True)
class Embedded:
    """A whole page, which a notebook shows in a frame that cannot reach the notebook."""

    page: str = field(repr=False)

    def _repr_html_(self) -> str:
        return render("report/assets/frame.html", page=self.page)


def summary_html(result: "Result") -> str:
    """The verdict and a checkerboard."""
    lines = [
        f"confidence {result.confidence:.2f}, {result.model} map",
        result.reason,
        f"Error (95%): {result.error_summary}",
    ]
    return pictured_verdict(result.status, lines, lambda: checkerboard(result), "Checkerboard of the overlap")


def pictured_verdict(
    status: Status, lines: Sequence[str], draw: Callable[[], Picture], described: str
) -> str:
    """It has no script, so it also shows where a notebook is only read."""
    url = problem = ""
    try:
        (url,) = as_urls([draw().pixels], PICTURE_BYTES)
    except InputError as error:  # the images of what was loaded are gone
        problem = str(error)
    verdict = {"status": status, "headline": HEADLINES[status], "lines": lines}
    return render("report/assets/summary.html", url=url, problem=problem, described=described, **verdict)
