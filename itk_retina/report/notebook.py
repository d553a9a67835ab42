"""A result in a Jupyter notebook."""

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING

from itk_retina.errors import InputError
from itk_retina.report.page import HEADLINES, NOTICE
from itk_retina.report.pictures import as_urls
from itk_retina.report.plots import checkerboard

if TYPE_CHECKING:
    from itk_retina.result import Result

# A notebook keeps every output in its file.
PICTURE_BYTES = 300_000
_COLOURS = {"ok": "#56c596", "uncertain": "#f0c04a", "failed": "#ff8a7a"}


@dataclass(frozen=True)
class Embedded:
    """A whole page, which a notebook shows in a frame that cannot reach the notebook."""

    page: str = field(repr=False)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Review" sandbox="allow-scripts allow-downloads allow-forms" '
            f'style="width:100%;height:660px;border:0" srcdoc="{escape(self.page)}"></iframe>'
        )


def summary_html(result: "Result") -> str:
    """The verdict and a checkerboard. It has no script, so it also shows where a notebook is only read."""
    try:
        (url,) = as_urls([checkerboard(result).pixels], PICTURE_BYTES)
        picture = (
            f'<img src="{url}" alt="Checkerboard of the overlap" style="max-width:100%;max-height:480px">'
        )
    except InputError as error:  # a loaded result whose images are gone
        picture = f"<p>No picture: {escape(str(error))}</p>"
    badge = f"padding:2px 8px;border-radius:4px;color:#101214;background:{_COLOURS[result.status]}"
    return (
        f'<div><p><b style="{badge}">{HEADLINES[result.status]}</b> confidence {result.confidence:.2f}, '
        f"{escape(result.model)} map</p><p>{escape(result.reason)}</p>"
        f"{picture}<p><small>{NOTICE}</small></p></div>"
    )
