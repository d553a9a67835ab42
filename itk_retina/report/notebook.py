"""A result in a Jupyter notebook."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from itk_retina.errors import InputError
from itk_retina.report.document import render
from itk_retina.report.page import HEADLINES
from itk_retina.report.pictures import as_urls
from itk_retina.report.plots import checkerboard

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
    """The verdict and a checkerboard. It has no script, so it also shows where a notebook is only read."""
    url = problem = ""
    try:
        (url,) = as_urls([checkerboard(result).pixels], PICTURE_BYTES)
    except InputError as error:  # a loaded result whose images are gone
        problem = str(error)
    headline = HEADLINES[result.status]
    return render("report/assets/summary.html", result=result, headline=headline, url=url, problem=problem)
