"""The plot of measured lesions: area and its square root against time, and the margins overlaid."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from itk_retina.eye.lesions.growth import LesionGrowth, LesionVisit, on_root, years_between
from itk_retina.io.regions.polygons import rings_of

if TYPE_CHECKING:
    from itk_retina.eye.lesions.measured import MeasuredLesions

# A longer legend would push the margins out of the picture.
MAX_LABELS = 12


def write_plot(measured: "MeasuredLesions", path: Path) -> None:
    import matplotlib.style
    from matplotlib.figure import Figure

    visits = [each for each in measured.visits if each.area is not None]
    colours = dict(
        zip(visits, matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(visits))), strict=True)
    )
    with matplotlib.style.context("default"):
        figure = Figure((11, 6), dpi=130, layout="constrained")
        axes = figure.subplot_mosaic([["area", "margins"], ["root", "margins"]], width_ratios=[1, 1.15])
        series = [each for each in visits if each.date] or visits
        _course(axes["area"], series, colours, measured.growth, f"{measured.unit}²", root=False)
        _course(axes["root"], series, colours, measured.sqrt_growth, measured.unit, root=True)
        _margins(axes["margins"], colours, measured.unit)
        if measured.status != "ok":
            figure.suptitle(f"{measured.status.capitalize()}: see the notes in lesions.json", color="#b00020")
        figure.savefig(path, format="png")


def _course(
    ax: Any,
    visits: Sequence[LesionVisit],
    colours: dict[LesionVisit, Any],
    line: LesionGrowth | None,
    unit: str,
    *,
    root: bool,
) -> None:
    """A visit with a flag is a hollow point. The bars are the registration's uncertainty."""
    start = visits[0].date if visits else None
    for visit in visits:
        at = years_between(start, visit.date) if start and visit.date else visit.image
        area, colour = visit.region.area, colours[visit]
        value, error = (area**0.5, on_root(visit.uncertainty, area)) if root else (area, visit.uncertainty)
        ax.errorbar(
            at, value, error, fmt="o", capsize=3, color=colour, mfc="white" if visit.flags else colour
        )
    if line:
        span = np.array([0, line.years])
        ax.plot(span, line.intercept + line.per_year * span, color="grey", linewidth=1, zorder=0)
        ax.set_title(f"{line.per_year:+.4g} {unit} a year")
    if not start:
        ax.set_xticks([each.image for each in visits])
    ax.set_xlabel(f"Years since {start}" if start else "Image")
    ax.set_ylabel(f"{'Square root of area' if root else 'Area'} ({unit})")


def _margins(ax: Any, colours: dict[LesionVisit, Any], unit: str) -> None:
    labelled = np.linspace(0, len(colours) - 1, MAX_LABELS).round()
    for at, (visit, colour) in enumerate(colours.items()):
        broken = [np.vstack([ring, [np.nan] * 2]) for ring in rings_of(visit.region)]
        label = f"{visit.date or f'image {visit.image}'} {' '.join(visit.flags)}" if at in labelled else None
        ax.plot(*np.vstack(broken or [np.empty((0, 2))]).T, color=colour, linewidth=1, label=label)
    ax.set(title="Margins", xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    ax.set_aspect("equal", "datalim")
    ax.invert_yaxis()
    if colours:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
